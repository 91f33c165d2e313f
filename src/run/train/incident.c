/* What went wrong in a training step, and what was judged without fault, as results. */
#include "core/text.h"
#include "run/common/backends.h"
#include "run/common/saved_tensors.h"
#include <limits.h>
#include "run/train/training.h"

#include <inttypes.h>
#include <math.h>

/* With no --save, the file goes beside the checkpoint. */
static void name_file(const sec_training_flags *flags, const sec_trainer *t, const sec_incident *incident, char *path,
                      size_t size) {
    const char *out = t->config.out, *end = out ? strrchr(out, '/') : NULL;
    if (flags->save)
        sec_append(path, size, "%s", flags->save);
    else
        sec_append(path, size, "%.*ssecant-step-%" PRId64 "-%s.h5",
                   end && !memchr(out, '%', (size_t)(end - out)) ? (int)(end + 1 - out) : 0, out ? out : "",
                   incident->step, incident->op);
    if (t->ranks.rank) sec_append(path, size, ".rank%d", t->ranks.rank);
}

/* The reference also tells a kernel's own NaN from one that these inputs truly give. */
static void save(const sec_training_flags *flags, const sec_trainer *t, sec_incident *incident, sec_result *result) {
    const sec_node *node = incident->call.node;
    char path[PATH_MAX] = "", replay[3 * PATH_MAX] = "";
    sec_case_result outcome;
    name_file(flags, t, incident, path, sizeof path);
    const int status = sec_call_record_judge(&incident->call, sec_saved_write, &(sec_saving){path, node->origin}, &outcome);
    if (incident->finding.diagnosis == SEC_NONFINITE && !*incident->finding.why && !status)
        SEC_PRINT(incident->finding.why,
                  outcome.verdict == SEC_FINDING
                      ? "the kernel's own fault, since the reference is finite on these inputs"
                      : "no fault of the kernel: these inputs leave the range of %s in the reference too",
                  sec_dtype(node->kernel->dtype)->name);
    if (status) return sec_put_text(result, "warning", "the call's tensors were not saved: %s", sec_message());
    const char *words[] = {flags->program, "check", "--op", incident->op, path};
    for (int k = 0; k < SEC_COUNT(words); k++) sec_append_word(replay, sizeof replay, words[k]);
    sec_put_text(result, "saved", "%s", path);
    sec_put_text(result, "replay", "%s", replay);
}

void sec_put_incident(const sec_training_flags *flags, const sec_trainer *t, const sec_incident *found,
                      const char *lead, sec_result *result) {
    sec_incident incident = *found;
    const sec_node *node = incident.call.node;
    const sec_device *device = incident.call.graph->memory.device;
    const char *pass = incident.pass ? "backward" : "forward";
    char layer[64] = "", text[4096] = "", place[128] = "";
    sec_incident_layer(&incident, layer, sizeof layer);
    if (t && incident.call.call_number[0]) save(flags, t, &incident, result);
    if (t && t->replicas > 1) SEC_PRINT(place, ", replica %d", incident.call.graph->tracking.replica);
    if (incident.time_step >= 0) SEC_APPEND(place, ", time step %" PRId64, incident.time_step);
    if (lead) SEC_PRINT(text, "%s\n", lead);
    SEC_APPEND(text, "step %" PRId64 ", layer %s, %s", incident.step, layer, incident.op);
    if (incident.op == node->kernel->op) SEC_APPEND(text, " %s (%s)", pass, node->origin);
    SEC_APPEND(text, " on %s%s\n", device->name, place);
    sec_finding_describe(&incident.finding, text, sizeof text);
    if (*incident.details) SEC_APPEND(text, "\n%s", incident.details);
    sec_put_text(result, "message", "%s", text);
    sec_put_integer(result, "step", incident.step);
    sec_put_text(result, "layer", "%s", layer);
    sec_put_text(result, "op", "%s", incident.op);
    sec_put_text(result, "pass", "%s", pass);
    sec_put_text(result, "kernel", "%s", node->origin);
    sec_put_text(result, "dtype", "%s", sec_dtype(node->kernel->dtype)->name);
    sec_put_text(result, "device", "%s", device->name);
    sec_put_integer(result, "replica", (t ? t->ranks.rank * t->replicas : 0) + incident.call.graph->tracking.replica);
    if (incident.time_step >= 0) sec_put_integer(result, "time_step", incident.time_step);
    sec_put_text(result, "tensor", "%s", incident.tensor);
    sec_put_list(result, "index", incident.finding.index, SEC_MAX(incident.finding.rank, 0));
    sec_put_text(result, "diagnosis", "%s", sec_diagnosis_name(incident.finding.diagnosis));
    if (incident.finding.has_values)
        sec_put_real(result, "got", incident.finding.got), sec_put_real(result, "expected", incident.finding.expected);
}

void sec_add_crash(sec_report *report, const sec_plugin_call *call, const char *message, const char *replay) {
    sec_result *result = sec_result_begin(report, report->command);
    sec_incident incident;
    sec_finding finding;
    sec_found(&finding, SEC_CRASH, -1, call->pass, "%s", message);
    sec_incident_init(&incident, &(sec_call_record){call->graph, call->node, .call_number = {0}}, &finding, call->node->step + 1);
    sec_put_text(result, "replay", "%s", replay);
    sec_put_incident(NULL, NULL, &incident, NULL, result);
    sec_result_add(report, result, SEC_FINDING);
}

void sec_add_tallies(sec_report *report, const sec_audit *audit, const sec_device *device, const char *devices) {
    for (const sec_kernel_tally *tally = audit->tally; tally < audit->tally + audit->tallies; tally++) {
        sec_result *result = sec_result_begin(report, tally->op);
        const bool is_open = 2 * tally->unjudged > tally->calls;
        char detail[PATH_MAX];
        sec_put_text(result, "dtype", "%s", sec_dtype(tally->dtype)->name);
        sec_put_text(result, "device", "%s", devices);
        sec_put_text(result, "kernel", "%s", tally->origin);
        if (*device->note) sec_put_text(result, "ran_on", "%s", device->note);
        sec_put_real(result, "resolution", tally->resolution);
        sec_put_real(result, "share", tally->bound_fraction);
        sec_put_integer(result, "calls", tally->calls);
        sec_put_integer(result, "unjudged", tally->unjudged);
        SEC_PRINT(detail, "resolution %.0e in %" PRId64 " calls of %s", tally->resolution, tally->calls, tally->origin);
        if (tally->unjudged) SEC_APPEND(detail, ", %" PRId64 " not judged", tally->unjudged);
        sec_put_text(result, is_open ? "message" : "_detail", "%s",
                     is_open ? "rounding drowns a result of most calls" : detail);
        sec_result_add(report, result, is_open ? SEC_INCONCLUSIVE : SEC_PASS);
    }
}
