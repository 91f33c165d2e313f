#include "train/compare_step.h"

#include "core/compare.h"
#include "core/text.h"
#include "ops/op.h"

#include <stdlib.h>

/* Names a tensor alike on both sides, however they shard the batch or fuse the layers. */
typedef struct {
    int graph, node, tensor;
    bool is_result;
} key;

typedef struct sec_meeting {
    key key;
    int64_t count;
    double *values;    /* A's, for all lanes */
    double size, gap;  /* the sums of squares of those, and of B's distance from them */
    double allowed;    /* the sum of the measured bounds of the calls that made it */
    double worst, got; /* the largest distance, B's value there, and what follows, its place */
    int64_t at, own_at, order;
    sec_graph *graph;
    sec_node *node;
    int tensor;
} meeting;

typedef enum { NOT_PAIRED, BY_LANES, WHOLE, PARTIAL } sharing;

/* A fused kernel's tensors get the keys of the layers that it stands for. */
static key key_of(const sec_graph *graph, const sec_node *node, int k, bool is_result) {
    const int inputs = node->launch.call.inputs, layers = node->launch.call.outputs / 2, output = k - inputs;
    key found = {graph->tracking.id, 0, k < inputs ? k : SEC_MAX_TENSORS + output, is_result};
    if (strncmp(node->kernel->op, "lstm", 4) == 0) {
        found.graph += k < inputs ? SEC_MIN(SEC_MAX(k - 1, 0) / 5, layers - 1) : output ? (output - 1) / 2 : layers - 1;
        found.tensor = k < inputs ? (k ? 1 + (k - 1) % 5 : 0) : SEC_MAX_TENSORS + (output ? 1 + (output - 1) % 2 : 0);
        return found;
    }
    for (; node; node = node->previous) found.node += strncmp(node->kernel->op, "lstm", 4) != 0;
    return found;
}

/* A parameter's gradient, and that of a batch norm's input, is only a replica's part of a sum. */
static sharing sharing_of(const sec_graph *graph, const sec_node *node, int k, bool backward) {
    const sec_signature *signature = sec_node_signature(node);
    const sec_spec *spec = &signature->tensor[k];
    const int lanes = SEC_MAX(sec_find_dim(signature, "n"), sec_find_dim(signature, "b"));
    const bool has_lanes = sec_spec_axis(spec, lanes) >= 0;
    if (spec->dtype == SECANT_I32 || (backward && !sec_spec_has_gradient(spec))) return NOT_PAIRED;
    if (graph->tracking.is_update) return WHOLE;
    if (strcmp(node->kernel->op, "batch_norm") == 0 && has_lanes) return backward ? PARTIAL : WHOLE;
    return has_lanes ? (graph->tracking.shard.count ? BY_LANES : NOT_PAIRED) : backward ? PARTIAL : NOT_PAIRED;
}

static meeting *find(const sec_pairing *p, key wanted) {
    for (int64_t k = p->meetings - 1; k >= 0; k--) {
        const key *own = &p->meeting[k].key;
        if (own->graph == wanted.graph && own->node == wanted.node && own->tensor == wanted.tensor &&
            own->is_result == wanted.is_result)
            return &p->meeting[k];
    }
    return NULL;
}

/* The place among all lanes of element i of a shard's tensor, which is [steps, lanes, width]. */
static int64_t place_of(const sec_graph *graph, const secant_tensor *tensor, sharing how, int64_t i) {
    if (how == WHOLE) return i;
    const sec_shard shard = graph->tracking.shard;
    const int64_t steps = tensor->rank == 3 ? tensor->shape[0] : tensor->shape[0] / shard.count,
                  row = secant_count(tensor) / steps;
    return (i / row * shard.total + shard.first) * (row / shard.count) + i % row;
}

static int leave(sec_pairing *p, key name, const sec_graph *graph, const secant_tensor *tensor, sharing how,
                 const double *values) {
    meeting *m = find(p, name);
    const int64_t count = secant_count(tensor);
    if (m && how == WHOLE) return 0;
    if (!m) {
        const int64_t all = how == WHOLE ? count : count / graph->tracking.shard.count * graph->tracking.shard.total;
        SEC_TRY(sec_grow(&p->meeting, p->meetings, sizeof *p->meeting));
        *(m = &p->meeting[p->meetings++]) = (meeting){name, all, SEC_NEW(&p->pool, double, all), .size = 0};
        if (!m->values) return SEC_FAILED;
    }
    for (int64_t i = 0; i < count; i++) {
        m->values[place_of(graph, tensor, how, i)] = values[i];
        m->size += isfinite(values[i]) ? values[i] * values[i] : 0;
    }
    return 0;
}

static int meet(meeting *m, sec_graph *graph, sec_node *node, int k, sharing how, double *values) {
    const secant_tensor *tensor = sec_call_tensor(node, k, m->key.is_result);
    double gap = 0;
    for (int64_t i = 0, count = secant_count(tensor); i < count; i++) {
        const int64_t at = place_of(graph, tensor, how, i);
        const double error = sec_error(values[i], m->values[at]);
        gap += error * error;
        if (error > m->worst)
            m->worst = error, m->got = values[i], m->at = at, m->own_at = i, m->graph = graph, m->node = node,
            m->tensor = k;
        values[i] = m->values[at];
    }
    m->gap = how == WHOLE ? fmax(m->gap, gap) : m->gap + gap;
    if (!m->order) m->order = 2 * graph->hooks->calls + m->key.is_result;
    return sec_graph_put(graph, tensor->data, values, secant_count(tensor));
}

static int exchange(struct sec_side *side, sec_graph *graph, sec_node *node, bool backward, bool is_result) {
    sec_pairing *p = side->pairing;
    for (int k = 0; k < sec_call_tensors(node); k++) {
        const secant_tensor *tensor = sec_call_tensor(node, k, is_result);
        const sharing how = sharing_of(graph, node, k, backward);
        if (sec_call_reads(node, k, backward) == is_result || !tensor->data || how == NOT_PAIRED || how == PARTIAL)
            continue;
        const key name = key_of(graph, node, k, is_result);
        meeting *m = side == p->side ? NULL : find(p, name);
        double *values = malloc((size_t)secant_count(tensor) * sizeof *values);
        int status = values ? sec_graph_get_tensor(graph, tensor, values) : SEC_FAIL("out of memory");
        if (!status)
            status = side == p->side ? leave(p, name, graph, tensor, how, values)
                     : m             ? meet(m, graph, node, k, how, values)
                                     : 0;
        free(values);
        SEC_TRY(status);
    }
    return 0;
}

/* The references need no judging, but a plug-in in their place does. */
static int visit(void *tap, sec_graph *graph, sec_node *node, sec_pass backward, sec_call_moment is_after) {
    const bool is_judged = node->kernel != sec_op_named(node->kernel->op, SECANT_F64);
    if (is_judged && is_after) SEC_TRY(sec_audit_record(&((struct sec_side *)tap)->audit, graph, node, backward, is_after));
    SEC_TRY(exchange((struct sec_side *)tap, graph, node, backward, is_after));
    return is_judged && !is_after ? sec_audit_record(&((struct sec_side *)tap)->audit, graph, node, backward, is_after) : 0;
}

static void hear(void *context, const sec_call_record *call, const sec_case_result *outcome) {
    const struct sec_side *side = context;
    const sec_pairing *p = side->pairing;
    for (int k = 0; k < sec_call_tensors(call->node); k++) {
        const sharing how = sharing_of(call->graph, call->node, k, k < call->node->launch.call.inputs);
        meeting *m = sec_call_values(call, k, true) ? find(p, key_of(call->graph, call->node, k, true)) : NULL;
        if (m) m->allowed += sec_call_sharpness(call->node, outcome, k)->allowed_norm;
        if (how != PARTIAL || !sec_call_values(call, k, true)) continue;
        const int b = sec_trainer_block_of(side->trainer, call->graph->tracking.replica, call->node->launch.din[k].data, true);
        if (b >= 0) p->slack[b] += sec_call_sharpness(call->node, outcome, k)->allowed_norm;
        if (k == 0) p->slack[side->trainer->model.groups + call->graph->tracking.stage] += sec_call_sharpness(call->node, outcome, k)->allowed_norm;
    }
}

/* The block whose reduced gradient a meeting is, or -1. */
static int reduced_block(const sec_pairing *p, const meeting *m) {
    const sec_trainer *t = p->side[SEC_B].trainer;
    for (int b = 0; !m->key.is_result && b < t->model.groups; b++)
        if (m->node == t->replica[m->graph->tracking.replica].optimizer[b].measure) return b;
    return -1;
}

/* Between two ops a tensor is only copied, summed over replicas, or rounded to the other side's dtype. */
static double bound_of(const sec_pairing *p, const meeting *m) {
    const sec_trainer *a = p->side[SEC_A].trainer, *b = p->side[SEC_B].trainer;
    const sec_dtype_info *coarse = sec_dtype(a->model.dtype == SECANT_F32 ? SECANT_F32 : b->model.dtype);
    const int block = reduced_block(p, m);
    const bool is_below_norm =
        !m->key.is_result && m->node->next && strcmp(m->node->next->kernel->op, "batch_norm") == 0;
    return m->allowed + 4 * coarse->eps * sqrt(m->size) + coarse->tiny * sqrt((double)m->count) +
           (block >= 0      ? p->slack[block]
            : is_below_norm ? p->slack[b->model.groups + m->graph->tracking.stage]
                            : 0);
}

static void name_parameter(const sec_param_group *block, int64_t at, sec_incident *incident) {
    const sec_param *param = block->param + block->params - 1;
    while (param->offset > at) param--;
    SEC_PRINT(incident->tensor, "%s", param->name);
    SEC_APPEND(incident->finding.what, ", most in %s", param->name);
    if (at - param->offset < secant_count(&param->tensor))
        sec_finding_at(&incident->finding, &param->tensor, at - param->offset);
}

static int accuse(const sec_pairing *p, const meeting *m) {
    sec_trainer *t = p->side[SEC_B].trainer;
    const int block = reduced_block(p, m);
    const bool is_gradient = (m->tensor < m->node->launch.call.inputs) == m->key.is_result;
    sec_finding finding;
    sec_found(&finding, SEC_UNKNOWN, m->tensor, is_gradient,
              "%s%s parts from A's by %.2g of its size, and rounding explains %.2g",
              block >= 0    ? "the reduced gradient"
              : is_gradient ? "the gradient of "
                            : "",
              block >= 0 ? "" : sec_node_signature(m->node)->tensor[m->tensor].name, sqrt(m->gap / m->size),
              bound_of(p, m) / sqrt(m->size));
    SEC_PRINT(finding.why, "%s",
              block >= 0 ? "each replica's part is right, so the sum over them is wrong"
              : m->key.is_result
                  ? "each side keeps to the reference, so they were given different indices or attributes"
                  : "it was right where it was made, so it went wrong on its way to this op");
    sec_finding_at(&finding, &m->node->launch.in[m->tensor], m->own_at);
    sec_finding_values(&finding, m->got, m->values[m->at], bound_of(p, m));
    sec_incident_init(&t->incident, &(sec_call_record){m->graph, m->node, .call_number = {0}}, &finding, t->step);
    if (!m->key.is_result) t->incident.op = block >= 0 ? "all-reduce" : "transfer";
    if (block >= 0 && !t->replica->optimizer[block].sparse_rows.count)
        name_parameter(&t->model.group[block], m->at, &t->incident);
    return SEC_FOUND;
}

static int judge_meetings(sec_pairing *p) {
    const meeting *first = NULL;
    for (const meeting *m = p->meeting; m < p->meeting + p->meetings; m++) {
        if (!m->node) continue;
        const double bound = bound_of(p, m);
        if (reduced_block(p, m) >= 0 && m->size > 0)
            p->share = fmax(p->share, sqrt(m->gap) / bound), p->resolution = fmin(p->resolution, bound / sqrt(m->size));
        if (!(sqrt(m->gap) <= bound) && (!first || m->order < first->order)) first = m;
    }
    return first ? accuse(p, first) : 0;
}

void sec_pairing_open(sec_pairing *p, sec_trainer *a, sec_trainer *b) {
    *p = (sec_pairing){.side = {{{0}, a, p}, {{0}, b, p}}, .resolution = INFINITY};
}

static void clear(sec_pairing *p) {
    free(p->meeting);
    p->meeting = NULL;
    p->meetings = 0;
    sec_pool_free(&p->pool);
}

void sec_pairing_close(sec_pairing *p) {
    clear(p);
    for (int s = SEC_A; s <= SEC_B; s++) sec_audit_close(&p->side[s].audit);
}

int sec_pairing_step(sec_pairing *p, int *side) {
    const sec_trainer *a = p->side[SEC_A].trainer;
    clear(p);
    if (!(p->slack = SEC_NEW(&p->pool, double, a->model.groups + a->model.layers))) return SEC_FAILED;
    for (*side = SEC_A; *side <= SEC_B; ++*side) {
        struct sec_side *s = &p->side[*side];
        sec_audit_clear(&s->audit);
        SEC_TRY(sec_trainer_tapped_step(s->trainer, &(sec_call_hook){visit, s}));
        SEC_TRY(sec_audit_judge(&s->audit, s->trainer->step, &s->trainer->incident, &(sec_audit_listener){hear, s}));
        s->trainer->history[a->step - 1] = a->history[a->step - 1];
    }
    *side = SEC_B;
    return judge_meetings(p);
}
