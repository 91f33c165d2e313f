#include "verify/exec/call_buffers.h"

#include "core/random.h"
#include "core/text.h"
#include "verify/exec/layout.h"

#include <stdlib.h>

static const sec_spec *spec_of(const sec_call_buffers *buffers, const sec_call_buffer *buffer) {
    return &buffers->subject->signature.tensor[buffer->tensor];
}

/* Takes the next `count` buffers for a role, and returns the first. */
static sec_call_buffer *assign_role(sec_call_buffers *buffers, sec_buffer_role role, int first_tensor, int count) {
    sec_call_buffer *first = &buffers->all[buffers->count];
    for (int k = 0; k < count; k++) first[k] = (sec_call_buffer){.role = role, .tensor = first_tensor + k};
    buffers->count += count;
    return first;
}

static int assign_roles(sec_call_buffers *buffers) {
    const int inputs = buffers->subject->signature.inputs;
    const int outputs = buffers->subject->signature.outputs;
    const int count = 3 * inputs + 2 * outputs + 1;
    buffers->all = calloc((size_t)count, sizeof *buffers->all);
    if (!buffers->all) return SEC_FAIL("out of memory");

    buffers->in = assign_role(buffers, SEC_IN_BUFFER, 0, inputs);
    buffers->out = assign_role(buffers, SEC_OUT_BUFFER, inputs, outputs);
    buffers->din = assign_role(buffers, SEC_DIN_BUFFER, 0, inputs);
    buffers->dout = assign_role(buffers, SEC_DOUT_BUFFER, inputs, outputs);
    buffers->rows = assign_role(buffers, SEC_ROWS_BUFFER, 0, inputs);
    buffers->workspace = assign_role(buffers, SEC_WORKSPACE_BUFFER, SEC_NO_TENSOR, 1);
    return 0;
}

/* Returns whether a layout gives a buffer a stride of zero. Elements that share one place cannot each be written. */
static bool may_overlap(const sec_call_buffers *buffers, const sec_call_buffer *buffer, sec_layout layout) {
    if (buffers->forgives_writes) return false;
    if (layout == SEC_BROADCAST) return buffer->role == SEC_DOUT_BUFFER;
    if (layout != SEC_EXPANDED || buffer->role != SEC_IN_BUFFER) return false;

    const sec_spec *spec = spec_of(buffers, buffer);
    return !spec->is_mutated && spec->in_place_with < 0 && spec->scale == 0;
}

static int open_in_layout(const sec_call_buffers *buffers, sec_call_buffer *buffer, secant_tensor *tensor,
                          const sec_case *test_case) {
    uint64_t key = test_case->seed;
    for (int d = 0; d < buffers->subject->signature.dims; d++) key = sec_hash(key, (uint64_t)test_case->dim[d]);
    const uint64_t draw = sec_hash(key, (uint64_t)(buffer - buffers->all));

    sec_layout_set_strides(tensor, test_case->layout, draw, may_overlap(buffers, buffer, test_case->layout));
    return sec_buffer_open(&buffer->memory, tensor, sec_layout_misalignment(test_case->layout, draw), buffers->guard);
}

static int open_values(sec_call_buffers *buffers, const sec_case *test_case) {
    const sec_signature *signature = &buffers->subject->signature;
    sec_launch *launch = buffers->launch;
    for (int i = 0; i < signature->inputs; i++)
        SEC_TRY(open_in_layout(buffers, &buffers->in[i], &launch->in[i], test_case));

    for (int o = 0; o < signature->outputs; o++) {
        const int updated_input = spec_of(buffers, &buffers->out[o])->in_place_with;
        if (updated_input >= 0)
            launch->out[o] = launch->in[updated_input];
        else
            SEC_TRY(open_in_layout(buffers, &buffers->out[o], &launch->out[o], test_case));
    }
    return 0;
}

/* A kernel may declare a tensor of a built-in op constant. The op's own code knows nothing of that, so it gets memory
 * for every gradient, and an upstream gradient of zero for a constant output. */
static bool has_gradient(const sec_call_buffers *buffers, const sec_call_buffer *buffer) {
    const sec_subject *subject = buffers->subject;
    const secant_kernel *kernel = buffers->launch->kernel;
    const sec_spec *spec = spec_of(buffers, buffer);

    const bool is_built_in_op = kernel != &subject->kernel && kernel->op;
    if (!is_built_in_op) return sec_spec_has_gradient(spec);
    return !spec->reference_dtype && spec->content == SEC_NUMBERS && !spec->saved;
}

static int open_gradients(sec_call_buffers *buffers, const sec_case *test_case) {
    const sec_signature *signature = &buffers->subject->signature;
    sec_launch *launch = buffers->launch;
    for (int i = 0; i < signature->inputs; i++) {
        if (!has_gradient(buffers, &buffers->din[i])) continue;
        SEC_TRY(open_in_layout(buffers, &buffers->din[i], &launch->din[i], test_case));

        const bool is_sparse = launch->rows[i].rank > 0;
        if (is_sparse) SEC_TRY(sec_buffer_open(&buffers->rows[i].memory, &launch->rows[i], 0, buffers->guard));
    }

    for (int o = 0; o < signature->outputs; o++)
        if (has_gradient(buffers, &buffers->dout[o]))
            SEC_TRY(open_in_layout(buffers, &buffers->dout[o], &launch->dout[o], test_case));
    return 0;
}

static bool is_mutated(const sec_call_buffers *buffers, const sec_call_buffer *buffer) {
    const sec_spec *spec = spec_of(buffers, buffer);
    return buffers->forgives_writes || (buffer->role == SEC_DOUT_BUFFER ? spec->is_upstream_mutated : spec->is_mutated);
}

static int allocate_originals(sec_call_buffers *buffers) {
    for (int b = 0; b < buffers->count; b++) {
        sec_call_buffer *buffer = &buffers->all[b];
        const bool is_argument = buffer->role == SEC_IN_BUFFER || buffer->role == SEC_DOUT_BUFFER;
        if (!is_argument || !sec_call_buffer_is_used(buffer) || !is_mutated(buffers, buffer)) continue;

        buffer->memory.original = calloc(sec_buffer_size(&buffer->memory), 1);
        if (!buffer->memory.original) return SEC_FAIL("the shape is too large for memory");
    }
    return 0;
}

int sec_call_buffers_open(sec_call_buffers *buffers, const sec_case *test_case, bool has_backward) {
    SEC_TRY(assign_roles(buffers));
    SEC_TRY(open_values(buffers, test_case));
    if (has_backward) SEC_TRY(open_gradients(buffers, test_case));
    return allocate_originals(buffers);
}

sec_call_buffer *sec_call_buffer_named(const sec_call_buffers *buffers, sec_buffer_name name) {
    const int inputs = buffers->subject->signature.inputs;
    if (name.tensor < inputs) return name.is_gradient ? &buffers->din[name.tensor] : &buffers->in[name.tensor];
    return name.is_gradient ? &buffers->dout[name.tensor - inputs] : &buffers->out[name.tensor - inputs];
}

int sec_call_buffers_add_workspace(sec_call_buffers *buffers) {
    const uint64_t size = buffers->launch->call.workspace_size;
    if (size == 0) return 0;
    if ((double)size > sec_memory_limit())
        return SEC_FAIL("the workspace is too large for memory: %.3g GiB", (double)size / (1 << 30));

    const int64_t shape[] = {(int64_t)size};
    buffers->workspace_tensor = sec_tensor(NULL, SECANT_U8, 1, shape);
    return sec_buffer_open(&buffers->workspace->memory, &buffers->workspace_tensor, 0, buffers->guard);
}

void sec_call_buffers_close(sec_call_buffers *buffers) {
    for (int b = 0; b < buffers->count; b++) sec_buffer_close(&buffers->all[b].memory);
    free(buffers->all);
    *buffers = (sec_call_buffers){0};
}

void sec_call_buffers_bind(sec_call_buffers *buffers, sec_memory_side side) {
    for (int b = 0; b < buffers->count; b++) {
        const sec_call_buffer *buffer = &buffers->all[b];
        if (!sec_call_buffer_is_used(buffer)) continue;
        buffer->memory.tensor->data = side == SEC_DEVICE_MEMORY ? buffer->device_elements : buffer->memory.elements;
    }

    sec_launch *launch = buffers->launch;
    for (int o = 0; o < buffers->subject->signature.outputs; o++) {
        const int updated_input = spec_of(buffers, &buffers->out[o])->in_place_with;
        if (updated_input >= 0) launch->out[o].data = launch->in[updated_input].data;
    }
    launch->call.workspace = buffers->workspace_tensor.data;
}

bool sec_pass_may_write(const sec_call_buffers *buffers, const sec_call_buffer *buffer, sec_pass pass) {
    switch (buffer->role) {
    case SEC_IN_BUFFER:
        return is_mutated(buffers, buffer) ||
               (pass == SEC_FORWARD_PASS && spec_of(buffers, buffer)->in_place_with >= 0);
    case SEC_OUT_BUFFER:
        return pass == SEC_FORWARD_PASS || spec_of(buffers, buffer)->saved || is_mutated(buffers, buffer);
    case SEC_DIN_BUFFER:
    case SEC_ROWS_BUFFER: return pass == SEC_BACKWARD_PASS;
    case SEC_DOUT_BUFFER: return pass == SEC_BACKWARD_PASS && is_mutated(buffers, buffer);
    case SEC_WORKSPACE_BUFFER: return true;
    }
    return false;
}

void sec_call_buffer_name(const sec_call_buffers *buffers, const sec_call_buffer *buffer, char *text, size_t size) {
    if (buffer->role == SEC_WORKSPACE_BUFFER) {
        sec_append(text, size, "the workspace");
        return;
    }

    if (buffer->role == SEC_ROWS_BUFFER) sec_append(text, size, "the rows of ");
    if (!sec_call_buffer_holds_values(buffer)) sec_append(text, size, "the gradient of ");
    sec_append(text, size, "%s", sec_subject_tensor_name(buffers->subject, buffer->tensor));
}

static int report_overrun(const sec_call_buffers *buffers, const sec_call_buffer *buffer, sec_pass pass,
                          const char *verb, const void *address, sec_finding *finding) {
    sec_found(finding, SEC_OVERRUN, buffer->tensor, !sec_call_buffer_holds_values(buffer), "%s %s ",
              sec_pass_name(pass), verb);
    sec_buffer_describe_address(&buffer->memory, address, finding->what, sizeof finding->what);
    SEC_APPEND(finding->what, " ");
    sec_call_buffer_name(buffers, buffer, finding->what, sizeof finding->what);
    return SEC_FOUND;
}

int sec_call_buffers_report_modified(const sec_call_buffers *buffers, const sec_call_buffer *buffer, sec_pass pass,
                                     int64_t position, sec_finding *finding) {
    sec_found(finding, SEC_INPUT_MODIFIED, buffer->tensor, !sec_call_buffer_holds_values(buffer), "%s changed ",
              sec_pass_name(pass));
    sec_call_buffer_name(buffers, buffer, finding->what, sizeof finding->what);
    SEC_APPEND(finding->what, ", which it may only read");
    if (buffer->role == SEC_IN_BUFFER || buffer->role == SEC_DOUT_BUFFER)
        SEC_PRINT(finding->why, "if that is by design, declare mutates = \"%s\"",
                  sec_call_buffer_holds_values(buffer) ? sec_subject_tensor_name(buffers->subject, buffer->tensor)
                                                       : "grad");
    else if (buffer->role == SEC_OUT_BUFFER)
        SEC_PRINT(finding->why, "if that is by design, name that output in mutates");
    sec_finding_at(finding, buffer->memory.tensor, position);
    return SEC_FOUND;
}

int sec_call_buffers_take_snapshots(sec_call_buffers *buffers) {
    for (int b = 0; b < buffers->count; b++)
        if (sec_call_buffer_is_used(&buffers->all[b])) SEC_TRY(sec_buffer_take_snapshot(&buffers->all[b].memory));
    return 0;
}

int sec_call_buffers_find_stray_write(const sec_call_buffers *buffers, sec_pass pass, sec_finding *finding) {
    if (buffers->forgives_writes) return 0;

    for (int b = 0; b < buffers->count; b++) {
        const sec_call_buffer *buffer = &buffers->all[b];
        if (!sec_call_buffer_is_used(buffer)) continue;

        int64_t position;
        if (!sec_pass_may_write(buffers, buffer, pass) && sec_buffer_find_changed_element(&buffer->memory, &position))
            return sec_call_buffers_report_modified(buffers, buffer, pass, position, finding);

        const char *canary = sec_buffer_find_changed_canary(&buffer->memory);
        if (canary) return report_overrun(buffers, buffer, pass, "wrote", canary, finding);
    }
    return 0;
}

void sec_call_buffers_fill_canaries(const sec_call_buffers *buffers, int byte) {
    for (int b = 0; b < buffers->count; b++)
        if (sec_call_buffer_is_used(&buffers->all[b])) sec_buffer_fill_canaries(&buffers->all[b].memory, byte);
}

int sec_call_buffers_find_overrun(const sec_call_buffers *buffers, int byte, sec_pass pass, sec_finding *finding) {
    for (int b = 0; b < buffers->count; b++) {
        const sec_call_buffer *buffer = &buffers->all[b];
        if (!sec_call_buffer_is_used(buffer)) continue;

        const char *canary = sec_buffer_find_other_canary(&buffer->memory, byte);
        if (canary) return report_overrun(buffers, buffer, pass, "wrote", canary, finding);
    }
    return 0;
}

bool sec_call_buffers_explain_fault(const sec_call_buffers *buffers, sec_pass pass, const void *address,
                                    sec_finding *finding) {
    for (int b = 0; b < buffers->count; b++) {
        const sec_call_buffer *buffer = &buffers->all[b];
        if (!sec_buffer_guards(&buffer->memory, address)) continue;

        report_overrun(buffers, buffer, pass, "touched memory", address, finding);
        return true;
    }
    return false;
}
