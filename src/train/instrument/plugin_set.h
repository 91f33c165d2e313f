/* The plug-ins of a training run, whose kernels take the place of the devices' own. */
#ifndef SEC_TRAIN_INSTRUMENT_PLUGIN_SET_H
#define SEC_TRAIN_INSTRUMENT_PLUGIN_SET_H

#include "train/instrument/plugin_adapter.h"

typedef struct {
    secant_kernel kernel;
    const char *source; /* the file, as the user named it */
    bool is_used;
    char refusal[256]; /* why it did not serve the latest node of its op */
} sec_plugin_kernel;

/* It starts as {0}. Once loaded, a set may be copied: the copies share its kernels, each has its own `watch`, and only
 * the original is closed. */
typedef struct {
    sec_plugin_kernel *kernel;
    int64_t kernels;
    sec_plugin_watch watch;
} sec_plugin_set;

/* Adds those kernels of a shared library that name an op. `source` must outlive the set. */
int sec_plugin_set_load(sec_plugin_set *set, const char *library, const char *source);

void sec_plugin_set_close(sec_plugin_set *set);

/* Returns hooks that offer each node of a graph to the set's kernels. The set must then stay at its address. */
sec_graph_hooks sec_plugin_set_hooks(sec_plugin_set *set);

/* Returns whether the set has a kernel for an op. */
bool sec_plugin_set_has_op(const sec_plugin_set *set, const char *op);

/* Fails if some plug-in's file has no kernel that the graphs so far use. */
int sec_plugin_set_check_used(const sec_plugin_set *set);

#endif
