/* Kernels chained on one device, with the memory between them. Each output feeds at most one later node. */
#ifndef SEC_TRAIN_GRAPH_H
#define SEC_TRAIN_GRAPH_H

#include "device/launch.h"

/* A tensor on the device, with its gradient if it has one. */
typedef struct {
    void *value, *grad;
} sec_port;

typedef struct sec_node {
    struct sec_node *previous, *next;
    char name[32];
    sec_launch launch;
    double seconds[2]; /* forward and backward, when the graph is timed */
} sec_node;

/* Starts as {.dtype = ..., .memory.device = ...}. */
typedef struct {
    secant_dtype dtype;
    sec_memory memory;
    sec_node *first, *last;
    bool is_timed;
    double bytes;
    sec_pool pool;
} sec_graph;

/* Zeroed device memory that lasts as long as the graph; `dtype` 0 is the graph's. */
int sec_graph_alloc(sec_graph *graph, int64_t count, secant_dtype dtype, void **data);
int sec_graph_port(sec_graph *graph, int64_t count, sec_port *port);

/* Appends the device's kernel for an op. `dims` and the ports are in the order of its signature. An output port
 * with no value is allocated here. The node is then graph->last. */
int sec_graph_add(sec_graph *graph, const char *name, const char *op, const int64_t *dims, const sec_port *in,
                  sec_port *out);

/* These enqueue. */
int sec_graph_run(sec_graph *graph, sec_node *node, bool backward);
int sec_graph_forward(sec_graph *graph);
int sec_graph_backward(sec_graph *graph);

/* Between host doubles and the graph's dtype on the device. Both wait for the copy. */
int sec_graph_put(sec_graph *graph, void *to, const double *values, int64_t count);
int sec_graph_get(sec_graph *graph, double *values, const void *from, int64_t count);

/* The address of element `index` of an array in the graph's dtype. */
static inline void *sec_graph_at(const sec_graph *graph, void *array, int64_t index) {
    return array ? (char *)array + index * sec_dtype(graph->dtype)->size : NULL;
}

static inline size_t sec_graph_bytes(const sec_graph *graph, int64_t count) {
    return (size_t)count * (size_t)sec_dtype(graph->dtype)->size;
}

void sec_graph_close(sec_graph *graph);

#endif
