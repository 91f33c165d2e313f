/* The table of back ends. Those for GPUs are in a loadable module, which is loaded when a device is first opened. */
#include "run/common/backends.h"

#include "config.h"
#include "core/text.h"
#include "cpu/cpu.h"
#include "device/device.h"
#include "device/emulator.h"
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

/* Loads the emulator from its own module, or with a `path` from a module that is linked to it. Its CUDA functions are
 * then those that plug-ins find. */
static int load_emulator(const char *path, const sec_emulator **emulator) {
    static const sec_emulator_host host = {.set_message = sec_set_message, .kernel_status = sec_kernel_status};

    sec_emulator_link link_module;
    SEC_TRY(sec_module_load("emu", path, RTLD_GLOBAL, "secant_emu_link", (void *)&link_module));
    *emulator = link_module(PACKAGE_VERSION, &host);
    return *emulator ? 0 : SEC_FAIL("the emulator is not that of Secant " PACKAGE_VERSION);
}

static int open_emulated_gpu(sec_device *device) {
    SEC_TRY(load_emulator(NULL, &device->emulator));
    device->backend = device->emulator->backend;
    return device->backend->open(device);
}

/* The tests link the GPU module to the emulator, in place of NVIDIA's runtime. */
static const sec_emulator *emulator_under_gpu_module(void) {
    const char *path = getenv("SECANT_CUDA_MODULE");
    const sec_emulator *emulator = NULL;
    return path && *path && load_emulator(path, &emulator) == 0 ? emulator : NULL;
}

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
    device->emulator = emulator_under_gpu_module();
    return device->backend->open(device);
}

static const sec_backend cuda_placeholder = {.name = "cuda", .open = open_gpu};
static const sec_backend cudnn_placeholder = {.name = "cudnn", .open = open_gpu};
static const sec_backend emu_placeholder = {.name = "emu", .open = open_emulated_gpu};

const sec_backend *const sec_backends[] = {
    &sec_cpu_backend, &sec_ref_backend, &cuda_placeholder, &cudnn_placeholder, &emu_placeholder, NULL,
};

sec_gpu_kind sec_gpu_kind_of(const char *device_name) {
    sec_device device;
    if (sec_device_open(&device, sec_backends, device_name && *device_name ? device_name : "cuda", 1))
        return (sec_gpu_kind){0};

    const sec_gpu_kind kind = {.architecture = device.architecture, .emulator = device.emulator};
    sec_device_close(&device);
    return kind;
}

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
