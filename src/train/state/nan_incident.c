/* Finds the result of a pass that first became not finite, and says what the pass had been given. */
#include "train/state/nan_incident.h"

#include "core/text.h"
#include "ops/op.h"
#include "verify/compare/stats.h"

#include <inttypes.h>
#include <math.h>

enum { ALL_FINITE = -1 };

/* A sequence is [time, batch, width]. */
enum { SEQUENCE_RANK = 3 };

/* Returns a node's input or output whose shape a tensor in any role has. */
static const secant_tensor *shape_of(const sec_node *node, sec_operand_role role, int index) {
    return &node->launch.in[sec_node_tensor_position(node, role, index)];
}

/* Returns the statistics of a tensor that the record has a copy of. */
static sec_stats stats_of(const sec_call_record *record, sec_operand_role role, int index) {
    const double *values = sec_call_record_values(record, role, index);
    const int64_t count = secant_count(shape_of(record->node, role, index));

    sec_stats stats = {0};
    int64_t first_of_kind[SEC_NONFINITE_KINDS];
    sec_stats_add(&stats, values, SECANT_F64, count, first_of_kind);
    return stats;
}

static bool has_nan_or_positive_inf(const sec_stats *stats) {
    return stats->nonfinite[SEC_NAN] > 0 || stats->nonfinite[SEC_POSINF] > 0;
}

/* Appends `lead` and then a text such as "2 NaN and 1 +Inf"; or nothing, if all values are finite. */
static void append_nonfinite_counts(char *text, size_t size, const sec_stats *stats, const char *lead) {
    static const char *const names[] = {[SEC_NAN] = "NaN", [SEC_POSINF] = "+Inf", [SEC_NEGINF] = "-Inf"};

    const char *separator = lead;
    for (int kind = 0; kind < SEC_NONFINITE_KINDS; kind++) {
        if (stats->nonfinite[kind] == 0) continue;
        sec_append(text, size, "%s%" PRId64 " %s", separator, stats->nonfinite[kind], names[kind]);
        separator = " and ";
    }
}

/* Returns the index of the result that a pass computes n-th. A fused kernel goes forward from its lowest layer up, so
 * that its output 0, which is the top layer's, comes last. It goes backward from its top layer down. */
static int nth_computed_result(const sec_node_pass *pass, int n, int results) {
    const bool is_fused = sec_op_traits_of(pass->node->kernel->op).fuses != NULL;
    if (!is_fused) return n;
    return pass->pass == SEC_BACKWARD_PASS ? results - 1 - n : (n + 1) % results;
}

static bool makes_logits(const sec_node_pass *pass) {
    const sec_node *next = pass->node->next;
    return pass->pass == SEC_FORWARD_PASS && next && sec_op_traits_of(next->kernel->op).takes_logits;
}

/* Returns the index of the earliest of the recorded results that is not finite, or ALL_FINITE. */
static int first_nonfinite_result(sec_nan_inspector *inspector, const sec_node_pass *pass,
                                  const sec_call_record *record) {
    const sec_operand_role role = sec_pass_results(pass->pass);
    const int results = sec_node_tensor_count(pass->node, role);

    for (int n = 0; n < results; n++) {
        const int index = nth_computed_result(pass, n, results);
        if (!sec_call_record_values(record, role, index)) continue;

        const sec_stats stats = stats_of(record, role, index);
        if (has_nan_or_positive_inf(&stats)) return index;
        if (stats.nonfinite[SEC_NEGINF] == 0) continue;

        if (!makes_logits(pass)) return index;
        inspector->masking_node = pass->node;
    }
    return ALL_FINITE;
}

/* Returns the position of the element that first became not finite, of which there must be one. Backward goes through
 * time from the end, so in the gradient of a sequence that is the last such element. */
static int64_t earliest_nonfinite_position(const double *values, const secant_tensor *tensor, sec_pass pass) {
    const bool is_from_end = pass == SEC_BACKWARD_PASS && tensor->rank == SEQUENCE_RANK;
    const int64_t direction = is_from_end ? -1 : 1;

    int64_t position = is_from_end ? secant_count(tensor) - 1 : 0;
    while (isfinite(values[position])) position += direction;
    return position;
}

/* Fills in a finding about a result of the pass that is not finite. */
static void describe_result(const sec_call_record *record, sec_pass pass, int index, sec_finding *finding) {
    const sec_node *node = record->node;
    const sec_operand_role role = sec_pass_results(pass);
    const secant_tensor *tensor = shape_of(node, role, index);
    const bool is_gradient = pass == SEC_BACKWARD_PASS;

    sec_found(finding, SEC_NONFINITE, sec_node_tensor_position(node, role, index), is_gradient, "%s%s is not finite",
              is_gradient ? "the gradient of " : "", sec_node_spec(node, role, index)->name);

    const sec_stats stats = stats_of(record, role, index);
    append_nonfinite_counts(finding->what, sizeof finding->what, &stats, ": ");
    SEC_APPEND(finding->what, " in %" PRId64 " elements", secant_count(tensor));

    const double *values = sec_call_record_values(record, role, index);
    sec_finding_at(finding, tensor, earliest_nonfinite_position(values, tensor, pass));
}

/* Appends the name and the range of one argument to an incident's details. */
static void describe_argument(sec_incident *incident, sec_operand_role role, int index) {
    const char *name = sec_node_spec(incident->call.node, role, index)->name;
    const sec_stats stats = stats_of(&incident->call, role, index);

    SEC_APPEND(incident->details, "%s%s", role == SEC_DOUT ? "grad/" : "", name);
    if (stats.finite > 0) SEC_APPEND(incident->details, " %.3g to %.3g", (double)stats.min, (double)stats.max);
    append_nonfinite_counts(incident->details, sizeof incident->details, &stats, " with ");

    /* The passes that ran earlier have all been found finite. */
    if (has_nan_or_positive_inf(&stats))
        SEC_PRINT(incident->finding.why,
                  "its %s was already not finite, although all earlier results are finite; so a resumed checkpoint "
                  "held it, or a kernel wrote where it should not; --verify-every 1 names a plug-in that does",
                  name);
}

static void describe_arguments(sec_incident *incident) {
    static const sec_operand_role roles[] = {SEC_IN, SEC_DOUT};

    const char *separator = "its inputs: ";
    for (int r = 0; r < SEC_COUNT(roles); r++)
        for (int index = 0; index < sec_node_tensor_count(incident->call.node, roles[r]); index++) {
            if (!sec_call_record_values(&incident->call, roles[r], index)) continue;

            SEC_APPEND(incident->details, "%s", separator);
            describe_argument(incident, roles[r], index);
            separator = ", ";
        }
}

/* Returns a record of the node's latest calls that has no tensors yet. */
static sec_call_record empty_record(const sec_node_pass *pass) {
    sec_call_record record = {.graph = pass->graph, .node = pass->node};
    memcpy(record.call_number, pass->node->call_number, sizeof record.call_number);
    return record;
}

/* Copies all that is needed to repeat a pass, which for backward includes the forward pass. */
static int fetch_whole_call(sec_call_record *record, sec_pass pass, sec_pool *pool) {
    SEC_TRY(sec_call_record_fetch(record, SEC_IN, pool));
    SEC_TRY(sec_call_record_fetch(record, SEC_OUT, pool));
    if (pass == SEC_FORWARD_PASS) return 0;

    SEC_TRY(sec_call_record_fetch(record, SEC_DOUT, pool));
    return sec_call_record_fetch(record, SEC_DIN, pool);
}

static int make_incident(const sec_nan_inspector *inspector, const sec_node_pass *pass, int result,
                         sec_incident *incident) {
    const sec_node *node = pass->node;
    sec_call_record record = empty_record(pass);
    SEC_TRY(fetch_whole_call(&record, pass->pass, inspector->pool));

    sec_finding finding;
    describe_result(&record, pass->pass, result, &finding);
    sec_incident_init(incident, &record, &finding, node->step + 1);

    if (inspector->masking_node)
        SEC_PRINT(incident->details, "%s made logits of -Inf, which is legal unless a target has one\n",
                  inspector->masking_node->name);

    const bool is_earlier_update = pass->graph->tracking.is_update && node->step < inspector->step;
    if (is_earlier_update && !node->saved_input[0])
        SEC_PRINT(incident->finding.why, "it works in place, so its inputs are gone; the fault is its own, or that of "
                                         "a kernel that wrote to them, which --verify-every 1 tells apart");
    else
        describe_arguments(incident);
    return 0;
}

int sec_inspect_for_nan(sec_nan_inspector *inspector, const sec_node_pass *pass, sec_incident *incident) {
    sec_pool scratch = {0};
    sec_call_record record = empty_record(pass);
    const int status = sec_call_record_fetch(&record, sec_pass_results(pass->pass), &scratch);
    const int result = status ? ALL_FINITE : first_nonfinite_result(inspector, pass, &record);
    sec_pool_free(&scratch);

    if (result == ALL_FINITE) return status;
    return make_incident(inspector, pass, result, incident);
}
