#include "device/device.h"

#include "core/dtype.h"
#include "core/text.h"

#include <stdlib.h>
#include <strings.h>

enum { MAX_INDEX = 255 };

int sec_kernel_status(int code) {
    if (sec_code_is_ours(code)) return code - SEC_OWN_CODES;
    if (code == SECANT_STOP) return SEC_FAIL("the kernel asked to stop");
    if (code == SECANT_UNSUPPORTED) return SEC_STATUS(SEC_UNSUPPORTED, "the kernel does not support this case");
    return code ? SEC_STATUS(SEC_KERNEL_ERROR, "returned the error code %d", code) : 0;
}

static int no_such_device(const sec_backend *const *backends, const char *name) {
    char known[128] = "";
    for (int k = 0; backends[k]; k++) SEC_APPEND(known, "%s%s", k ? ", " : "", backends[k]->name);
    return SEC_FAIL("device %s is absent: the kinds are %s", name, known);
}

int sec_device_name(sec_device *device, const sec_backend *const *backends, const char *name) {
    size_t length = strcspn(name, ":");
    const sec_backend *backend = NULL;
    int64_t index = -1;
    *device = (sec_device){0};
    for (int k = 0; backends[k]; k++)
        if (strlen(backends[k]->name) == length && strncasecmp(backends[k]->name, name, length) == 0)
            backend = backends[k];
    if (!backend) return no_such_device(backends, name);
    if (name[length] && !(sec_parse_integer(name + length + 1, &index) && index >= 0 && index <= MAX_INDEX))
        return SEC_FAIL("device %s is absent: the number after the colon must be from 0 to %d", name, MAX_INDEX);
    device->index = (int)index;
    SEC_PRINT(device->name, index < 0 ? "%s" : "%s:%d", backend->name, device->index);
    device->backend = backend;
    return 0;
}

int sec_device_open(sec_device *device, const sec_backend *const *backends, const char *name, int threads) {
    SEC_TRY(sec_device_name(device, backends, name));
    device->threads = threads;
    int status = device->backend->open(device);
    if (status) return device->backend = NULL, status;
    const sec_backend *backend = device->backend;
    status = backend->runtime->stream_open(device, &device->stream);
    if (!status) status = backend->runtime->stream_open(device, &device->transfer);
    if (!status) status = backend->runtime->event_open(device, &device->event);
    if (status) sec_device_close(device);
    return status;
}

void sec_device_close(sec_device *device) {
    if (!device->backend) return;
    if (device->event) device->backend->runtime->event_close(device->event);
    if (device->transfer) device->backend->runtime->stream_close(device->transfer);
    if (device->stream) device->backend->runtime->stream_close(device->stream);
    if (device->backend->close) device->backend->close(device);
    *device = (sec_device){0};
}

const secant_kernel *sec_backend_kernel(const sec_backend *backend, const sec_device *device, const char *op,
                                        secant_dtype dtype) {
    const secant_kernel *kernel;
    for (int k = 0; (kernel = backend->kernel(device, k)); k++)
        if (kernel->dtype == dtype && strcmp(kernel->op, op) == 0) break;
    return kernel;
}

int sec_device_kernel(const sec_device *device, const char *op, secant_dtype dtype, const secant_kernel **kernel) {
    if ((*kernel = sec_backend_kernel(device->backend, device, op, dtype))) return 0;
    return SEC_FAIL("device %s has no %s kernel for %s", device->name, sec_dtype(dtype)->name, op);
}

int sec_device_copy(sec_device *device, void *to, const void *from, size_t bytes) {
    return device->backend->runtime->copy(device->stream, to, from, bytes);
}

int sec_device_clear(sec_device *device, void *data, size_t bytes) {
    return device->backend->runtime->clear(device->stream, data, bytes);
}

int sec_device_finish(sec_device *device) { return device->backend->runtime->finish(device->stream); }

int sec_device_order(sec_device *device, sec_stream *first, sec_stream *then) {
    if (first == then) return 0;
    SEC_TRY(device->backend->runtime->record(first, device->event));
    return device->backend->runtime->wait(then, device->event);
}

int sec_device_fetch(sec_device *device, void *to, const void *from, size_t bytes) {
    SEC_TRY(sec_device_copy(device, to, from, bytes));
    return sec_device_finish(device);
}

static int take(sec_memory *memory, size_t bytes, sec_place place, void **data) {
    SEC_TRY(sec_grow(&memory->blocks, memory->count, sizeof *memory->blocks));
    SEC_TRY(memory->device->backend->runtime->alloc(memory->device, bytes, place, data));
    memory->blocks[memory->count++] = (struct sec_allocation){*data, place};
    return 0;
}

int sec_memory_alloc(sec_memory *memory, size_t bytes, void **data) {
    SEC_TRY(take(memory, bytes, SEC_ON_DEVICE, data));
    return sec_device_clear(memory->device, *data, bytes);
}

int sec_memory_stage(sec_memory *memory, size_t bytes, void **data) {
    SEC_TRY(take(memory, bytes, SEC_ON_HOST, data));
    return memset(*data, 0, bytes), 0;
}

/* The message of the failure that is being cleaned up after outlasts any from the streams. */
void sec_memory_free(sec_memory *memory) {
    sec_device *device = memory->device;
    char message[SEC_MESSAGE_SIZE];
    SEC_PRINT(message, "%s", sec_message());
    if (memory->count && sec_device_finish(device) + device->backend->runtime->finish(device->transfer))
        sec_set_message("%s", message);
    for (; memory->count; memory->count--) {
        const struct sec_allocation *last = &memory->blocks[memory->count - 1];
        device->backend->runtime->release(device, last->place, last->data);
    }
    free(memory->blocks);
    memory->blocks = NULL;
}
