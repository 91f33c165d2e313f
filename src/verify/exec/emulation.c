#include "verify/exec/emulation.h"

#include "core/text.h"

static const sec_emulator *emulator_of(const sec_call_buffers *buffers) {
    return buffers->subject->monitor ? buffers->launch->device->emulator : NULL;
}

static int show_tensor(const sec_call_buffers *buffers, sec_call_buffer *buffer, sec_pass pass) {
    char name[SEC_FINDING_TEXT_SIZE] = "";
    sec_call_buffer_name(buffers, buffer, name, sizeof name);

    const secant_tensor *tensor = buffer->memory.tensor;
    const int item_bytes = sec_dtype(tensor->dtype)->size;
    const sec_emulated_tensor shown = {
        .data = buffer->device_copy + (buffer->memory.elements - buffer->memory.begin),
        .bytes = (uint64_t)sec_tensor_span(tensor) * (uint64_t)item_bytes,
        .name = name,
        .item_bytes = buffer->role == SEC_WORKSPACE_BUFFER ? 0 : item_bytes,
        .tag = (int32_t)(buffer - buffers->all),
        .is_read_only = !sec_pass_may_write(buffers, buffer, pass) && !buffers->forgives_writes,
    };
    return emulator_of(buffers)->view(&shown, &buffer->device_elements);
}

int sec_emulation_show_tensors(sec_call_buffers *buffers, sec_pass pass) {
    for (int b = 0; b < buffers->count && emulator_of(buffers); b++)
        if (sec_call_buffer_is_used(&buffers->all[b])) SEC_TRY(show_tensor(buffers, &buffers->all[b], pass));
    return 0;
}

static const char *name_of_phase(sec_phase phase) {
    if (phase == SEC_IN_PREPARE) return "prepare";
    return sec_pass_name(phase == SEC_IN_BACKWARD ? SEC_BACKWARD_PASS : SEC_FORWARD_PASS);
}

static void point_at_tensor(const sec_call_buffers *buffers, const sec_emulator_report *report, sec_finding *finding) {
    if (report->tag < 0 || report->tag >= buffers->count) return;

    const sec_call_buffer *buffer = &buffers->all[report->tag];
    finding->tensor = buffer->tensor;
    finding->is_gradient = !sec_call_buffer_holds_values(buffer);
    if (report->element >= 0 && sec_tensor_is_contiguous(buffer->memory.tensor))
        sec_finding_at(finding, buffer->memory.tensor, report->element);
}

static void keep_report(void *context, const sec_emulator_report *report) {
    const sec_call_buffers *buffers = context;
    sec_monitor *monitor = buffers->subject->monitor;
    sec_finding *finding = &monitor->emulator_finding;
    monitor->emulator_outcome = report->outcome;
    if (report->outcome == SEC_EMULATOR_GAVE_UP) {
        SEC_PRINT(finding->what, "%s", report->what);
        return;
    }

    const sec_diagnosis diagnosis = sec_diagnosis_named(report->diagnosis);
    sec_found(finding, diagnosis, SEC_NO_TENSOR, false, "%s %s", name_of_phase(monitor->phase), report->what);
    SEC_PRINT(finding->why, "%s", report->why);
    memcpy(finding->source, report->source, sizeof finding->source);
    point_at_tensor(buffers, report, finding);
}

/* A long call is no hang as long as its blocks end. */
static void beat(void *context) {
    const sec_call_buffers *buffers = context;
    buffers->subject->monitor->calls++;
}

void sec_emulation_begin_call(sec_call_buffers *buffers) {
    if (!emulator_of(buffers)) return;

    const sec_emulator_watcher watcher = {
        .on_report = keep_report,
        .on_progress = beat,
        .context = buffers,
        .block_seconds = buffers->subject->monitor->block_seconds,
    };
    emulator_of(buffers)->watch(&watcher);
}

void sec_emulation_end_call(const sec_call_buffers *buffers) {
    if (emulator_of(buffers)) emulator_of(buffers)->watch(NULL);
}

int sec_emulation_verdict(const sec_monitor *monitor, bool has_failed, sec_finding *finding) {
    const int outcome = monitor ? monitor->emulator_outcome : SEC_EMULATOR_IS_SILENT;
    if (outcome == SEC_EMULATOR_GAVE_UP) return SEC_FAIL("%.*s", SEC_FINDING_TEXT_SIZE, monitor->emulator_finding.what);
    if (outcome != SEC_EMULATOR_FOUND && (outcome != SEC_EMULATOR_REFUSED || !has_failed)) return 0;

    *finding = monitor->emulator_finding;
    return SEC_FOUND;
}
