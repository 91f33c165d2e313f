/* Copying a node's call to the host, and judging it there. */
#include "train/instrument/call_record.h"

#include "ops/op.h"
#include "train/graph/transfer.h"
#include "verify/run_case.h"

static bool belongs_to_input(sec_operand_role role) {
    return role == SEC_IN || role == SEC_DIN;
}

static bool is_gradient(sec_operand_role role) {
    return role == SEC_DOUT || role == SEC_DIN;
}

int sec_node_tensor_count(const sec_node *node, sec_operand_role role) {
    return belongs_to_input(role) ? node->launch.call.inputs : node->launch.call.outputs;
}

int sec_node_tensor_position(const sec_node *node, sec_operand_role role, int index) {
    return belongs_to_input(role) ? index : node->launch.call.inputs + index;
}

const secant_tensor *sec_node_tensor(const sec_node *node, sec_operand_role role, int index) {
    switch (role) {
    case SEC_IN: return &node->launch.in[index];
    case SEC_OUT: return &node->launch.out[index];
    case SEC_DOUT: return &node->launch.dout[index];
    default: return &node->launch.din[index];
    }
}

const sec_signature *sec_node_signature(const sec_node *node) {
    static sec_signature signature;
    static const secant_kernel *parsed_op;

    const secant_kernel *op = sec_op_named(node->kernel->op, SECANT_F64);
    if (op != parsed_op) {
        (void)sec_kernel_signature(op, &signature); /* a built-in op's is valid */
        parsed_op = op;
    }
    return &signature;
}

const sec_spec *sec_node_spec(const sec_node *node, sec_operand_role role, int index) {
    return &sec_node_signature(node)->tensor[sec_node_tensor_position(node, role, index)];
}

static int table_dim(const sec_node *node) {
    return sec_find_dim(sec_node_signature(node), "v");
}

bool sec_is_sparse_table(const sec_node *node, sec_operand_role role, int index) {
    return sec_moves_table_rows(node) && sec_spec_axis(sec_node_spec(node, role, index), table_dim(node)) == 0;
}

double *sec_call_record_values(const sec_call_record *record, sec_operand_role role, int index) {
    return sec_array(&record->arrays, &(sec_operand){.role = role, .index = index});
}

static int fetch_tensor(sec_call_record *record, sec_operand_role role, int index, sec_pool *pool) {
    const sec_node *node = record->node;
    secant_tensor tensor = *sec_node_tensor(node, role, index);
    if (!tensor.data) return 0;
    if (is_gradient(role) && !sec_spec_has_gradient(sec_node_spec(node, role, index))) return 0;

    const bool has_saved_copy = role == SEC_IN && index < SEC_MAX_SAVED_INPUTS && node->saved_input[index];
    if (has_saved_copy) tensor.data = node->saved_input[index];

    const bool is_cut = record->rows.row && sec_is_sparse_table(node, role, index);
    double *values = sec_call_record_values(record, role, index);
    if (!values) {
        const int64_t count = is_cut ? record->rows.count * tensor.shape[1] : secant_count(&tensor);
        values = SEC_NEW(pool, double, count);
        if (!values) return SEC_FAILED;
        sec_set_array(&record->arrays, &(sec_operand){.role = role, .index = index}, values);
    }

    if (is_cut)
        return sec_table_rows_fetch(record->graph, &tensor, &record->rows, values, &record->hash_of_other_rows[role]);
    return sec_graph_get_tensor(record->graph, &tensor, values);
}

/* The indices come first, since they say which rows of the table are wanted. */
static int fetch_inputs_with_cut_table(sec_call_record *record, sec_pool *pool) {
    const sec_node *node = record->node;
    const int indices = sec_is_sparse_table(node, SEC_IN, 0) ? 1 : 0;
    const int64_t count = secant_count(sec_node_tensor(node, SEC_IN, indices));
    SEC_TRY(fetch_tensor(record, SEC_IN, indices, pool));
    SEC_TRY(sec_table_rows_renumber(sec_call_record_values(record, SEC_IN, indices), count, pool, &record->rows));

    for (int index = 0; index < sec_node_tensor_count(node, SEC_IN); index++)
        if (index != indices) SEC_TRY(fetch_tensor(record, SEC_IN, index, pool));
    return 0;
}

int sec_call_record_fetch(sec_call_record *record, sec_operand_role role, sec_pool *pool) {
    const sec_launch *launch = &record->node->launch;
    for (int a = 0; a < launch->call.attributes; a++) record->attribute[a] = launch->attribute[a].value;
    if (role == SEC_IN && record->may_cut_table && sec_moves_table_rows(record->node))
        return fetch_inputs_with_cut_table(record, pool);

    const int count = sec_node_tensor_count(record->node, role);
    for (int index = 0; index < count; index++) SEC_TRY(fetch_tensor(record, role, index, pool));
    return 0;
}

/* Returns the descriptor to judge a call by. A plug-in is held to the reference of its op, whatever reference it
 * brings, and to no more digits than the graph stores. */
static secant_kernel kernel_to_judge(const sec_call_record *record) {
    secant_kernel kernel = *record->node->kernel;
    kernel.reference = NULL;
    if (kernel.dtype == SECANT_F64) kernel.dtype = record->graph->dtype;
    return kernel;
}

/* Points a finding in the cut table at the row of the whole, or finds that a row outside the cut has changed. */
static void judge_whole_table(const sec_call_record *record, sec_case_result *result) {
    const sec_node *node = record->node;
    if (!sec_is_sparse_table(node, SEC_OUT, 0)) return;

    sec_finding *finding = &result->finding;
    const int table = sec_node_tensor_position(node, SEC_OUT, 0);
    if (result->verdict == SEC_FINDING && finding->tensor == table && finding->rank > 0)
        finding->index[0] = (int64_t)record->rows.row[finding->index[0]];

    const bool keeps_others = record->hash_of_other_rows[SEC_IN] == record->hash_of_other_rows[SEC_OUT];
    if (keeps_others || result->verdict >= SEC_FINDING) return;

    sec_found(finding, SEC_UNKNOWN, table, false, "the table has changed in rows that no index names");
    result->verdict = SEC_FINDING;
}

int sec_call_record_judge(const sec_call_record *record, sec_save_function save, void *save_context,
                          sec_case_result *result) {
    static sec_subject subject; /* too large for the stack */
    const secant_kernel kernel = kernel_to_judge(record);
    SEC_TRY(sec_subject_open(&subject, &kernel, NULL));
    subject.save = save;
    subject.save_context = save_context;
    memcpy((void *)subject.given.in, (const void *)record->arrays.in, sizeof subject.given.in);
    memcpy((void *)subject.given.dout, (const void *)record->arrays.dout, sizeof subject.given.dout);

    sec_case recorded_case = {
        .seed = (uint64_t)record->call_number[SEC_FORWARD_PASS],
        .explains = true,
        .saves = save != NULL,
    };
    memcpy(recorded_case.dim, record->node->dim, sizeof recorded_case.dim);
    memcpy(recorded_case.attribute, record->attribute, sizeof recorded_case.attribute);
    if (record->rows.row) recorded_case.dim[table_dim(record->node)] = record->rows.count;

    sec_judge_case(&subject, &recorded_case, &record->arrays, result);
    if (record->rows.row) judge_whole_table(record, result);
    sec_subject_close(&subject);
    return result->verdict == SEC_ERROR ? SEC_FAIL("%s", result->finding.what) : 0;
}
