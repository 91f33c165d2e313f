/* A graph is a chain of kernels on one device, with the memory between them. Each output feeds at most one later node,
 * so that backward never has to add gradients up. Plug-ins and audits reach a graph only through its hooks. */
#ifndef SEC_TRAIN_GRAPH_GRAPH_H
#define SEC_TRAIN_GRAPH_GRAPH_H

#include "train/graph/span_launch.h"

typedef struct sec_graph sec_graph;
typedef struct sec_node sec_node;

/* A tensor on the device. */
typedef struct {
    void *value;
    void *grad; /* NULL if it has no gradient */
} sec_port;

/* Runs a node's kernel in place of the graph. A `bind` hook gives one to each node that it serves. */
typedef struct sec_node_adapter {
    int (*run)(struct sec_node_adapter *adapter, sec_pass pass);
    void (*close)(struct sec_node_adapter *adapter);
} sec_node_adapter;

/* The most inputs that an op updates in place: Adam has the weights, their gradient and two moments. */
enum { SEC_MAX_SAVED_INPUTS = 4 };

/* One kernel of a graph. */
struct sec_node {
    sec_node *previous;
    sec_node *next;

    char name[32];
    bool is_layer_part; /* it belongs to its stage's layer, though its name, such as "relu", does not say so */
    const char *layer;  /* the parameter group that it serves, where the trainer has set that; or NULL */

    const secant_kernel *kernel;
    const char *origin;        /* the back end or the plug-in whose kernel it is */
    sec_node_adapter *adapter; /* NULL for a back end's kernel */
    int64_t dim[SEC_MAX_DIMS];
    sec_launch launch;
    sec_span_launch by_spans; /* all zero unless the node's one call goes span by span */
    bool is_frozen;           /* it gets no backward pass */
    int64_t first_step;       /* of the window, if the node computes only a span of it */

    double seconds[SEC_PASS_KINDS]; /* of all its calls so far, if the graph is timed */

    /* In a tracked graph: the step of its latest call, and the number of its latest call of each pass among all calls
     * that share the hooks. Those count from 1, so 0 stands for none. */
    int64_t step;
    int64_t call_number[SEC_PASS_KINDS];

    /* Copies of the inputs from before the node updated them in place. Set only once it has made them not finite. */
    void *saved_input[SEC_MAX_SAVED_INPUTS];
};

static inline bool sec_node_is_plugin(const sec_node *node) {
    return node->adapter != NULL;
}

typedef enum { SEC_BEFORE_CALL, SEC_AFTER_CALL } sec_call_moment;

/* Is called before and after each call of a tracked graph, while the device is idle. */
typedef struct {
    int (*visit)(void *context, sec_graph *graph, sec_node *node, sec_pass pass, sec_call_moment moment);
    void *context;
} sec_call_hook;

/* What all the graphs of one trainer share. All zero changes nothing. */
typedef struct {
    /* Is offered each new node before the device's own kernels are. It opens the node's launch and sets its `kernel`,
     * `origin` and `adapter`, or returns SEC_UNSUPPORTED to pass it on. May be NULL. */
    int (*bind)(void *context, sec_graph *graph, sec_node *node, const char *op, const int64_t *dims);
    void *bind_context;

    const sec_call_hook *call_hook; /* or NULL; it may change between calls */
    int64_t calls;                  /* of tracked graphs, so far */
} sec_graph_hooks;

/* The rows of the batch that one replica computes. With a `count` of 0, it computes one row that counts for nothing. */
typedef struct {
    int64_t first;
    int64_t count;
    int64_t total; /* the rows of the whole batch */
} sec_shard;

/* Where a graph stands in training. A trainer fills this in for the graphs of its steps, which are then "tracked":
 * their calls are numbered and shown to the call hook. A tracked graph must have hooks. */
typedef struct {
    const int64_t *step; /* the step that calls now being made belong to; NULL in a graph that is not tracked */
    int id;              /* the same for this graph in every replica */
    int replica;
    int stage;
    sec_shard shard;
    bool is_update; /* it belongs to an optimizer */
    bool has_time;  /* its tensors' rows go by time step, and within that by batch row */
} sec_graph_tracking;

struct sec_graph {
    secant_dtype dtype;
    sec_graph_hooks *hooks; /* or NULL */
    sec_graph_tracking tracking;
    bool is_timed; /* it waits for each call, and adds the time to the node's */

    sec_node *first;
    sec_node *last;

    sec_memory memory;
    double bytes;    /* allocated on the device so far */
    sec_event *mark; /* see sec_graph_mark */
    sec_pool pool;   /* host memory that lasts as long as the graph */
};

/* Returns a graph with no nodes. `hooks` may be NULL, and must otherwise outlive it. */
sec_graph sec_graph_empty(sec_device *device, secant_dtype dtype, sec_graph_hooks *hooks);

/* Waits for the device, and releases a graph's nodes and memory. Does nothing to a graph that is all zero. */
void sec_graph_close(sec_graph *graph);

static inline sec_device *sec_graph_device(const sec_graph *graph) {
    return graph->memory.device;
}

/* Returns the size of `count` elements of the graph's dtype. */
static inline size_t sec_graph_bytes(const sec_graph *graph, int64_t count) {
    return (size_t)count * (size_t)sec_dtype(graph->dtype)->size;
}

/* Returns the address of an element of an array in the graph's dtype, or NULL if the array is NULL. */
static inline void *sec_graph_at(const sec_graph *graph, void *array, int64_t index) {
    return array ? (char *)array + sec_graph_bytes(graph, index) : NULL;
}

/* Allocates `count` zeros of the graph's dtype on its device, which last as long as the graph. */
int sec_graph_alloc(sec_graph *graph, int64_t count, void **data);

/* Like sec_graph_alloc, for any dtype. */
int sec_graph_alloc_as(sec_graph *graph, int64_t count, secant_dtype dtype, void **data);

/* Allocates a tensor of `count` elements, and its gradient. */
int sec_graph_alloc_port(sec_graph *graph, int64_t count, sec_port *port);

/* Appends a node for an op, which is then graph->last. `dims` and the ports are in the order of the op's signature. An
 * output port with no value is allocated here. The graph must stay at its address from then on. */
int sec_graph_add(sec_graph *graph, const char *name, const char *op, const int64_t *dims, const sec_port *in,
                  sec_port *out);

/* Enqueues one pass of a node, and neither numbers it, times it nor shows it to the call hook. */
int sec_node_call(sec_node *node, sec_pass pass);

/* Enqueues one pass of a node. If the graph is timed or the call is hooked, it also waits for it. */
int sec_graph_run_node(sec_graph *graph, sec_node *node, sec_pass pass);

/* Like sec_graph_run_node, for a piece of a spanwise node's pass. While there is a call hook, it must be the whole. */
int sec_graph_run_piece(sec_graph *graph, sec_node *node, sec_pass_piece piece);

/* Runs the nodes from `first` up to but not including `end`, which is NULL to run all the rest. The backward pass goes
 * towards the start of the graph, and skips frozen nodes. */
int sec_graph_run_range(sec_graph *graph, sec_node *first, const sec_node *end, sec_pass pass);

/* Runs one pass of all nodes. */
int sec_graph_run(sec_graph *graph, sec_pass pass);

#endif
