/* Runs a plug-in's kernel as a node of a graph. A kernel that keeps the built-in op's contract, on the graph's device
 * and in its dtype, is called directly. Any other runs in a harness, with the copies and casts that this needs. */
#ifndef SEC_TRAIN_INSTRUMENT_PLUGIN_ADAPTER_H
#define SEC_TRAIN_INSTRUMENT_PLUGIN_ADAPTER_H

#include "train/graph/graph.h"
#include "verify/compare/finding.h"

/* One pass of a plug-in's kernel at one node. It lasts as long as the graph. */
typedef struct {
    sec_graph *graph;
    sec_node *node;
    sec_pass pass;
    const sec_finding *finding; /* where the harness leaves what it finds; NULL for a kernel that is called directly */
} sec_plugin_call;

/* The plug-in's call that is running in this thread, or NULL. It is for a process that wants to report its crash. */
extern _Thread_local const sec_plugin_call *volatile sec_running_plugin_call;

/* What all the adapters of one trainer share. */
typedef struct {
    /* Every plug-in runs in a harness, which looks for stray writes whenever the graph has a call hook. */
    bool always_uses_harness;

    /* The earliest call that returned an error or broke the contract, or NULL. A stream's thread may set it. */
    const sec_plugin_call *_Atomic failed_call;
} sec_plugin_watch;

/* Opens a node's launch for a plug-in's kernel, and gives the node an adapter. Returns SEC_UNSUPPORTED, with the
 * reason, if the kernel cannot serve this node. After any failure the node is left free for another kernel. `kernel`
 * and `watch` must outlive the graph. */
int sec_plugin_adapter_bind(sec_graph *graph, sec_node *node, const secant_kernel *kernel,
                            const sec_signature *op_signature, const int64_t *dims, sec_plugin_watch *watch);

#endif
