#include "verify/exec/harness.h"

#include "core/clock.h"
#include "core/random.h"
#include "core/text.h"

#include <inttypes.h>
#include <stdlib.h>

/* All ones is a NaN in every float type. The finite canaries differ, so that copying one onto the other shows. */
enum { NAN_BYTE = 0xff, READ_CANARY = 0x3d, WRITE_CANARY = 0x3c, NO_ROW_BYTE = 0x80 };

static const sec_spec *spec_of(const sec_harness *rig, int k) { return &rig->subject->signature.tensor[k]; }
static sec_buffer *gradient_of(const sec_harness *rig, int k) { return &rig->buffer[rig->tensors + k]; }
static sec_buffer *rows_of(const sec_harness *rig, int k) { return &rig->buffer[2 * rig->tensors + k]; }
static sec_buffer *workspace_of(const sec_harness *rig) { return &rig->buffer[rig->buffers - 1]; }

/* `pick` varies the layout from tensor to tensor, so that a kernel cannot get by with one tensor's strides. */
static void lay_out(secant_tensor *tensor, sec_layout layout, uint64_t pick, bool is_upstream) {
    bool permuted = layout == SEC_PERMUTED && pick % 2;
    int64_t stride = layout == SEC_GAPS ? 2 + (int64_t)(pick % 2) : 1;
    for (int step = 0; step < tensor->rank; step++) {
        int axis = permuted ? step : tensor->rank - 1 - step;
        bool shared =
            layout == SEC_BROADCAST && is_upstream && (pick % 2 || step == (int)(pick / 2 % (uint64_t)tensor->rank));
        tensor->stride[axis] = shared ? 0 : stride;
        if (!shared) stride *= tensor->shape[axis];
        if (layout == SEC_PITCHED && step == 0) stride += 1 + (int64_t)(pick % 5);
    }
}

static int open_buffers(sec_harness *rig, const sec_case *at) {
    sec_layout layout = rig->is_reference ? SEC_PACKED : at->layout;
    uint64_t key = at->seed;
    for (int d = 0; d < rig->subject->signature.dims; d++) key = sec_hash(key, (uint64_t)at->dim[d]);
    for (int b = 0; b < 2 * rig->tensors; b++) {
        int k = b % rig->tensors;
        bool is_gradient = b >= rig->tensors;
        const sec_spec *spec = spec_of(rig, k);
        secant_tensor *tensor = is_gradient ? &rig->launch.din[k] : &rig->launch.in[k];
        uint64_t pick = sec_hash(key, (uint64_t)b);
        if (is_gradient && !(rig->differentiates && sec_spec_has_gradient(spec))) continue;
        if (!is_gradient && k >= rig->inputs && spec->partner >= 0) {
            *tensor = rig->launch.in[spec->partner];
            continue;
        }
        lay_out(tensor, layout, pick, is_gradient && k >= rig->inputs);
        SEC_TRY(
            sec_buffer_open(&rig->buffer[b], tensor, layout == SEC_UNALIGNED ? 1 + (int)(pick % 3) : 0, rig->fence));
        if (is_gradient && k < rig->inputs && rig->launch.rows[k].rank)
            SEC_TRY(sec_buffer_open(rows_of(rig, k), &rig->launch.rows[k], 0, rig->fence));
    }
    return 0;
}

static void enter(sec_harness *rig, sec_phase phase) {
    sec_watch *watch = rig->subject->watch;
    if (!watch) return;
    watch->rig = rig;
    watch->calls++;
    bool is_ours = rig->is_reference && rig->launch.kernel != &rig->subject->own;
    watch->phase = is_ours || phase == SEC_IN_CHECKER ? SEC_IN_CHECKER
                   : rig->is_reference                ? SEC_IN_REFERENCE
                                                      : (int)phase;
}

static int leave(sec_harness *rig, const char *function, int status) {
    enter(rig, SEC_IN_CHECKER);
    if (status == SEC_FAULTED) {
        sec_found(&rig->outcome->finding, SEC_CRASH, -1, false, "%s %s", function, sec_message());
        SEC_PRINT(rig->outcome->finding.why,
                  "run the replay with --no-isolate under compute-sanitizer to see the line");
        return SEC_FOUND;
    }
    if (status != SEC_KERNEL_ERROR) return status;
    if (rig->is_reference) return SEC_FAIL("the reference %s", sec_message());
    return sec_found(&rig->outcome->finding, SEC_ERROR_CODE, -1, false, "%s %s", function, sec_message());
}

void sec_harness_share_partners(sec_harness *rig) {
    for (int k = rig->inputs; k < rig->tensors; k++)
        if (spec_of(rig, k)->partner >= 0) rig->launch.in[k].data = rig->launch.in[spec_of(rig, k)->partner].data;
    rig->launch.call.workspace = rig->workspace.data;
}

/* `prepare` is promised no data, so it cannot come to rely on pointers that training would change. */
static int prepare(sec_harness *rig) {
    for (int b = 0; b < rig->buffers; b++) rig->input[b] = rig->buffer[b].tensor ? rig->buffer[b].tensor->data : NULL;
    for (int k = 0; k < rig->tensors; k++) rig->launch.in[k].data = rig->launch.din[k].data = NULL;
    enter(rig, SEC_IN_PREPARE);
    int status = leave(rig, "prepare", sec_launch_prepare(&rig->launch));
    for (int b = 0; b < rig->buffers; b++)
        if (rig->buffer[b].tensor) rig->buffer[b].tensor->data = (void *)rig->input[b];
    sec_harness_share_partners(rig);
    return status;
}

int sec_harness_open(sec_harness *rig, const sec_subject *subject, const secant_kernel *kernel, const sec_case *at,
                 sec_case_result *outcome) {
    const sec_signature *signature = &subject->signature;
    *rig = (sec_harness){.subject = subject,
                     .outcome = outcome,
                     .inputs = signature->inputs,
                     .tensors = signature->inputs + signature->outputs,
                     .buffers = 3 * signature->inputs + 2 * signature->outputs + 1,
                     .is_reference = kernel != &subject->kernel,
                     .differentiates = kernel->backward && subject->kernel.backward};
    rig->buffer = SEC_NEW(&rig->pool, sec_buffer, rig->buffers);
    rig->input = SEC_NEW(&rig->pool, const double *, rig->buffers);
    if (rig->pool.failed) return SEC_FAILED;
    sec_device *device = rig->is_reference ? (sec_device *)&subject->host : subject->device;
    rig->memory.device = device;
    rig->fence = rig->is_reference ? SEC_BARE : sec_device_is_host(device) ? SEC_GUARD_PAGES : SEC_RED_ZONES;
    SEC_TRY(sec_launch_open(&rig->launch, device, kernel, signature, at->dim, rig->is_reference));
    for (int a = 0; a < signature->attributes; a++) rig->launch.attribute[a].value = at->attribute[a];
    SEC_TRY(open_buffers(rig, at));
    SEC_TRY(prepare(rig));
    if (!rig->launch.call.workspace_size) return 0;
    if ((double)rig->launch.call.workspace_size > sec_memory_limit())
        return SEC_FAIL("the workspace is too large for memory: %.3g GiB",
                        (double)rig->launch.call.workspace_size / (1 << 30));
    rig->workspace = sec_tensor(NULL, SEC_U8, 1, &(int64_t){(int64_t)rig->launch.call.workspace_size});
    SEC_TRY(sec_buffer_open(workspace_of(rig), &rig->workspace, 0, rig->fence));
    sec_harness_share_partners(rig);
    return 0;
}

void sec_harness_close(sec_harness *rig) {
    if (!rig->subject) return;
    sec_memory_free(&rig->memory);
    enter(rig, SEC_IN_DESTROY);
    sec_launch_close(&rig->launch);
    enter(rig, SEC_IN_CHECKER);
    for (int b = 0; rig->buffer && b < rig->buffers; b++) sec_buffer_close(&rig->buffer[b]);
    sec_pool_free(&rig->pool);
    *rig = (sec_harness){0};
}

static void put(const sec_harness *rig, const sec_buffer *buffer, const double *values, int canary) {
    if (rig->careful) sec_buffer_surround(buffer, rig->fill == SEC_FILL_ZEROS ? canary : NAN_BYTE);
    if (values)
        sec_tensor_set(buffer->tensor, values);
    else
        sec_buffer_fill(buffer, 0);
}

void sec_harness_set(sec_harness *rig, int k, const double *values) {
    const sec_buffer *buffer = k < rig->inputs ? &rig->buffer[k] : gradient_of(rig, k);
    if (k < rig->inputs) rig->input[k] = values;
    if (buffer->tensor && !(k < rig->inputs && spec_of(rig, k)->partner >= 0)) put(rig, buffer, values, READ_CANARY);
}

static void prefill(const sec_harness *rig, const sec_buffer *buffer) {
    const secant_tensor *tensor = buffer->tensor;
    if (!tensor) return;
    if (rig->careful) sec_buffer_surround(buffer, rig->fill == SEC_FILL_ZEROS ? WRITE_CANARY : NAN_BYTE);
    sec_buffer_fill(buffer, rig->fill != SEC_POISON ? 0 : tensor->dtype == SECANT_I32 ? NO_ROW_BYTE : NAN_BYTE);
    if (rig->fill != SEC_FILL_ONES || tensor->dtype == SEC_U8) return;
    for (int64_t i = 0, count = secant_count(tensor); i < count; i++)
        sec_from_double((char *)tensor->data + sec_tensor_offset(tensor, i) * sec_dtype(tensor->dtype)->size,
                        tensor->dtype, &(double){1}, 1);
}

static void name_buffer(const sec_harness *rig, int b, char *text, size_t size) {
    const char *name = spec_of(rig, b % rig->tensors)->name;
    if (b == rig->buffers - 1)
        sec_append(text, size, " the workspace");
    else
        sec_append(text, size, " %s%s",
                   b < rig->tensors       ? ""
                   : b < 2 * rig->tensors ? "the gradient of "
                                          : "the rows of the gradient of ",
                   name);
}

static int overrun(const sec_harness *rig, int b, const void *address, const char *function, const char *verb,
                   sec_finding *finding) {
    char place[160] = "";
    sec_buffer_place(&rig->buffer[b], address, place, sizeof place);
    name_buffer(rig, b, place, sizeof place);
    return sec_found(finding, SEC_OVERRUN, b == rig->buffers - 1 ? -1 : b % rig->tensors, b >= rig->tensors, "%s %s %s",
                     function, verb, place);
}

bool sec_harness_may_write(const sec_harness *rig, int b, bool backward) {
    if (b == rig->buffers - 1) return true;
    if (b < rig->tensors) return backward ? spec_of(rig, b)->saved : b >= rig->inputs || spec_of(rig, b)->partner >= 0;
    return backward && b % rig->tensors < rig->inputs;
}

static int inspect(sec_harness *rig, bool backward) {
    const char *function = backward ? "backward" : "forward";
    sec_finding *finding = &rig->outcome->finding;
    for (int b = 0; b < rig->buffers; b++) {
        const sec_buffer *buffer = &rig->buffer[b];
        if (!buffer->tensor) continue;
        int64_t position = sec_harness_may_write(rig, b, backward) ? -1 : sec_buffer_changed(buffer);
        if (position >= 0) {
            char name[128] = "";
            name_buffer(rig, b, name, sizeof name);
            sec_found(finding, SEC_INPUT_MODIFIED, b % rig->tensors, b >= rig->tensors,
                      "%s changed%s, which it may only read", function, name);
            sec_finding_at(finding, buffer->tensor, position);
            return SEC_FOUND;
        }
        const char *address = sec_buffer_trespass(buffer);
        if (address) return overrun(rig, b, address, function, "wrote", finding);
    }
    return 0;
}

int sec_harness_launch(sec_harness *rig, bool backward) {
    const double start = sec_now();
    SEC_TRY(backward ? sec_launch_backward(&rig->launch) : sec_launch_forward(&rig->launch));
    SEC_TRY(sec_device_finish(rig->launch.device));
    rig->seconds[backward] = sec_now() - start;
    return 0;
}

static int call(sec_harness *rig, bool backward) {
    for (int b = 0; rig->careful && b < rig->buffers; b++)
        if (rig->buffer[b].tensor) SEC_TRY(sec_buffer_snapshot(&rig->buffer[b]));
    if (!rig->is_reference) ++*(backward ? &rig->outcome->backwards : &rig->outcome->forwards);
    enter(rig, backward ? SEC_IN_BACKWARD : SEC_IN_FORWARD);
    const int status = (rig->fence == SEC_RED_ZONES ? sec_harness_call_mirrored : sec_harness_launch)(rig, backward);
    SEC_TRY(leave(rig, backward ? "backward" : "forward", status));
    return rig->careful ? inspect(rig, backward) : 0;
}

int sec_harness_forward(sec_harness *rig) {
    for (int k = 0; k < rig->tensors; k++) {
        if (k >= rig->inputs)
            prefill(rig, &rig->buffer[k]);
        else if (spec_of(rig, k)->partner >= 0)
            put(rig, &rig->buffer[k], rig->input[k], WRITE_CANARY);
    }
    if (rig->careful) prefill(rig, workspace_of(rig));
    return call(rig, false);
}

int sec_harness_backward(sec_harness *rig) {
    bool accumulates = rig->launch.kernel->flags & SECANT_ACCUMULATES;
    for (int k = 0; k < rig->inputs; k++) {
        if (!gradient_of(rig, k)->tensor) continue;
        if (accumulates && !rows_of(rig, k)->tensor)
            put(rig, gradient_of(rig, k), rig->start ? rig->start[k] : NULL, WRITE_CANARY);
        else
            prefill(rig, gradient_of(rig, k));
        prefill(rig, rows_of(rig, k));
    }
    return call(rig, true);
}

static int densify(sec_harness *rig, int k, double *dense) {
    const secant_tensor *sparse = &rig->launch.din[k], *whole = &rig->launch.in[k];
    const int64_t width = secant_count(whole) / whole->shape[0];
    const int32_t *rows = rig->launch.rows[k].data;
    double *values = malloc((size_t)secant_count(sparse) * sizeof *values);
    int status = values ? 0 : SEC_FAIL("the shape is too large for memory");
    if (values) sec_tensor_get(sparse, values);
    memset(dense, 0, (size_t)secant_count(whole) * sizeof *dense);
    for (int64_t r = 0; !status && r < sparse->shape[0]; r++) {
        if (rows[r] < -1 || rows[r] >= whole->shape[0])
            status = sec_found(
                &rig->outcome->finding, rows[r] == (int32_t)(NO_ROW_BYTE * 0x01010101U) ? SEC_UNWRITTEN : SEC_OVERRUN,
                k, true, "entry %" PRId64 " of the rows of the gradient of %s is %d, which is neither -1 nor a row", r,
                spec_of(rig, k)->name, rows[r]);
        for (int64_t j = 0; !status && rows[r] >= 0 && j < width; j++)
            dense[rows[r] * width + j] += values[r * width + j];
    }
    free(values);
    return status;
}

int sec_harness_get(sec_harness *rig, int k, double *values) {
    if (k < rig->inputs && rows_of(rig, k)->tensor) return densify(rig, k, values);
    sec_tensor_get(k < rig->inputs ? &rig->launch.din[k] : &rig->launch.in[k], values);
    return 0;
}

int sec_harness_run(sec_harness *rig, double *const *arguments, double *const *results) {
    bool wants_gradient = false;
    for (int k = 0; k < rig->tensors; k++) sec_harness_set(rig, k, arguments[k]);
    SEC_TRY(sec_harness_forward(rig));
    for (int k = 0; k < rig->tensors; k++) {
        if (results[k] && k >= rig->inputs) SEC_TRY(sec_harness_get(rig, k, results[k]));
        wants_gradient |= results[k] && k < rig->inputs;
    }
    if (!rig->differentiates || !wants_gradient) return 0;
    SEC_TRY(sec_harness_backward(rig));
    for (int k = 0; k < rig->inputs; k++)
        if (results[k]) SEC_TRY(sec_harness_get(rig, k, results[k]));
    return 0;
}

bool sec_harness_explain_fault(const sec_harness *rig, const void *address, sec_finding *finding) {
    const char *function = rig->subject->watch->phase == SEC_IN_BACKWARD ? "backward" : "forward";
    for (int b = 0; b < rig->buffers; b++)
        if (sec_buffer_guards(&rig->buffer[b], address))
            return overrun(rig, b, address, function, "touched memory", finding);
    return false;
}
