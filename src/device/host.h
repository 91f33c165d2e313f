/* The runtime of devices that compute in this process. */
#ifndef SEC_DEVICE_HOST_H
#define SEC_DEVICE_HOST_H

#include "device/backend.h"

/* A numbered device, such as cpu:0, gives each stream a thread. A device with no number does the work in the caller, at
 * once. Kernels get device->context as their stream. */
extern const sec_runtime sec_host_runtime;

/* Enqueues the wait with which SECANT_LINK_MBPS imitates a slow link between two devices, if that is set. */
int sec_host_wait_for_link(sec_stream *stream, size_t bytes);

/* The device `ref`, whose kernels are the references in float64. It is a row of the table of back ends, in ref.c. */
extern const sec_backend sec_ref_backend;

/* Like sec_ref_backend, but with the references in all three precisions, for the checker's own use. */
extern const sec_backend sec_all_references_backend;

/* Returns whether SECANT_LINK_MBPS is set. */
bool sec_host_has_slow_link(void);

#endif
