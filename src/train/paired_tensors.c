/* Matches the tensors of two trainers' calls, by keys that depend neither on sharding nor on fusion. */
#include "train/paired_tensors.h"

#include "core/compare.h"
#include "ops/op.h"
#include "train/graph/transfer.h"

#include <math.h>
#include <stdlib.h>

/* A recurrent op takes x, and then for each layer h0, c0, weight_ih, weight_hh and bias. It gives y, and then for each
 * layer hn and cn. */
enum { INPUTS_PER_LAYER = 5, OUTPUTS_PER_LAYER = 2 };

/* A sequence is [time, batch, width]. Other tensors with batch rows are [time * batch, ...]. */
enum { SEQUENCE_RANK = 3 };

static bool is_gradient(sec_operand_role role) {
    return role == SEC_DIN || role == SEC_DOUT;
}

static bool is_result(sec_operand_role role) {
    return role == SEC_OUT || role == SEC_DIN;
}

static bool is_recurrent(const sec_node *node) {
    return sec_op_traits_of(node->kernel->op).is_recurrent;
}

/* Returns the key of a recurrent op's tensor. That of a fused kernel is the key that it would have without fusion, when
 * each layer is node 0 of its own stage's graph. */
static sec_pair_key recurrent_key(const sec_call_tensor *tensor) {
    const bool is_input = tensor->role == SEC_IN || tensor->role == SEC_DIN;
    sec_pair_key key = {
        .graph = tensor->graph->tracking.id,
        .first_step = tensor->node->first_step,
        .role = tensor->role,
    };

    if (tensor->index > 0) {
        const int per_layer = is_input ? INPUTS_PER_LAYER : OUTPUTS_PER_LAYER;
        key.graph += (tensor->index - 1) / per_layer;
        key.index = 1 + (tensor->index - 1) % per_layer;
    } else if (!is_input) {
        /* x belongs to the lowest layer, and y to the top one. */
        const int layers = (sec_node_tensor_count(tensor->node, SEC_OUT) - 1) / OUTPUTS_PER_LAYER;
        key.graph += layers - 1;
    }
    return key;
}

static sec_pair_key key_of(const sec_call_tensor *tensor) {
    if (is_recurrent(tensor->node)) return recurrent_key(tensor);

    /* Fusion moves recurrent nodes from one graph to another, so the rest are numbered without them, from 1. */
    sec_pair_key key = {.graph = tensor->graph->tracking.id, .role = tensor->role, .index = tensor->index};
    for (const sec_node *node = tensor->node; node; node = node->previous)
        if (!is_recurrent(node)) key.node++;
    return key;
}

static sec_tensor_pair *find_key(const sec_paired_tensors *pairs, sec_pair_key wanted) {
    for (int64_t k = pairs->count - 1; k >= 0; k--) {
        const sec_pair_key *key = &pairs->pair[k].key;
        const bool is_same_node =
            key->graph == wanted.graph && key->node == wanted.node && key->first_step == wanted.first_step;
        if (is_same_node && key->role == wanted.role && key->index == wanted.index) return &pairs->pair[k];
    }
    return NULL;
}

sec_tensor_pair *sec_paired_tensors_find(const sec_paired_tensors *pairs, const sec_call_tensor *tensor) {
    return find_key(pairs, key_of(tensor));
}

/* Returns whether a tensor has an axis of batch rows, which the signatures of training's ops call n or b. */
static bool has_batch_rows(const sec_signature *signature, const sec_spec *spec) {
    const int batch_dim = SEC_MAX(sec_find_dim(signature, "n"), sec_find_dim(signature, "b"));
    return sec_spec_axis(spec, batch_dim) >= 0;
}

sec_distribution sec_distribution_of(const sec_call_tensor *tensor) {
    const sec_spec *spec = sec_node_spec(tensor->node, tensor->role, tensor->index);
    const bool gradient = is_gradient(tensor->role);
    if (sec_spec_has_integer_dtype(spec) || (gradient && !sec_spec_has_gradient(spec))) return SEC_NOT_PAIRED;

    /* Its rows are paired as they are looked up and put back. */
    if (sec_is_sparse_table(tensor->node, tensor->role, tensor->index)) return SEC_NOT_PAIRED;
    if (tensor->graph->tracking.is_update) return SEC_REPLICATED;

    /* This is a parameter, or its gradient. */
    if (!has_batch_rows(sec_node_signature(tensor->node), spec)) return gradient ? SEC_PARTIAL_SUM : SEC_NOT_PAIRED;

    /* A batch norm is given the rows of all replicas, but backward gets only its own replica's upstream gradients. */
    if (sec_op_traits_of(tensor->node->kernel->op).mixes_rows) return gradient ? SEC_PARTIAL_SUM : SEC_REPLICATED;

    return tensor->graph->tracking.shard.count > 0 ? SEC_SHARDED : SEC_NOT_PAIRED;
}

/* One replica's part of a paired tensor, copied to the host. */
typedef struct {
    sec_call_tensor tensor;
    const secant_tensor *on_device;
    sec_distribution distribution;
    int64_t count;
    double *values;
} tensor_part;

/* Returns where an element of a part lies in the tensor that the two sides have in common. */
static int64_t common_position(const tensor_part *part, int64_t own_position) {
    if (part->distribution == SEC_REPLICATED) return own_position;

    const sec_shard shard = part->tensor.graph->tracking.shard;
    const int64_t first_axis = part->on_device->shape[0];
    const int64_t time_steps = part->on_device->rank == SEQUENCE_RANK ? first_axis : first_axis / shard.count;
    const int64_t per_time_step = part->count / time_steps;
    const int64_t per_batch_row = per_time_step / shard.count;

    const int64_t time_step = own_position / per_time_step;
    return (time_step * shard.total + shard.first) * per_batch_row + own_position % per_time_step;
}

/* Appends the pair that a part of A's belongs to, with all values zero. */
static int add_pair(sec_paired_tensors *pairs, const tensor_part *part, sec_tensor_pair **pair) {
    const sec_shard shard = part->tensor.graph->tracking.shard;
    const int64_t count = part->distribution == SEC_REPLICATED ? part->count : part->count / shard.count * shard.total;

    double *values = SEC_NEW(&pairs->pool, double, count);
    if (!values) return SEC_FAILED;
    SEC_TRY(sec_grow(&pairs->pair, pairs->count, sizeof *pairs->pair));

    *pair = &pairs->pair[pairs->count];
    pairs->count++;
    **pair = (sec_tensor_pair){.key = key_of(&part->tensor), .count = count, .values = values};
    return 0;
}

static int record_part(sec_paired_tensors *pairs, tensor_part *part) {
    sec_tensor_pair *pair = sec_paired_tensors_find(pairs, &part->tensor);
    if (pair && part->distribution == SEC_REPLICATED) return 0;
    if (!pair) SEC_TRY(add_pair(pairs, part, &pair));

    for (int64_t i = 0; i < part->count; i++) {
        const double value = part->values[i];
        pair->values[common_position(part, i)] = value;
        if (isfinite(value)) pair->squares += value * value;
    }
    return 0;
}

static int impose_on_part(sec_paired_tensors *pairs, tensor_part *part) {
    sec_tensor_pair *pair = sec_paired_tensors_find(pairs, &part->tensor);
    if (!pair) return 0;

    double squared_error = 0;
    for (int64_t i = 0; i < part->count; i++) {
        const int64_t position = common_position(part, i);
        const double error = sec_error(part->values[i], pair->values[position]);
        squared_error += error * error;

        if (error > pair->worst.error)
            pair->worst = (sec_worst_element){
                .tensor = part->tensor,
                .own_position = i,
                .position = position,
                .value = part->values[i],
                .error = error,
            };
        part->values[i] = pair->values[position];
    }

    /* Shards add up to the whole tensor. Of whole copies, the worst counts. */
    if (part->distribution == SEC_REPLICATED)
        pair->squared_error = fmax(pair->squared_error, squared_error);
    else
        pair->squared_error += squared_error;

    /* Each call has two moments: that of its arguments, and then that of its results. */
    sec_graph *graph = part->tensor.graph;
    if (pair->moment == 0) pair->moment = 2 * graph->hooks->calls + (is_result(part->tensor.role) ? 1 : 0);

    return sec_graph_put(graph, part->on_device->data, part->values, part->count);
}

typedef int (*part_handler)(sec_paired_tensors *pairs, tensor_part *part);

/* Copies a tensor to the host, if it can be paired, and hands it to `handle`. */
static int handle_tensor(sec_paired_tensors *pairs, const sec_call_tensor *tensor, part_handler handle) {
    tensor_part part = {
        .tensor = *tensor,
        .on_device = sec_node_tensor(tensor->node, tensor->role, tensor->index),
        .distribution = sec_distribution_of(tensor),
    };
    const bool can_be_paired = part.distribution == SEC_SHARDED || part.distribution == SEC_REPLICATED;
    if (!part.on_device->data || !can_be_paired) return 0;

    part.count = secant_count(part.on_device);
    part.values = malloc((size_t)part.count * sizeof *part.values);
    if (!part.values) return SEC_FAIL("out of memory");

    int status = sec_graph_get_tensor(tensor->graph, part.on_device, part.values);
    if (!status) status = handle(pairs, &part);
    free(part.values);
    return status;
}

static int handle_role(sec_paired_tensors *pairs, sec_graph *graph, sec_node *node, sec_operand_role role,
                       part_handler handle) {
    for (int index = 0; index < sec_node_tensor_count(node, role); index++) {
        const sec_call_tensor tensor = {.graph = graph, .node = node, .role = role, .index = index};
        SEC_TRY(handle_tensor(pairs, &tensor, handle));
    }
    return 0;
}

int sec_paired_tensors_record(sec_paired_tensors *pairs, sec_graph *graph, sec_node *node, sec_operand_role role) {
    return handle_role(pairs, graph, node, role, record_part);
}

int sec_paired_tensors_impose(sec_paired_tensors *pairs, sec_graph *graph, sec_node *node, sec_operand_role role) {
    return handle_role(pairs, graph, node, role, impose_on_part);
}

void sec_paired_tensors_clear(sec_paired_tensors *pairs) {
    free(pairs->pair);
    sec_pool_free(&pairs->pool);
    *pairs = (sec_paired_tensors){0};
}
