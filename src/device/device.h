/* Opening devices by name, their memory, and finding their kernels. */
#ifndef SEC_DEVICE_DEVICE_H
#define SEC_DEVICE_DEVICE_H

#include "core/pool.h"
#include "device/backend.h"

/* `backends` ends with NULL. A device must stay at its address; closing one that is zeroed does nothing. */
int sec_device_open(sec_device *device, const sec_backend *const *backends, const char *name, int threads);
void sec_device_close(sec_device *device);

/* Only reads the name, into a device that is not to be closed. */
int sec_device_name(sec_device *device, const sec_backend *const *backends, const char *name);

/* Neither falls back. The first gives NULL if there is none; `backend` is the device's, or a fallback of that. */
const secant_kernel *sec_backend_kernel(const sec_backend *backend, const sec_device *device, const char *op,
                                        secant_dtype dtype);
int sec_device_kernel(const sec_device *device, const char *op, secant_dtype dtype, const secant_kernel **kernel);

static inline bool sec_device_is_host(const sec_device *device) { return strcmp(device->backend->kind, "cpu") == 0; }

/* These use the device's own stream. `sec_device_fetch` also waits for it. */
int sec_device_copy(sec_device *device, void *to, const void *from, size_t bytes);
int sec_device_clear(sec_device *device, void *data, size_t bytes);
int sec_device_fetch(sec_device *device, void *to, const void *from, size_t bytes);
int sec_device_finish(sec_device *device);

/* Makes a stream of any device wait for what has been enqueued so far on `first`, a stream of this one. */
int sec_device_order(sec_device *device, sec_stream *first, sec_stream *then);

/* Device allocations that are released together. Starts as {.device = ...}. */
typedef struct {
    sec_device *device;
    struct sec_allocation {
        void *data;
        sec_place place;
    } * blocks;
    int64_t count;
} sec_memory;

/* Zeroed memory: on the device, and on the host for copies to and from it. */
int sec_memory_alloc(sec_memory *memory, size_t bytes, void **data);
int sec_memory_stage(sec_memory *memory, size_t bytes, void **data);
void sec_memory_free(sec_memory *memory);

#endif
