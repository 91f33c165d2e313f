/* The table of back ends. Those for GPUs are in a loadable module, which is loaded when a device is first opened. */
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

static sec_gpu_link gpu_link = {
    .set_message = sec_set_message,
    .kernel_status = sec_kernel_status,
    .plugin_error = sec_plugin_cuda_error,
};

/* Loads the GPU module, unless it is loaded already, and has it put its back ends into `gpu_link`. */
static int load_gpu_module(const char *device_name) {
    if (gpu_link.cuda) return 0;

    int (*link_module)(const char *version, sec_gpu_link *link);
    const char *path = getenv("SECANT_CUDA_MODULE");
    const int status = sec_module_load("cuda", path, RTLD_LOCAL, "secant_gpu_link", &link_module);
    if (status == SEC_ABSENT)
        return SEC_STATUS(SEC_ABSENT, "device %s is absent: Secant was built without CUDA", device_name);
    if (status) return status;

    if (link_module(PACKAGE_VERSION, &gpu_link) != 0)
        return SEC_FAIL("the GPU module is not that of Secant " PACKAGE_VERSION);
    return 0;
}

/* Replaces a device's placeholder with the GPU module's back end of the same name, and opens the device with that. */
static int open_gpu(sec_device *device) {
    SEC_TRY(load_gpu_module(device->name));

    const bool is_cuda = strcmp(device->backend->name, gpu_link.cuda->name) == 0;
    device->backend = is_cuda ? gpu_link.cuda : gpu_link.cudnn;
    return device->backend->open(device);
}

static const sec_backend cuda_placeholder = {.name = "cuda", .open = open_gpu};
static const sec_backend cudnn_placeholder = {.name = "cudnn", .open = open_gpu};

const sec_backend *const sec_backends[] = {
    &sec_cpu_backend, &sec_ref_backend, &cuda_placeholder, &cudnn_placeholder, NULL,
};

void sec_append_environment(char *command, size_t size) {
    static const char *const variables[] = {
        "SECANT_ISA", "SECANT_PRODUCTS", "SECANT_TF32", "SECANT_CUDA_RECIPE", "SECANT_CUDA_MODULE",
    };

    bool has_env = false;
    for (int k = 0; k < SEC_COUNT(variables); k++) {
        const char *value = getenv(variables[k]);
        if (!value || !*value) continue;

        if (!has_env) sec_append_word(command, size, "env");
        has_env = true;

        char assignment[PATH_MAX];
        SEC_PRINT(assignment, "%s=%s", variables[k], value);
        sec_append_word(command, size, assignment);
    }
}
