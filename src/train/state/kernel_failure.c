/* Turns the failure of a kernel into a finding, with an incident if the kernel is a plug-in's. */
#include "train/state/kernel_failure.h"

#include <inttypes.h>

static void record_failed_call(const sec_plugin_call *call, sec_incident *incident) {
    sec_finding error_code;
    sec_found(&error_code, SEC_ERROR_CODE, SEC_NO_TENSOR, false, "%s", sec_message());
    const sec_finding *finding = call->finding ? call->finding : &error_code;

    const sec_call_record record = {.graph = call->graph, .node = call->node};
    sec_incident_init(incident, &record, finding, call->node->step + 1);
    incident->pass = call->pass;
}

int sec_report_kernel_failure(sec_trainer_state *state, int status) {
    const int64_t step = state->counts.calling_step + 1;
    if (status == SEC_UNSUPPORTED)
        return SEC_FAIL("a kernel declined its case at step %" PRId64 ": %s", step, sec_message());
    if (status != SEC_KERNEL_ERROR && status != SEC_FAULTED) return status;

    state->fault.is_crash = true;
    const sec_plugin_call *failed_call = state->plugins.watch.failed_call;
    if (!failed_call) return SEC_STATUS(SEC_FOUND, "a kernel failed at step %" PRId64 ": %s", step, sec_message());

    record_failed_call(failed_call, &state->fault.incident);
    return SEC_STATUS(SEC_FOUND, "a plug-in failed");
}
