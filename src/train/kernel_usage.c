/* Walks the nodes of a trainer's graphs, to list their kernels and to add up their times. */
#include "train/kernel_usage.h"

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

void sec_trainer_start_profile(sec_trainer *trainer) {
    sec_replica *replica = first_replica(trainer);

    for (int id = 0; id < sec_replica_graph_count(replica); id++) {
        sec_graph *graph = sec_replica_graph(replica, id);
        graph->is_timed = true;
        for (sec_node *node = graph->first; node; node = node->next) memset(node->seconds, 0, sizeof node->seconds);
    }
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
        .device = node->launch.device->name,
        .has_backward = node->launch.kernel->backward != NULL,
    };
    return row;
}

int sec_trainer_profile(sec_trainer *trainer, sec_pool *pool, sec_profile_row **rows, int *count) {
    sec_replica *replica = first_replica(trainer);
    *rows = SEC_NEW(pool, sec_profile_row, count_nodes(replica));
    *count = 0;
    if (!*rows) return SEC_FAILED;

    for (int id = 0; id < sec_replica_graph_count(replica); id++)
        for (const sec_node *node = sec_replica_graph(replica, id)->first; node; node = node->next) {
            sec_profile_row *row = row_for(node, *rows, count);
            row->forward_seconds += node->seconds[SEC_FORWARD_PASS];
            row->backward_seconds += node->seconds[SEC_BACKWARD_PASS];
        }
    return 0;
}
