/* Kernels chained on one device, with the memory between them. Each output feeds at most one later node. */
#ifndef SEC_TRAIN_GRAPH_GRAPH_H
#define SEC_TRAIN_GRAPH_GRAPH_H

#include "device/launch.h"

/* A tensor on the device, with its gradient if it has one. */
typedef struct {
    void *value, *grad;
} sec_port;

typedef struct sec_node {
    struct sec_node *previous, *next;
    char name[32];
    const char *layer; /* the block that it serves, where `name` does not say */
    const secant_kernel *kernel;
    const char *origin;          /* the back end or the plug-in whose kernel it is */
    struct sec_adapter *adapter; /* of a plug-in */
    int64_t dim[SEC_MAX_DIMS];
    sec_launch launch;
    bool is_frozen;         /* it gets no backward */
    double seconds[2];      /* forward and backward, when the graph is timed */
    int64_t step, order[2]; /* of its latest calls, in a listed graph */
    void *before[4];        /* copies of inputs that it has updated in place, if any were made */
} sec_node;

/* The lanes of a window that one net computes. With none, it computes one lane that counts for nothing. */
typedef struct {
    int64_t first, count, all;
} sec_shard;

/* Starts as {.dtype = ..., .memory.device = ...}. */
typedef struct {
    secant_dtype dtype;
    sec_memory memory;
    sec_node *first, *last;
    sec_event *mark;
    bool is_timed;
    double bytes;
    /* Set by the trainer that lists it. `id` is the same in every replica. */
    const int64_t *step;
    int id, replica, stage;
    sec_shard shard;
    bool is_update, has_time;
    sec_pool pool;
} sec_graph;

/* Zeroed device memory that lasts as long as the graph; `dtype` 0 is the graph's. */
int sec_graph_alloc(sec_graph *graph, int64_t count, secant_dtype dtype, void **data);
int sec_graph_port(sec_graph *graph, int64_t count, sec_port *port);

/* Appends the device's kernel for an op. `dims` and the ports are in the order of its signature. An output port
 * with no value is allocated here. The node is then graph->last. */
int sec_graph_add(sec_graph *graph, const char *name, const char *op, const int64_t *dims, const sec_port *in,
                  sec_port *out);

/* These enqueue. The first is the bare call, which is neither counted, tapped nor timed. */
int sec_graph_call(sec_graph *graph, sec_node *node, bool backward);
int sec_graph_run(sec_graph *graph, sec_node *node, bool backward);
int sec_graph_span(sec_graph *graph, sec_node *first, const sec_node *end, bool backward); /* up to, not with, `end` */
int sec_graph_forward(sec_graph *graph);
int sec_graph_backward(sec_graph *graph);

/* traffic.c. An inlet is an array that the host fills in `values`, and sends on the device's transfer stream. It must
 * not be sent again until the device has finished with it. One that is not open has a count of 0. */
typedef struct {
    double *values;
    int64_t count;
    secant_dtype dtype;
    void *staged;
    sec_port port;
} sec_inlet;

int sec_inlet_open(sec_inlet *inlet, sec_graph *graph, int64_t count, secant_dtype dtype);
int sec_inlets_send(sec_graph *graph, sec_inlet *const *inlets, int count);

/* A constant array of first + i step. */
int sec_graph_ramp(sec_graph *graph, int64_t count, secant_dtype dtype, double first, double step, void **data);

/* An array that the host asks for, and can read once the device has finished. */
typedef struct {
    const sec_graph *graph;
    const void *from;
    void *staged;
    int64_t count;
} sec_outlet;

int sec_outlet_open(sec_outlet *outlet, sec_graph *graph, const void *from, int64_t count);
int sec_outlet_request(const sec_outlet *outlet);
double sec_outlet_sum(const sec_outlet *outlet);

/* Enqueues a copy from a graph on any device, after all its work so far; or, if it is ever marked, after its latest
 * mark. */
int sec_graph_pull(sec_graph *graph, void *to, sec_graph *source, const void *from, int64_t count);
int sec_graph_mark(sec_graph *graph);

/* Between host doubles and the graph's dtype on the device. Both wait for the copy. */
int sec_graph_put(sec_graph *graph, void *to, const double *values, int64_t count);
int sec_graph_get(sec_graph *graph, double *values, const void *from, int64_t count);

/* The same for a packed tensor of any dtype. */
int sec_graph_read(sec_graph *graph, const secant_tensor *tensor, double *values);

/* The address of element `index` of an array in the graph's dtype. */
static inline void *sec_graph_at(const sec_graph *graph, void *array, int64_t index) {
    return array ? (char *)array + index * sec_dtype(graph->dtype)->size : NULL;
}

static inline size_t sec_graph_bytes(const sec_graph *graph, int64_t count) {
    return (size_t)count * (size_t)sec_dtype(graph->dtype)->size;
}

void sec_graph_close(sec_graph *graph);

#endif
