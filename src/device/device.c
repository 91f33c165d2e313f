/* Opens devices, and passes requests on to their back ends. */
#include "device/device.h"

#include "core/dtype.h"
#include "core/text.h"

#include <strings.h>

enum { MAX_DEVICE_INDEX = 255 };

/* Returns the back end that is named by the first `length` characters of `name`, in upper or lower case; or NULL. */
static const sec_backend *find_backend(const sec_backend *const *backends, const char *name, size_t length) {
    for (int k = 0; backends[k]; k++) {
        const char *known = backends[k]->name;
        if (strlen(known) == length && strncasecmp(known, name, length) == 0) return backends[k];
    }
    return NULL;
}

static int fail_with_backends(const sec_backend *const *backends, const char *name) {
    char known[128] = "";
    for (int k = 0; backends[k]; k++) SEC_APPEND(known, "%s%s", k > 0 ? ", " : "", backends[k]->name);
    return SEC_FAIL("device %s is absent: the kinds are %s", name, known);
}

int sec_device_parse_name(sec_device *device, const sec_backend *const *backends, const char *name) {
    *device = (sec_device){0};

    const char *colon = strchr(name, ':');
    const sec_backend *backend = find_backend(backends, name, strcspn(name, ":"));
    if (!backend) return fail_with_backends(backends, name);

    int64_t index = -1;
    if (colon) {
        const bool is_valid = sec_parse_integer(colon + 1, &index) && index >= 0 && index <= MAX_DEVICE_INDEX;
        if (!is_valid)
            return SEC_FAIL("device %s is absent: the number after the colon must be from 0 to %d", name,
                            MAX_DEVICE_INDEX);
    }

    device->backend = backend;
    device->index = (int)index;
    SEC_PRINT(device->name, "%s", backend->name);
    if (colon) SEC_APPEND(device->name, ":%d", device->index);
    return 0;
}

static int open_streams(sec_device *device) {
    const sec_runtime *runtime = device->backend->runtime;
    SEC_TRY(runtime->stream_open(device, &device->stream));
    SEC_TRY(runtime->stream_open(device, &device->transfer));
    return runtime->event_open(device, &device->event);
}

int sec_device_open(sec_device *device, const sec_backend *const *backends, const char *name, int threads) {
    return sec_device_open_with(device, backends, name, (sec_device_options){.threads = threads});
}

int sec_device_open_with(sec_device *device, const sec_backend *const *backends, const char *name,
                         sec_device_options options) {
    SEC_TRY(sec_device_parse_name(device, backends, name));
    device->threads = options.threads;
    device->has_bf16_products = options.has_bf16_products;
    device->has_short_products = options.has_short_products;

    /* A back end that is loaded on demand replaces device->backend here. */
    const int open_status = device->backend->open(device);
    if (open_status) {
        device->backend = NULL; /* so that closing does nothing */
        return open_status;
    }

    const int status = open_streams(device);
    if (status) sec_device_close(device);
    return status;
}

void sec_device_close(sec_device *device) {
    const sec_backend *backend = device->backend;
    if (!backend) return;

    if (device->event) backend->runtime->event_close(device->event);
    if (device->transfer) backend->runtime->stream_close(device->transfer);
    if (device->stream) backend->runtime->stream_close(device->stream);
    if (backend->close) backend->close(device);
    *device = (sec_device){0};
}

const secant_kernel *sec_backend_kernel(const sec_backend *backend, const sec_device *device, const char *op,
                                        secant_dtype dtype) {
    for (int k = 0;; k++) {
        const secant_kernel *kernel = backend->kernel(device, k);
        if (!kernel) return NULL;
        if (kernel->dtype == dtype && strcmp(kernel->op, op) == 0) return kernel;
    }
}

int sec_device_kernel(const sec_device *device, const char *op, secant_dtype dtype, const secant_kernel **kernel) {
    *kernel = sec_backend_kernel(device->backend, device, op, dtype);
    if (!*kernel) return SEC_FAIL("device %s has no %s kernel for %s", device->name, sec_dtype(dtype)->name, op);
    return 0;
}

const sec_spanwise_functions *sec_device_spanwise(const sec_device *device, const char *op, secant_dtype dtype) {
    const sec_backend *backend = device->backend;
    const secant_kernel *kernel = sec_backend_kernel(backend, device, op, dtype);
    return kernel && backend->spanwise ? backend->spanwise(kernel) : NULL;
}

int sec_device_copy(sec_device *device, void *to, const void *from, size_t bytes) {
    return device->backend->runtime->copy(device->stream, to, from, bytes);
}

int sec_device_clear(sec_device *device, void *data, size_t bytes) {
    return device->backend->runtime->clear(device->stream, data, bytes);
}

int sec_device_fetch(sec_device *device, void *to, const void *from, size_t bytes) {
    SEC_TRY(sec_device_copy(device, to, from, bytes));
    return sec_device_finish(device);
}

int sec_device_finish(sec_device *device) {
    return device->backend->runtime->finish(device->stream);
}

int sec_device_order(sec_device *device, sec_stream *leader, sec_stream *follower) {
    if (leader == follower) return 0;

    const sec_runtime *runtime = device->backend->runtime;
    SEC_TRY(runtime->record(leader, device->event));
    return runtime->wait(follower, device->event);
}
