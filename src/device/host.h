/* The runtime of devices that compute in this process. */
#ifndef SEC_DEVICE_HOST_H
#define SEC_DEVICE_HOST_H

#include "device/backend.h"

/* A numbered device gives each stream a thread; the others do the work in the caller, at once.
 * Kernels get device->context as their stream. */
extern const sec_runtime sec_host_runtime;

/* The plain references: in float64 as the device `ref`, and in all their precisions for the checker's own use. */
extern const sec_backend sec_ref_backend, sec_plain_backend;

#endif
