/* Opening devices by name, finding their kernels, and working on their streams. */
#ifndef SEC_DEVICE_DEVICE_H
#define SEC_DEVICE_DEVICE_H

#include "core/pool.h"
#include "device/backend.h"
#include "device/memory.h"
#include "device/spanwise.h"

/* Opens the device with a name such as "cpu" or "cuda:1", from `backends`, which ends with NULL. The device must then
 * stay at its address. */
int sec_device_open(sec_device *device, const sec_backend *const *backends, const char *name, int threads);

typedef struct {
    int threads;
    bool has_bf16_products;
    bool has_short_products;
} sec_device_options;

/* Like sec_device_open. */
int sec_device_open_with(sec_device *device, const sec_backend *const *backends, const char *name,
                         sec_device_options options);

/* Closes a device. Does nothing to one that is zeroed. */
void sec_device_close(sec_device *device);

/* Parses a name into the `backend`, `index` and `name` of a device, without opening it. It is not to be closed. */
int sec_device_parse_name(sec_device *device, const sec_backend *const *backends, const char *name);

/* Returns a back end's kernel for an op and a dtype, or NULL. `backend` is the device's, or the fallback of that. */
const secant_kernel *sec_backend_kernel(const sec_backend *backend, const sec_device *device, const char *op,
                                        secant_dtype dtype);

/* Gives the device's kernel for an op and a dtype. Fails if it has none, and does not try the fallback. */
int sec_device_kernel(const sec_device *device, const char *op, secant_dtype dtype, const secant_kernel **kernel);

/* Returns the spanwise functions of the device's kernel for an op and a dtype, or NULL if there are none. */
const sec_spanwise_functions *sec_device_spanwise(const sec_device *device, const char *op, secant_dtype dtype);

/* Whether a device computes on the host, in memory that this process can read. */
static inline bool sec_device_is_host(const sec_device *device) {
    return strcmp(device->backend->kind, "cpu") == 0;
}

/* Enqueues a copy on the device's stream. Either side may be on the host or on the device. */
int sec_device_copy(sec_device *device, void *to, const void *from, size_t bytes);

/* Enqueues the zeroing of device memory on the device's stream. */
int sec_device_clear(sec_device *device, void *data, size_t bytes);

/* Copies as sec_device_copy does, and waits until that is done. */
int sec_device_fetch(sec_device *device, void *to, const void *from, size_t bytes);

/* Waits for the device's stream, and returns the earliest failure of the work on it. */
int sec_device_finish(sec_device *device);

/* Makes `follower`, a stream of any device, wait for what has been enqueued so far on `leader`, a stream of this
 * one. */
int sec_device_order(sec_device *device, sec_stream *leader, sec_stream *follower);

#endif
