#include "run/common/backends.h"

#include "config.h"
#include "core/text.h"
#include "cpu/cpu.h"
#include "device/host.h"
#include "device/module.h"
#include "device/plugin.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>

/* Stands in for a back end of the GPU module until a device is opened. */
static int open_gpu(sec_device *device) {
    static sec_gpu_link link = {
        .set_message = sec_set_message, .kernel_status = sec_kernel_status, .plugin_error = sec_plugin_cuda_error};
    int (*join)(const char *, sec_gpu_link *);
    if (!link.cuda) {
        const int status = sec_module_load("cuda", getenv("SECANT_CUDA_MODULE"), RTLD_LOCAL, "secant_gpu_link", &join);
        if (status == SEC_ABSENT)
            return SEC_STATUS(status, "device %s is absent: Secant was built without CUDA", device->name);
        SEC_TRY(status);
        if (join(PACKAGE_VERSION, &link)) return SEC_FAIL("the GPU module is not that of Secant " PACKAGE_VERSION);
    }
    device->backend = strcmp(device->backend->name, link.cuda->name) == 0 ? link.cuda : link.cudnn;
    return device->backend->open(device);
}

static const sec_backend cuda = {"cuda", .open = open_gpu}, cudnn = {"cudnn", .open = open_gpu};

const sec_backend *const sec_backends[] = {&sec_cpu_backend, &sec_ref_backend, &cuda, &cudnn, NULL};

void sec_append_environment(char *command, size_t size) {
    static const char *const names[] = {"SECANT_ISA", "SECANT_PRODUCTS", "SECANT_TF32", "SECANT_CUDA_RECIPE",
                                        "SECANT_CUDA_MODULE"};
    char word[PATH_MAX];
    for (int k = 0, listed = 0; k < SEC_COUNT(names); k++) {
        const char *value = getenv(names[k]);
        if (!value || !*value) continue;
        if (!listed++) sec_append_word(command, size, "env");
        SEC_PRINT(word, "%s=%s", names[k], value);
        sec_append_word(command, size, word);
    }
}
