/* Walks the nodes of a trainer's graphs, to list their kernels and to add up their times. */
#include "train/kernel_usage.h"

#include "core/text.h"
#include "train/state/state.h"

static sec_replica *first_replica(sec_trainer *trainer) {
    return &sec_trainer_state_of(trainer)->replica[0];
}

static int count_nodes(sec_replica *replica) {
    int count = 0;
    for (int id = 0; id < sec_replica_graph_count(replica); id++)
        for (const sec_node *node = sec_replica_graph(replica, id)->first; node; node = node->next) count++;
    return count;
}

static sec_kernel_in_use kernel_of(const sec_node *node) {
    return (sec_kernel_in_use){.op = node->launch.kernel->op, .origin = node->origin};
}

static bool is_listed(const sec_kernel_in_use *kernels, int count, sec_kernel_in_use wanted) {
    for (int k = 0; k < count; k++)
        if (strcmp(kernels[k].op, wanted.op) == 0 && strcmp(kernels[k].origin, wanted.origin) == 0) return true;
    return false;
}

int sec_trainer_kernels(sec_trainer *trainer, sec_pool *pool, sec_kernel_in_use **kernels, int *count) {
    sec_replica *replica = first_replica(trainer);
    *kernels = SEC_NEW(pool, sec_kernel_in_use, count_nodes(replica));
    *count = 0;
    if (!*kernels) return SEC_FAILED;

    for (int id = 0; id < sec_replica_graph_count(replica); id++)
        for (const sec_node *node = sec_replica_graph(replica, id)->first; node; node = node->next) {
            if (is_listed(*kernels, *count, kernel_of(node))) continue;
            (*kernels)[*count] = kernel_of(node);
            (*count)++;
        }
    return 0;
}

/* Calls `visit` with each graph of each replica. */
static void for_each_graph(sec_trainer *trainer, void (*visit)(sec_graph *graph, void *context), void *context) {
    sec_trainer_state *state = sec_trainer_state_of(trainer);
    for (int r = 0; r < state->replicas; r++)
        for (int id = 0; id < sec_replica_graph_count(&state->replica[r]); id++)
            visit(sec_replica_graph(&state->replica[r], id), context);
}

static void start_timing(sec_graph *graph, void *unused) {
    (void)unused;
    graph->is_timed = true;
    for (sec_node *node = graph->first; node; node = node->next) memset(node->seconds, 0, sizeof node->seconds);
}

void sec_trainer_start_profile(sec_trainer *trainer) {
    for_each_graph(trainer, start_timing, NULL);
}

static void stop_timing(sec_graph *graph, void *unused) {
    (void)unused;
    graph->is_timed = false;
}

void sec_trainer_stop_profile(sec_trainer *trainer) {
    for_each_graph(trainer, stop_timing, NULL);
}

typedef struct {
    const sec_device *first_device;
    sec_device_time *times;
} time_by_device;

static void add_to_device(sec_graph *graph, void *context) {
    const time_by_device *sums = context;
    for (const sec_node *node = graph->first; node; node = node->next) {
        sec_device_time *time = &sums->times[sec_graph_device(graph) - sums->first_device];
        time->seconds += node->seconds[SEC_FORWARD_PASS] + node->seconds[SEC_BACKWARD_PASS];
    }
}

void sec_trainer_device_times(sec_trainer *trainer, sec_device_time *times) {
    const sec_device_list *devices = &sec_trainer_state_of(trainer)->devices;
    for (int d = 0; d < devices->count; d++) times[d] = (sec_device_time){.name = devices->device[d].name};
    for_each_graph(trainer, add_to_device, &(time_by_device){.first_device = devices->device, .times = times});
}

/* Returns the row with a node's name, which it appends if there is none yet. */
static sec_profile_row *row_for(const sec_node *node, sec_profile_row *rows, int *count) {
    for (int k = 0; k < *count; k++)
        if (strcmp(rows[k].name, node->name) == 0) return &rows[k];

    sec_profile_row *row = &rows[*count];
    (*count)++;
    *row = (sec_profile_row){
        .name = node->name,
        .kernel = kernel_of(node),
        .has_backward = node->launch.kernel->backward != NULL,
    };
    return row;
}

/* Adds a device to a row's list, unless it is there. */
static void list_device(sec_profile_row *row, const char *name) {
    char listed[sizeof row->devices + 2];
    char wanted[sizeof row->devices + 2];
    SEC_PRINT(listed, ",%s,", row->devices);
    SEC_PRINT(wanted, ",%s,", name);
    if (!strstr(listed, wanted)) SEC_APPEND(row->devices, "%s%s", *row->devices ? "," : "", name);
}

int sec_trainer_profile(sec_trainer *trainer, sec_pool *pool, sec_profile_row **rows, int *count) {
    sec_replica *replica = first_replica(trainer);
    *rows = SEC_NEW(pool, sec_profile_row, count_nodes(replica));
    *count = 0;
    if (!*rows) return SEC_FAILED;

    for (int id = 0; id < sec_replica_graph_count(replica); id++)
        for (const sec_node *node = sec_replica_graph(replica, id)->first; node; node = node->next) {
            sec_profile_row *row = row_for(node, *rows, count);
            list_device(row, node->launch.device->name);
            row->forward_seconds += node->seconds[SEC_FORWARD_PASS];
            row->backward_seconds += node->seconds[SEC_BACKWARD_PASS];
        }
    return 0;
}
