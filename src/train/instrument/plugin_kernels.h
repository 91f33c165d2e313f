/* What training lays over a device's own kernels: plug-ins that stand in for them, and a tap on every call. */
#ifndef SEC_TRAIN_INSTRUMENT_PLUGIN_KERNELS_H
#define SEC_TRAIN_INSTRUMENT_PLUGIN_KERNELS_H

#include "train/graph/graph.h"
#include "verify/compare/finding.h"

typedef struct {
    secant_kernel kernel;
    const char *source; /* the file, as the user named it */
    bool is_used;
    char refusal[256]; /* why it could not serve the latest node of its op */
} sec_stand_in;

/* Called with the device idle, before and after each call of a graph that a trainer has listed. */
typedef struct sec_tap {
    int (*visit)(struct sec_tap *tap, sec_graph *graph, sec_node *node, bool backward, bool is_after);
} sec_tap;

/* A plug-in's pass over one node. */
typedef struct {
    sec_graph *graph;
    sec_node *node;
    bool backward;
    const sec_finding *finding; /* where a rig leaves what it finds, or NULL */
} sec_plug_in_call;

/* Starts as {0}. */
typedef struct sec_overlay {
    sec_stand_in *stand_in;
    int64_t stand_ins;
    sec_tap *tap;
    bool is_watched;                        /* plug-ins all run in rigs, where tapped calls are held to the contract */
    int64_t calls;                          /* so far; this orders them */
    const sec_plug_in_call *_Atomic failed; /* the first to return an error or break the contract */
} sec_overlay;

/* Adds a plug-in's kernels that name an op. `source` must outlive the overlay. */
int sec_overlay_load(sec_overlay *overlay, const char *library, const char *source);

/* Fails if a plug-in's file has no kernel that the graphs so far use. */
int sec_overlay_check_used(const sec_overlay *overlay);
void sec_overlay_close(sec_overlay *overlay);

/* The plug-in's call that is running in this thread, or NULL; for a process that wants to report its crash. */
extern _Thread_local const sec_plug_in_call *volatile sec_call_at_risk;

/* What follows is for graph.c. The first gives SEC_UNSUPPORTED if no plug-in serves the node. */
int sec_overlay_bind(sec_overlay *overlay, sec_graph *graph, sec_node *node, const char *op, const int64_t *dims);
int sec_stand_in_run(sec_graph *graph, sec_node *node, bool backward);
void sec_stand_in_close(sec_node *node);

#endif
