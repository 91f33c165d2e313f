/* No call of a step reuses another's memory, so what each made is still there to be looked at, even if it would not
 * happen twice. The trace looks at the calls in the order in which they ran. It then replays the step call by call,
 * which tells whether the fault repeats, and shows each replica's gradients as they were before they were summed. */
#include "train/state/nan_trace.h"

#include "core/text.h"
#include "train/state/nan_incident.h"

#include <inttypes.h>
#include <stdlib.h>

/* The passes that may have made the value. */
typedef struct {
    sec_node_pass *pass;
    int64_t count;
} pass_list;

static bool ran_in_step(const sec_node_pass *pass, int64_t step) {
    const sec_node *node = pass->node;
    if (node->call_number[pass->pass] == 0) return false;

    /* The updates of the step before count too, since only this step's loss shows what they left. */
    const int64_t earliest_step = pass->graph->tracking.is_update ? step - 1 : step;
    if (node->step < earliest_step || node->step > step) return false;

    /* A backward pass from before the latest forward pass belongs to an earlier step. */
    return node->call_number[pass->pass] >= node->call_number[SEC_FORWARD_PASS];
}

static int list_passes_of_graph(sec_graph *graph, int64_t step, pass_list *list) {
    for (sec_node *node = graph->first; node; node = node->next)
        for (sec_pass kind = SEC_FORWARD_PASS; kind <= SEC_BACKWARD_PASS; kind++) {
            const sec_node_pass pass = {.graph = graph, .node = node, .pass = kind};
            if (!ran_in_step(&pass, step)) continue;

            SEC_TRY(sec_grow(&list->pass, list->count, sizeof *list->pass));
            list->pass[list->count] = pass;
            list->count++;
        }
    return 0;
}

static int compare_call_numbers(const void *left, const void *right) {
    const sec_node_pass *a = left;
    const sec_node_pass *b = right;
    const int64_t a_number = a->node->call_number[a->pass];
    const int64_t b_number = b->node->call_number[b->pass];
    return (a_number > b_number) - (a_number < b_number);
}

/* Lists the passes of a step in all replicas, in the order in which they ran. */
static int list_suspects(sec_trainer_state *state, int64_t step, pass_list *list) {
    for (int r = 0; r < state->replicas; r++) {
        sec_replica *replica = &state->replica[r];
        for (int id = 0; id < sec_replica_graph_count(replica); id++)
            SEC_TRY(list_passes_of_graph(sec_replica_graph(replica, id), step, list));
    }

    /* A node that has saved its inputs is known to have made the value. It works in place, so it has also overwritten
     * the results of others, which would then be blamed. */
    for (int64_t k = 0; k < list->count; k++)
        if (list->pass[k].node->saved_input[0]) {
            list->pass[0] = list->pass[k];
            list->count = 1;
            return 0;
        }

    if (list->count > 0) qsort(list->pass, (size_t)list->count, sizeof *list->pass, compare_call_numbers);
    return 0;
}

/* Fills in an incident from the earliest pass that has left a result that is not finite, if there is one. */
static int search_results(sec_nan_inspector inspector, const pass_list *list, sec_incident *incident) {
    for (int64_t k = 0; k < list->count; k++) {
        SEC_TRY(sec_inspect_for_nan(&inspector, &list->pass[k], incident));
        if (incident->step) break;
    }
    return 0;
}

/* Like search_results, but runs each pass again before it looks. Updates work in place, and cannot be run again. */
static int search_replay(sec_nan_inspector inspector, const pass_list *list, sec_incident *incident) {
    for (int64_t k = 0; k < list->count; k++) {
        const sec_node_pass *pass = &list->pass[k];
        if (pass->graph->tracking.is_update) continue;

        SEC_TRY(sec_node_call(pass->node, pass->pass));
        SEC_TRY(sec_inspect_for_nan(&inspector, pass, incident));
        if (incident->step) break;
    }
    return 0;
}

/* Returns whether an incident's tensor has been replaced by its sum over the replicas or the spans, so that the value
 * may have come from another call. That is so for the gradients of parameters, and for those of a batch norm. */
static bool was_summed(const sec_trainer_state *state, const sec_incident *incident) {
    const sec_graph_tracking *tracking = &incident->call.graph->tracking;
    const sec_replica *replica = &state->replica[tracking->replica];
    const sec_stage *stage = &replica->net.stage[tracking->stage];

    const bool has_sums = sec_allreduce_is_needed(&state->allreduce) || stage->further_gradient.term;
    if (!has_sums || incident->pass != SEC_BACKWARD_PASS) return false;
    if (incident->call.node == stage->norm.shared_node) return true;

    const secant_tensor *gradient = sec_node_tensor(incident->call.node, SEC_DIN, incident->finding.tensor);
    return sec_replica_group_of_gradient(replica, gradient->data) != SEC_NO_GROUP;
}

/* Adds what the replay has shown to the incident that was found before it. */
static void add_replay(const sec_trainer_state *state, const sec_incident *replayed, sec_incident *incident) {
    const bool has_repeated = replayed->step != 0;

    if (!was_summed(state, incident)) {
        if (!has_repeated)
            SEC_APPEND(incident->details,
                       "\na replay of the step is finite, which points to a race or to state kept between calls");
    } else if (has_repeated) {
        *incident = *replayed;
    } else {
        SEC_APPEND(incident->details,
                   "\nthis is a sum of several calls' results, and no replay here makes it: it came from "
                   "another rank, or from the sum, or does not repeat");
    }
}

static int trace(sec_trainer_state *state, int64_t step, pass_list *suspects) {
    SEC_TRY(sec_device_list_finish(&state->devices));
    SEC_TRY(list_suspects(state, step, suspects));

    const sec_nan_inspector inspector = {.step = step, .pool = &state->pool};
    sec_incident *incident = &state->fault.incident;
    SEC_TRY(search_results(inspector, suspects, incident));
    if (!incident->step || incident->call.graph->tracking.is_update) return 0;

    sec_incident replayed = {0};
    SEC_TRY(search_replay(inspector, suspects, &replayed));
    add_replay(state, &replayed, incident);
    return 0;
}

int sec_trace_nan(sec_trainer_state *state, int64_t step, const char *what, const sec_param_group *group) {
    /* The calls of the replay are no part of the step that a hook was set for. */
    state->hooks.call_hook = NULL;

    pass_list suspects = {0};
    const int status = trace(state, step, &suspects);
    free(suspects.pass);
    if (status) return status;

    return SEC_STATUS(SEC_FOUND, "the %s%s%s is not finite at step %" PRId64 ", which was not applied", what,
                      group ? " of " : "", group ? group->name : "", step + 1);
}
