#include "verify/exec/harness.h"

#include "core/clock.h"
#include "core/text.h"
#include "verify/exec/emulation.h"

#include <inttypes.h>
#include <stdlib.h>

/* Bytes that memory is filled with. */
enum {
    NAN_BYTE = 0xff,         /* all ones is a NaN in every float type */
    READ_CANARY = 0x3d,      /* a small finite number, around what the kernel reads */
    WRITE_CANARY = 0x3c,     /* another around what it writes, so that copying one canary onto the other shows */
    INTEGER_FILL_BYTE = 0x80 /* a large negative integer, since all ones would be the valid row -1 */
};

static const uint32_t UNWRITTEN_INTEGER = INTEGER_FILL_BYTE * 0x01010101U;

/* Tells the monitor, if there is one, whose code is about to run. A built-in reference counts as the checker's own. */
static void enter_phase(sec_harness *harness, sec_phase phase) {
    sec_monitor *monitor = harness->subject->monitor;
    if (!monitor) return;

    if (harness->is_reference && phase != SEC_IN_CHECKER) {
        const bool is_users = sec_subject_has_user_reference(harness->subject);
        phase = is_users ? SEC_IN_REFERENCE : SEC_IN_CHECKER;
    }
    monitor->harness = harness;
    monitor->calls++;
    monitor->phase = (int)phase;
}

static void begin_call(sec_harness *harness, sec_phase phase) {
    sec_monitor *monitor = harness->subject->monitor;
    if (monitor) monitor->emulator_outcome = SEC_EMULATOR_IS_SILENT;

    enter_phase(harness, phase);
    sec_emulation_begin_call(&harness->buffers);
}

static void end_call(sec_harness *harness) {
    sec_emulation_end_call(&harness->buffers);
    enter_phase(harness, SEC_IN_CHECKER);
}

/* The same for a call that has failed or declined, and has said why. */
static int blame_as_noted(const sec_harness *harness, const char *function, int status) {
    secant_note note = harness->note;
    note.text[sizeof note.text - 1] = '\0';
    note.diagnosis[sizeof note.diagnosis - 1] = '\0';
    note.why[sizeof note.why - 1] = '\0';

    const char *subject = harness->is_reference ? "the reference" : function;
    if (status == SEC_UNSUPPORTED) return SEC_STATUS(SEC_UNSUPPORTED, "%s %s", subject, note.text);
    if (harness->is_reference) return SEC_FAIL("%s %s", subject, note.text);

    sec_finding *finding = &harness->result->finding;
    sec_found(finding, sec_diagnosis_named(note.diagnosis), SEC_NO_TENSOR, false, "%s %s", subject, note.text);
    SEC_PRINT(finding->why, "%s", note.why);
    return SEC_FOUND;
}

/* Turns the status of a call into a finding, if the kernel is to blame for it. */
static int blame_kernel(const sec_harness *harness, const char *function, int status) {
    sec_finding *finding = &harness->result->finding;
    SEC_TRY(sec_emulation_verdict(harness->subject->monitor, status == SEC_KERNEL_ERROR, finding));

    const bool has_note = *harness->note.text && (status == SEC_UNSUPPORTED || status == SEC_KERNEL_ERROR);
    if (has_note) return blame_as_noted(harness, function, status);

    if (status == SEC_FAULTED) {
        sec_found(finding, SEC_CRASH, SEC_NO_TENSOR, false, "%s %s", function, sec_message());
        SEC_PRINT(finding->why, "to see the line, run the replay with --device emu, or with --no-isolate under "
                                "compute-sanitizer");
        return SEC_FOUND;
    }

    if (status == SEC_UNSUPPORTED && harness->is_reference)
        return SEC_STATUS(SEC_UNSUPPORTED, "the reference does not support this case");
    if (status != SEC_KERNEL_ERROR) return status;
    if (harness->is_reference) return SEC_FAIL("the reference %s", sec_message());
    return sec_found(finding, SEC_ERROR_CODE, SEC_NO_TENSOR, false, "%s %s", function, sec_message());
}

/* The kernel's `prepare` is shown no data, so that it cannot come to rely on pointers that training would change. */
static int prepare(sec_harness *harness) {
    const sec_signature *signature = &harness->subject->signature;
    sec_launch *launch = &harness->launch;
    for (int i = 0; i < signature->inputs; i++) {
        launch->in[i].data = NULL;
        launch->din[i].data = NULL;
    }
    for (int o = 0; o < signature->outputs; o++) {
        launch->out[o].data = NULL;
        launch->dout[o].data = NULL;
    }

    begin_call(harness, SEC_IN_PREPARE);
    const int status = sec_launch_prepare(launch);
    end_call(harness);
    return blame_kernel(harness, "prepare", status);
}

static sec_guard guard_for(const sec_harness *harness, const sec_device *device) {
    if (harness->is_reference) return SEC_UNGUARDED;
    return sec_device_is_host(device) ? SEC_GUARD_PAGES : SEC_RED_ZONES;
}

int sec_harness_open(sec_harness *harness, const sec_subject *subject, const secant_kernel *kernel,
                     const sec_case *test_case, sec_case_result *result) {
    const sec_signature *signature = &subject->signature;
    const bool is_reference = kernel != &subject->kernel;
    sec_device *device = is_reference ? (sec_device *)&subject->host : subject->device;
    *harness = (sec_harness){
        .subject = subject,
        .result = result,
        .is_reference = is_reference,
        .has_backward = kernel->backward && subject->kernel.backward,
        .is_timed = test_case->purpose == SEC_TIME_CASE,
        .device_copies.memory.device = device,
    };

    SEC_TRY(sec_launch_open(&harness->launch, device, kernel, signature, sec_case_sizes(test_case), is_reference));
    harness->launch.call.note = &harness->note;

    sec_case laid_out = *test_case;
    if (is_reference) laid_out.layout = SEC_PACKED;
    harness->buffers = (sec_call_buffers){
        .subject = subject,
        .launch = &harness->launch,
        .guard = guard_for(harness, device),
        .forgives_writes = test_case->excused.stray_writes && !is_reference,
    };
    SEC_TRY(sec_call_buffers_open(&harness->buffers, &laid_out, harness->has_backward));

    SEC_TRY(prepare(harness));
    SEC_TRY(sec_call_buffers_add_workspace(&harness->buffers));
    sec_call_buffers_bind(&harness->buffers, SEC_HOST_MEMORY);
    return 0;
}

void sec_harness_close(sec_harness *harness) {
    if (!harness->subject) return;

    sec_memory_free(&harness->device_copies.memory);
    enter_phase(harness, SEC_IN_DESTROY);
    sec_launch_close(&harness->launch);
    enter_phase(harness, SEC_IN_CHECKER);
    if (harness->buffers.launch) sec_emulation_end_call(&harness->buffers);

    sec_call_buffers_close(&harness->buffers);
    *harness = (sec_harness){0};
}

static void set_canaries(const sec_harness *harness, const sec_call_buffer *buffer, int finite_canary) {
    if (!harness->checks_writes) return;
    sec_buffer_fill_canaries(&buffer->memory, harness->prefill == SEC_PREFILL_ZEROS ? finite_canary : NAN_BYTE);
}

static void store(const sec_harness *harness, const sec_call_buffer *buffer, const double *values, int finite_canary) {
    const sec_guarded_buffer *memory = &buffer->memory;
    set_canaries(harness, buffer, finite_canary);

    if (!values)
        sec_buffer_fill_elements(memory, 0);
    else if (values != memory->tensor->data)
        sec_tensor_set(memory->tensor, values);
    if (memory->original) memcpy(memory->original, memory->begin, sec_buffer_size(memory));
}

/* Puts back an argument that an earlier call may have overwritten by design. */
static void restore(const sec_harness *harness, const sec_call_buffer *buffer) {
    const sec_guarded_buffer *memory = &buffer->memory;
    if (memory->original && !harness->is_filled_by_caller)
        memcpy(memory->begin, memory->original, sec_buffer_size(memory));
}

static bool is_updated_in_place(const sec_harness *harness, int input) {
    return harness->subject->signature.tensor[input].in_place_with >= 0;
}

double *sec_harness_input_buffer(const sec_harness *harness, int input) {
    const secant_tensor *tensor = &harness->launch.in[input];
    const bool is_plain = harness->is_reference && tensor->dtype == SECANT_F64 && !is_updated_in_place(harness, input);
    return is_plain ? tensor->data : NULL;
}

void sec_harness_set_in(sec_harness *harness, int input, const double *values) {
    harness->inputs[input] = values;
    if (!is_updated_in_place(harness, input)) store(harness, &harness->buffers.in[input], values, READ_CANARY);
}

void sec_harness_set_dout(sec_harness *harness, int output, const double *values) {
    const sec_call_buffer *buffer = &harness->buffers.dout[output];
    if (sec_call_buffer_is_used(buffer)) store(harness, buffer, values, READ_CANARY);
}

void sec_harness_set_inputs(sec_harness *harness, const sec_arrays *arguments) {
    for (int i = 0; i < harness->subject->signature.inputs; i++) sec_harness_set_in(harness, i, arguments->in[i]);
}

void sec_harness_set_arguments(sec_harness *harness, const sec_arrays *arguments) {
    sec_harness_set_inputs(harness, arguments);
    for (int o = 0; o < harness->subject->signature.outputs; o++) sec_harness_set_dout(harness, o, arguments->dout[o]);
}

static void fill_with_ones(const secant_tensor *tensor) {
    const double one = 1;
    const int64_t count = secant_count(tensor);
    for (int64_t i = 0; i < count; i++) {
        char *element = (char *)tensor->data + sec_tensor_offset(tensor, i) * sec_dtype(tensor->dtype)->size;
        sec_from_double(element, tensor->dtype, &one, 1);
    }
}

/* Fills a buffer that the next call is to write, if it is in use. */
static void prefill(const sec_harness *harness, const sec_call_buffer *buffer) {
    if (!sec_call_buffer_is_used(buffer)) return;
    const secant_tensor *tensor = buffer->memory.tensor;
    set_canaries(harness, buffer, WRITE_CANARY);

    const bool holds_integers = !sec_is_float(tensor->dtype) && buffer->role != SEC_WORKSPACE_BUFFER;
    if (harness->prefill == SEC_PREFILL_NAN)
        sec_buffer_fill_elements(&buffer->memory, holds_integers ? INTEGER_FILL_BYTE : NAN_BYTE);
    else if (harness->prefill == SEC_PREFILL_ONES && buffer->role != SEC_WORKSPACE_BUFFER)
        fill_with_ones(tensor);
    else
        sec_buffer_fill_elements(&buffer->memory, 0);
}

/* Gives the two buffers of an alias, and returns whether they are to be the same in a pass. */
static bool is_shared(const sec_harness *harness, int alias, sec_pass pass, const sec_guarded_buffer **result,
                      const sec_guarded_buffer **argument) {
    const sec_alias *pair = &harness->subject->signature.alias[alias];
    *result = &sec_call_buffer_named(&harness->buffers, pair->result)->memory;
    *argument = &sec_call_buffer_named(&harness->buffers, pair->argument)->memory;
    return (harness->shared_aliases >> alias & 1U) && pair->result.is_gradient == (pass == SEC_BACKWARD_PASS);
}

/* An argument that is aliased is copied into its result's buffer, and is read there for one call. So its own buffer
 * keeps its values for the next pass. */
static void copy_aliased_arguments(const sec_harness *harness, sec_pass pass) {
    const sec_guarded_buffer *result;
    const sec_guarded_buffer *argument;
    for (int a = 0; a < harness->subject->signature.aliases; a++)
        if (is_shared(harness, a, pass, &result, &argument))
            memcpy(result->elements, argument->elements, sec_tensor_bytes(argument->tensor));
}

static void point_at_aliased_results(const sec_harness *harness, sec_pass pass) {
    const sec_guarded_buffer *result;
    const sec_guarded_buffer *argument;
    for (int a = 0; a < harness->subject->signature.aliases; a++)
        if (is_shared(harness, a, pass, &result, &argument)) argument->tensor->data = result->tensor->data;
}

static int launch_pass(sec_harness *harness, sec_pass pass) {
    point_at_aliased_results(harness, pass);
    return pass == SEC_BACKWARD_PASS ? sec_launch_backward(&harness->launch) : sec_launch_forward(&harness->launch);
}

static int launch_and_wait(sec_harness *harness, sec_pass pass) {
    const double start = sec_now();
    SEC_TRY(launch_pass(harness, pass));
    SEC_TRY(sec_device_finish(harness->launch.device));

    double *seconds = pass == SEC_BACKWARD_PASS ? &harness->seconds.backward : &harness->seconds.forward;
    *seconds = sec_now() - start;
    return 0;
}

/* A device's own kernels keep to the stream of the copies, while a plug-in may launch on any. */
static int launch_on_device_copies(sec_harness *harness, sec_pass pass) {
    sec_call_buffers *buffers = &harness->buffers;
    sec_device *device = harness->launch.device;
    const bool is_devices_own = device->context && harness->launch.kernel->user == device->context;
    const sec_copy_scope scope = harness->checks_writes ? SEC_COPY_ALL : SEC_COPY_NEEDED;

    SEC_TRY(sec_copy_to_device(buffers, &harness->device_copies, pass, scope));
    SEC_TRY(sec_emulation_show_tensors(buffers, pass));
    if (harness->is_timed || !is_devices_own) SEC_TRY(sec_device_finish(device));

    sec_call_buffers_bind(buffers, SEC_DEVICE_MEMORY);
    const int status = harness->is_timed ? launch_and_wait(harness, pass) : launch_pass(harness, pass);
    sec_call_buffers_bind(buffers, SEC_HOST_MEMORY);
    if (status) return status;

    return sec_copy_from_device(buffers, &harness->device_copies, pass, scope);
}

static void count_call(const sec_harness *harness, sec_pass pass) {
    if (harness->is_reference) return;
    if (pass == SEC_BACKWARD_PASS)
        harness->result->backwards++;
    else
        harness->result->forwards++;
}

static int call_kernel(sec_harness *harness, sec_pass pass) {
    copy_aliased_arguments(harness, pass);
    if (harness->checks_writes) SEC_TRY(sec_call_buffers_take_snapshots(&harness->buffers));
    harness->launch.call.checks_writes = harness->checks_writes;
    harness->launch.call.fill = harness->prefill;
    harness->note = (secant_note){0};
    count_call(harness, pass);

    const bool has_own_memory = harness->buffers.guard == SEC_RED_ZONES;
    begin_call(harness, pass == SEC_BACKWARD_PASS ? SEC_IN_BACKWARD : SEC_IN_FORWARD);
    const int status = has_own_memory ? launch_on_device_copies(harness, pass) : launch_and_wait(harness, pass);
    end_call(harness);
    if (harness->shared_aliases) sec_call_buffers_bind(&harness->buffers, SEC_HOST_MEMORY);
    SEC_TRY(blame_kernel(harness, sec_pass_name(pass), status));

    if (!harness->checks_writes) return 0;
    return sec_call_buffers_find_stray_write(&harness->buffers, pass, &harness->result->finding);
}

int sec_harness_forward(sec_harness *harness) {
    const sec_signature *signature = &harness->subject->signature;
    const sec_call_buffers *buffers = &harness->buffers;
    for (int i = 0; i < signature->inputs && !harness->is_filled_by_caller; i++) {
        if (is_updated_in_place(harness, i))
            store(harness, &buffers->in[i], harness->inputs[i], WRITE_CANARY);
        else
            restore(harness, &buffers->in[i]);
    }
    for (int o = 0; o < signature->outputs; o++) prefill(harness, &buffers->out[o]);
    if (harness->checks_writes) prefill(harness, buffers->workspace);

    const sec_forward_hooks *hooks = &harness->hooks;
    if (hooks->before) SEC_TRY(hooks->before(hooks->context));
    SEC_TRY(call_kernel(harness, SEC_FORWARD_PASS));
    if (hooks->after) hooks->after(hooks->context);
    return 0;
}

int sec_harness_backward(sec_harness *harness) {
    const sec_call_buffers *buffers = &harness->buffers;
    const sec_signature *signature = &harness->subject->signature;
    for (int o = 0; o < signature->outputs; o++) restore(harness, &buffers->dout[o]);

    for (int i = 0; i < signature->inputs; i++) {
        if (!sec_call_buffer_is_used(&buffers->din[i])) continue;

        if (signature->tensor[i].accumulates && !harness->is_reference) {
            const double *initial = harness->initial_din ? harness->initial_din->din[i] : NULL;
            store(harness, &buffers->din[i], initial, WRITE_CANARY);
        } else {
            prefill(harness, &buffers->din[i]);
            prefill(harness, &buffers->rows[i]);
        }
    }

    return call_kernel(harness, SEC_BACKWARD_PASS);
}

void sec_harness_get_out(const sec_harness *harness, int output, double *values) {
    sec_tensor_get(&harness->launch.out[output], values);
}

void sec_harness_get_in(const sec_harness *harness, int input, double *values) {
    sec_tensor_get(&harness->launch.in[input], values);
}

void sec_harness_get_dout(const sec_harness *harness, int output, double *values) {
    sec_tensor_get(&harness->launch.dout[output], values);
}

void sec_harness_overwrite_out(sec_harness *harness, int output, const double *values) {
    sec_tensor_set(&harness->launch.out[output], values);
}

static int report_bad_row(const sec_harness *harness, int input, int64_t entry, int32_t row) {
    const sec_diagnosis diagnosis = (uint32_t)row == UNWRITTEN_INTEGER ? SEC_UNWRITTEN : SEC_OVERRUN;
    return sec_found(&harness->result->finding, diagnosis, input, true,
                     "entry %" PRId64 " of the rows of the gradient of %s is %d, which is neither -1 nor a row", entry,
                     sec_subject_tensor_name(harness->subject, input), row);
}

/* Adds each row of a sparse gradient to the row of the dense gradient that it names. */
static int scatter_rows(const sec_harness *harness, int input, const double *sparse, double *dense) {
    const secant_tensor *whole = &harness->launch.in[input];
    const int64_t width = secant_count(whole) / whole->shape[0];
    const int64_t entries = harness->launch.din[input].shape[0];
    const int32_t *rows = harness->launch.rows[input].data;

    memset(dense, 0, (size_t)secant_count(whole) * sizeof *dense);
    for (int64_t entry = 0; entry < entries; entry++) {
        const int32_t row = rows[entry];
        if (row == -1) continue;
        if (row < 0 || row >= whole->shape[0]) return report_bad_row(harness, input, entry, row);
        for (int64_t j = 0; j < width; j++) dense[row * width + j] += sparse[entry * width + j];
    }
    return 0;
}

int sec_harness_get_din(const sec_harness *harness, int input, double *values) {
    const secant_tensor *gradient = &harness->launch.din[input];
    if (!sec_call_buffer_is_used(&harness->buffers.rows[input])) {
        sec_tensor_get(gradient, values);
        return 0;
    }

    double *sparse = malloc((size_t)secant_count(gradient) * sizeof *sparse);
    if (!sparse) return SEC_FAIL("the shape is too large for memory");
    sec_tensor_get(gradient, sparse);
    const int status = scatter_rows(harness, input, sparse, values);
    free(sparse);
    return status;
}

static bool asks_for_gradient(const sec_signature *signature, const sec_arrays *results) {
    for (int i = 0; i < signature->inputs; i++)
        if (results->din[i]) return true;
    return false;
}

int sec_harness_run(sec_harness *harness, const sec_arrays *arguments, const sec_arrays *results) {
    const sec_signature *signature = &harness->subject->signature;
    sec_harness_set_arguments(harness, arguments);

    SEC_TRY(sec_harness_forward(harness));
    for (int o = 0; o < signature->outputs; o++)
        if (results->out[o]) sec_harness_get_out(harness, o, results->out[o]);
    if (!harness->has_backward || !asks_for_gradient(signature, results)) return 0;

    SEC_TRY(sec_harness_backward(harness));
    for (int i = 0; i < signature->inputs; i++)
        if (results->din[i]) SEC_TRY(sec_harness_get_din(harness, i, results->din[i]));
    return 0;
}

bool sec_harness_explain_fault(const sec_harness *harness, const void *address, sec_finding *finding) {
    const sec_pass pass = harness->subject->monitor->phase == SEC_IN_BACKWARD ? SEC_BACKWARD_PASS : SEC_FORWARD_PASS;
    return sec_call_buffers_explain_fault(&harness->buffers, pass, address, finding);
}
