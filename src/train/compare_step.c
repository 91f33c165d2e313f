/* Two things are judged in a step. The audits judge each call against its op's reference. The paired tensors then judge
 * what happens between calls, where a tensor is only copied, summed over replicas, or rounded to the other's dtype. */
#include "train/compare_step.h"

#include "core/text.h"
#include "ops/op.h"
#include "train/state/state.h"

#include <math.h>

/* Between two ops, a tensor may change by this many times the epsilon of the coarser side's dtype. */
enum { ROUNDINGS_BETWEEN_OPS = 4 };

/* What is known while one step is being compared. */
typedef struct {
    sec_step_comparison *comparison;
    sec_trainer_state *state[SEC_SIDES];
    sec_side side; /* whose turn it is */

    /* A sum over replicas may be off by the bounds of all its terms, on both sides. These are norms of errors. */
    double gradient_sum_bound[SEC_MAX_GROUPS]; /* for the gradient of each parameter group */
    double norm_sum_bound[SEC_MAX_LAYERS];     /* for the gradient of the input of each stage's batch norm */
} compared_step;

/* Records a call's arguments or results on side A, or imposes the recorded ones on side B. */
static int pair_tensors(const compared_step *step, sec_graph *graph, sec_node *node, sec_operand_role role) {
    sec_paired_tensors *pairs = &step->comparison->pairs;
    if (step->side == SEC_SIDE_A) return sec_paired_tensors_record(pairs, graph, node, role);
    return sec_paired_tensors_impose(pairs, graph, node, role);
}

/* The call hook. The audit sees what the kernel itself got and gave: A's arguments, and its own results. */
static int visit_call(void *context, sec_graph *graph, sec_node *node, sec_pass pass, sec_call_moment moment) {
    const compared_step *step = context;
    sec_audit *audit = &step->comparison->audit[step->side];

    /* A reference needs no judging, but a plug-in in its place does. */
    const bool is_reference = node->kernel == sec_op_named(node->kernel->op, SECANT_F64);

    if (moment == SEC_BEFORE_CALL) SEC_TRY(pair_tensors(step, graph, node, sec_pass_arguments(pass)));
    if (!is_reference) SEC_TRY(sec_audit_record(audit, graph, node, pass, moment));
    if (moment == SEC_AFTER_CALL) SEC_TRY(pair_tensors(step, graph, node, sec_pass_results(pass)));
    return 0;
}

/* Adds the error that an audit allowed in one result to the bounds that this result enters. */
static void add_allowed_error(compared_step *step, const sec_call_tensor *result, double allowed_norm) {
    sec_tensor_pair *pair = sec_paired_tensors_find(&step->comparison->pairs, result);
    if (pair) pair->allowed_error += allowed_norm;
    if (sec_distribution_of(result) != SEC_PARTIAL_SUM) return;

    const sec_graph_tracking *tracking = &result->graph->tracking;
    const sec_replica *replica = &step->state[step->side]->replica[tracking->replica];
    const void *gradient = sec_node_tensor(result->node, SEC_DIN, result->index)->data;
    const int group = sec_replica_group_of_gradient(replica, gradient);
    if (group != SEC_NO_GROUP) {
        const sec_accumulator *further = &replica->net.stage[replica->model->group[group].stage].further_gradient;
        const double factor = sec_accumulator_holds(further, gradient) ? further->factor : 1;
        step->gradient_sum_bound[group] += factor * allowed_norm;
    }

    /* An op's input 0 is the activation, whose gradient is a partial sum only in a batch norm. */
    if (result->index == 0) step->norm_sum_bound[tracking->stage] += allowed_norm;
}

static void add_allowed_errors(compared_step *step, const sec_call_record *record, sec_operand_role role,
                               const sec_sharpness *sharpness) {
    for (int index = 0; index < sec_node_tensor_count(record->node, role); index++) {
        if (!sec_call_record_values(record, role, index)) continue;

        const sec_call_tensor result = {.graph = record->graph, .node = record->node, .role = role, .index = index};
        add_allowed_error(step, &result, sharpness[index].allowed_norm);
    }
}

/* The listener of the audits. */
static void note_judged_call(void *context, const sec_call_record *record, const sec_case_result *result) {
    add_allowed_errors(context, record, SEC_DIN, result->din);
    add_allowed_errors(context, record, SEC_OUT, result->out);
}

static int take_turn(compared_step *step, sec_side side) {
    sec_trainer_state *state = step->state[side];
    sec_audit *audit = &step->comparison->audit[side];
    step->side = side;

    const sec_call_hook hook = {.visit = visit_call, .context = step};
    sec_audit_clear(audit);
    SEC_TRY(sec_trainer_whole_step(step->comparison->trainer[side], &hook));

    const sec_audit_listener listener = {.judged = note_judged_call, .context = step};
    return sec_audit_judge(audit, state->counts.step, &state->fault.incident, &listener);
}

static bool is_argument(const sec_call_tensor *tensor) {
    return tensor->role == SEC_IN || tensor->role == SEC_DOUT;
}

/* Returns the parameter group whose reduced gradient a tensor of B's is, or SEC_NO_GROUP. The first node to read a
 * reduced gradient is the one that measures its norm. */
static int reduced_gradient_group(const compared_step *step, const sec_call_tensor *tensor) {
    if (!is_argument(tensor)) return SEC_NO_GROUP;

    const sec_replica *replica = &step->state[SEC_SIDE_B]->replica[tensor->graph->tracking.replica];
    for (int g = 0; g < replica->model->groups; g++)
        if (tensor->node == replica->optimizer[g].measure) return g;
    return SEC_NO_GROUP;
}

/* Returns how far a tensor may be off because it comes from a sum over replicas; 0 if it does not. */
static double summation_bound(const compared_step *step, const sec_call_tensor *tensor) {
    const int group = reduced_gradient_group(step, tensor);
    if (group != SEC_NO_GROUP) return step->gradient_sum_bound[group];

    const sec_node *next = tensor->node->next;
    const bool is_below_batch_norm = next && sec_op_traits_of(next->kernel->op).mixes_rows;
    return is_below_batch_norm && is_argument(tensor) ? step->norm_sum_bound[tensor->graph->tracking.stage] : 0;
}

/* Returns the largest distance between the sides that rounding explains, for a pair in which they differ. */
static double bound_of(const compared_step *step, const sec_tensor_pair *pair) {
    const bool is_a_f32 = step->state[SEC_SIDE_A]->model.dtype == SECANT_F32;
    const sec_dtype_info *coarser = sec_dtype(is_a_f32 ? SECANT_F32 : step->state[SEC_SIDE_B]->model.dtype);

    const double rounding = ROUNDINGS_BETWEEN_OPS * coarser->eps * sqrt(pair->squares);
    const double underflow = coarser->tiny * sqrt((double)pair->count);
    return pair->allowed_error + rounding + underflow + summation_bound(step, &pair->worst.tensor);
}

/* Points an incident at the parameter that has a position in its group's array, and at the element, unless that is
 * padding. */
static void name_parameter(const sec_param_group *group, int64_t position, sec_incident *incident) {
    const sec_param *param = &group->param[group->params - 1];
    while (param->offset > position) param--;

    SEC_PRINT(incident->tensor, "%s", param->name);
    SEC_APPEND(incident->finding.what, ", most in %s", param->name);

    const int64_t position_in_param = position - param->offset;
    if (position_in_param < secant_count(&param->tensor))
        sec_finding_at(&incident->finding, &param->tensor, position_in_param);
}

/* Returns why a tensor can differ between the sides although every call has passed its audit. */
static const char *cause_of_divergence(const sec_call_tensor *tensor, bool is_reduced_gradient) {
    if (is_reduced_gradient) return "each replica's part is right, so the sum over them is wrong";
    if (is_argument(tensor)) return "it was right where it was made, so it went wrong on its way to this op";
    return "each side keeps to the reference, so they were given different indices or attributes";
}

static void describe_divergence(const sec_tensor_pair *pair, bool is_reduced_gradient, double bound,
                                sec_finding *finding) {
    const sec_call_tensor *tensor = &pair->worst.tensor;
    const int position = sec_node_tensor_position(tensor->node, tensor->role, tensor->index);
    const bool is_gradient = tensor->role == SEC_DIN || tensor->role == SEC_DOUT;

    char name[SEC_FINDING_TEXT_SIZE] = "the reduced gradient";
    if (!is_reduced_gradient)
        SEC_PRINT(name, "%s%s", is_gradient ? "the gradient of " : "",
                  sec_node_spec(tensor->node, tensor->role, tensor->index)->name);

    sec_found(finding, SEC_UNKNOWN, position, is_gradient,
              "%s diverges from A's by %.2g of its size, and rounding explains %.2g", name,
              sqrt(pair->squared_error / pair->squares), bound / sqrt(pair->squares));
    SEC_PRINT(finding->why, "%s", cause_of_divergence(tensor, is_reduced_gradient));
    sec_finding_at(finding, &tensor->node->launch.in[position], pair->worst.own_position);
    sec_finding_values(finding, pair->worst.value, pair->values[pair->worst.position], bound);
}

/* Gives B's trainer the incident of a pair that is beyond its bound. */
static void report_divergence(const compared_step *step, const sec_tensor_pair *pair) {
    sec_trainer_state *state = step->state[SEC_SIDE_B];
    const sec_call_tensor *tensor = &pair->worst.tensor;
    const int group = reduced_gradient_group(step, tensor);

    sec_finding finding;
    describe_divergence(pair, group != SEC_NO_GROUP, bound_of(step, pair), &finding);

    sec_incident *incident = &state->fault.incident;
    const sec_call_record record = {.graph = tensor->graph, .node = tensor->node};
    sec_incident_init(incident, &record, &finding, state->counts.step);

    if (group == SEC_NO_GROUP) {
        if (is_argument(tensor)) incident->op = "transfer";
        return;
    }

    /* The gradient of a sparse embedding is not laid out as its parameter is. */
    incident->op = "all-reduce";
    if (!sec_optimizer_is_sparse(&state->replica[0].optimizer[group]))
        name_parameter(&state->model.group[group], pair->worst.position, incident);
}

/* Returns SEC_FOUND, with an incident for the earliest, if any pair is beyond its bound. */
static int judge_pairs(const compared_step *step) {
    sec_step_comparison *comparison = step->comparison;
    const sec_tensor_pair *earliest = NULL;

    for (int64_t k = 0; k < comparison->pairs.count; k++) {
        const sec_tensor_pair *pair = &comparison->pairs.pair[k];
        if (!pair->worst.tensor.node) continue;

        const double distance = sqrt(pair->squared_error);
        const double bound = bound_of(step, pair);
        if (reduced_gradient_group(step, &pair->worst.tensor) != SEC_NO_GROUP && pair->squares > 0) {
            comparison->bound_fraction = fmax(comparison->bound_fraction, distance / bound);
            comparison->resolution = fmin(comparison->resolution, bound / sqrt(pair->squares));
        }

        if (distance <= bound) continue;
        if (!earliest || pair->moment < earliest->moment) earliest = pair;
    }

    if (!earliest) return 0;
    report_divergence(step, earliest);
    return SEC_FOUND;
}

void sec_step_comparison_open(sec_step_comparison *comparison, sec_trainer *a, sec_trainer *b) {
    *comparison = (sec_step_comparison){.trainer = {[SEC_SIDE_A] = a, [SEC_SIDE_B] = b}, .resolution = INFINITY};
}

void sec_step_comparison_close(sec_step_comparison *comparison) {
    sec_paired_tensors_clear(&comparison->pairs);
    sec_audit_close(&comparison->audit[SEC_SIDE_A]);
    sec_audit_close(&comparison->audit[SEC_SIDE_B]);
}

int sec_compare_step(sec_step_comparison *comparison, sec_side *faulty_side) {
    sec_trainer_state *a = sec_trainer_state_of(comparison->trainer[SEC_SIDE_A]);
    sec_trainer_state *b = sec_trainer_state_of(comparison->trainer[SEC_SIDE_B]);
    compared_step step = {.comparison = comparison, .state = {[SEC_SIDE_A] = a, [SEC_SIDE_B] = b}};
    sec_paired_tensors_clear(&comparison->pairs);

    *faulty_side = SEC_SIDE_A;
    SEC_TRY(take_turn(&step, SEC_SIDE_A));
    *faulty_side = SEC_SIDE_B;
    SEC_TRY(take_turn(&step, SEC_SIDE_B));

    /* A curriculum chooses its data by the loss, so both sides must have the very same. */
    const int64_t latest = a->counts.step - 1;
    b->counts.losses[latest] = a->counts.losses[latest];

    return judge_pairs(&step);
}
