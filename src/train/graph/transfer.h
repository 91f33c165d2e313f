/* Moving data from the host into a graph, from a graph to the host, and between graphs. */
#ifndef SEC_TRAIN_GRAPH_TRANSFER_H
#define SEC_TRAIN_GRAPH_TRANSFER_H

#include "train/graph/graph.h"

/* Converts doubles to the graph's dtype, copies them to its device, and waits for that. */
int sec_graph_put(sec_graph *graph, void *to, const double *values, int64_t count);

/* Copies an array of the graph's dtype from its device into doubles, and waits for that. */
int sec_graph_get(sec_graph *graph, double *values, const void *from, int64_t count);

/* Like sec_graph_get, for a contiguous tensor of any dtype. */
int sec_graph_get_tensor(sec_graph *graph, const secant_tensor *tensor, double *values);

/* Allocates a constant array whose element i is first + i * step. */
int sec_graph_alloc_ramp(sec_graph *graph, int64_t count, secant_dtype dtype, double first, double step, void **data);

/* Enqueues a copy into a graph from `source`, which may be on another device. The copy follows all of the source's work
 * so far; or, if the source is ever marked, only its work up to the latest mark. */
int sec_graph_copy_from(sec_graph *graph, void *to, sec_graph *source, const void *from, int64_t count);

/* Like sec_graph_copy_from, but the source does not wait for the copy, and a GPU computes beside it. So the caller must
 * see to it that neither array is in use for anything else, until both devices have finished. */
int sec_graph_send(sec_graph *graph, void *to, sec_graph *source, const void *from, int64_t count);

/* Enqueues a copy from another device's memory on one of a device's streams, and orders nothing. */
int sec_copy_across(sec_device *device, sec_stream *stream, void *to, const void *from, size_t bytes);

/* Marks the work enqueued so far as all that sec_graph_copy_from has to wait for. */
int sec_graph_mark(sec_graph *graph);

/* An array that the host fills in and sends to the device without waiting. */
typedef struct {
    double *values; /* for the host to fill in */
    int64_t count;  /* 0 if the upload is not open */
    secant_dtype dtype;
    void *staged;  /* the values in that dtype, in host memory that the device can copy from */
    sec_port port; /* where they arrive */
} sec_upload;

/* Allocates an upload, which lasts as long as the graph. */
int sec_upload_open(sec_upload *upload, sec_graph *graph, int64_t count, secant_dtype dtype);

/* Sends those of some uploads that are open, on the device's transfer stream. Later kernels see the new values. An
 * upload must not be sent again until the device has finished with it. */
int sec_uploads_send(sec_graph *graph, sec_upload *const *uploads, int count);

/* An array of the graph's dtype that the host asks for without waiting, and reads once the device has finished. */
typedef struct {
    const sec_graph *graph;
    const void *from; /* on the device */
    void *staged;     /* on the host */
    int64_t count;
} sec_readback;

/* Allocates a readback, which lasts as long as the graph. */
int sec_readback_open(sec_readback *readback, sec_graph *graph, const void *from, int64_t count);

/* Enqueues the copy to the host. */
int sec_readback_request(const sec_readback *readback);

/* Returns the sum of the elements that have arrived; 0 for a readback that is not open. */
double sec_readback_sum(const sec_readback *readback);

#endif
