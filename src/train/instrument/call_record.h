/* A call record is one node's forward and backward call in training, copied to the host, where it can be judged,
 * described and saved. A tensor of a call is named by its role (in, out, dout or din) and its index in that role. */
#ifndef SEC_TRAIN_INSTRUMENT_CALL_RECORD_H
#define SEC_TRAIN_INSTRUMENT_CALL_RECORD_H

#include "train/instrument/table_rows.h"
#include "verify/case/case_result.h"
#include "verify/case/subject.h"
#include "verify/exec/operand.h"

/* Returns the role of the tensors that a pass is given. */
static inline sec_operand_role sec_pass_arguments(sec_pass pass) {
    return pass == SEC_BACKWARD_PASS ? SEC_DOUT : SEC_IN;
}

/* Returns the role of the tensors that a pass computes. */
static inline sec_operand_role sec_pass_results(sec_pass pass) {
    return pass == SEC_BACKWARD_PASS ? SEC_DIN : SEC_OUT;
}

/* Returns how many tensors a node has in a role: its inputs for `in` and `din`, and otherwise its outputs. */
int sec_node_tensor_count(const sec_node *node, sec_operand_role role);

/* Returns a tensor of a node, on the device. Its data is NULL if the node has no such array. */
const secant_tensor *sec_node_tensor(const sec_node *node, sec_operand_role role, int index);

/* Returns a tensor's position in the signature, which counts the inputs and then the outputs, as a finding does. */
int sec_node_tensor_position(const sec_node *node, sec_operand_role role, int index);

/* Returns the signature of the node's built-in op. It is valid until this is called for a node of another op. */
const sec_signature *sec_node_signature(const sec_node *node);

/* Returns what that signature says of a tensor. It is valid for as long. */
const sec_spec *sec_node_spec(const sec_node *node, sec_operand_role role, int index);

/* It starts as {.graph = ..., .node = ...}. */
typedef struct {
    sec_graph *graph;
    sec_node *node;
    int64_t call_number[SEC_PASS_KINDS]; /* as in the node; 0 for a pass that was not recorded */
    double attribute[SEC_MAX_ATTRIBUTES];
    sec_arrays arrays; /* NULL for each tensor that has not been copied */

    /* If this is set, a sparse embedding's table is copied only in the rows that the call uses. */
    bool may_cut_table;
    sec_table_rows rows;
    uint64_t hash_of_other_rows[SEC_DIN + 1]; /* by role */
} sec_call_record;

/* Returns whether a tensor is the whole table of a sparse embedding. */
bool sec_is_sparse_table(const sec_node *node, sec_operand_role role, int index);

/* Returns the record's copy of a tensor, or NULL. */
double *sec_call_record_values(const sec_call_record *record, sec_operand_role role, int index);

/* Copies the node's attributes, and its tensors of one role, from the device. New arrays come from the pool. Where the
 * node has saved its inputs from an update in place, those copies are taken. */
int sec_call_record_fetch(sec_call_record *record, sec_operand_role role, sec_pool *pool);

/* Judges the recorded results against the op's reference. `save` may be NULL, and is otherwise called whatever the
 * verdict. Fails only if the call could not be judged. */
int sec_call_record_judge(const sec_call_record *record, sec_save_function save, void *save_context,
                          sec_case_result *result);

#endif
