/* Turns an incident into the fields of a result, and saves its call so that `secant check` can replay it. */
#include "run/train/incident.h"

#include "core/text.h"
#include "run/common/saved_tensors.h"

#include <inttypes.h>
#include <limits.h>

/* Where a process stands in a job. */
typedef struct {
    int rank;
    int replicas; /* in each rank */
} job_position;

/* Returns the length of the folder in a checkpoint's name, with its slash; or 0 if it has none, or one for each
 * step. */
static int fixed_folder_length(const char *out) {
    const char *last_slash = strrchr(out, '/');
    if (!last_slash || memchr(out, '%', (size_t)(last_slash - out))) return 0;
    return (int)(last_slash + 1 - out);
}

/* Appends the name of the file for an incident's tensors. With no --save, that goes beside the checkpoint. */
static void append_saved_path(char *path, size_t size, const sec_training_flags *flags, const sec_trainer_setup *setup,
                              const sec_incident *incident) {
    if (flags->save) {
        sec_append(path, size, "%s", flags->save);
    } else {
        const char *out = setup->config->out ? setup->config->out : "";
        sec_append(path, size, "%.*ssecant-step-%" PRId64 "-%s.h5", fixed_folder_length(out), out, incident->step,
                   incident->op);
    }

    if (setup->rank != 0) sec_append(path, size, ".rank%d", setup->rank);
}

/* Says whether a NaN or an Inf is the kernel's own, or one that its inputs truly give, as the reference has shown. */
static void explain_nonfinite(sec_incident *incident, sec_verdict against_reference) {
    sec_finding *finding = &incident->finding;
    if (finding->diagnosis != SEC_NONFINITE || *finding->why) return;

    if (against_reference == SEC_FINDING)
        SEC_PRINT(finding->why, "the kernel's own fault, since the reference is finite on these inputs");
    else
        SEC_PRINT(finding->why, "no fault of the kernel: these inputs leave the range of %s in the reference too",
                  sec_dtype(incident->call.node->kernel->dtype)->name);
}

/* Appends the command that judges a saved call, at the precision that its kernel declares. */
static void append_replay(char *line, size_t size, const char *program, const sec_incident *incident,
                          const char *path) {
    const char *const words[] = {program, "check", "--op", incident->op, path};
    for (int k = 0; k < SEC_COUNT(words); k++) sec_append_word(line, size, words[k]);

    const char *precision = sec_precision_declared_by(incident->call.node->kernel);
    if (!precision || !*precision) return;

    sec_append_word(line, size, "--precision");
    sec_append_word(line, size, precision);
}

/* Judges the incident's call and saves its tensors, and gives the result the file and the command that replays it. */
static void save_call(sec_result *result, const sec_training_flags *flags, const sec_trainer_setup *setup,
                      sec_incident *incident) {
    char path[PATH_MAX] = "";
    append_saved_path(path, sizeof path, flags, setup, incident);

    sec_saving saving = {.path = path, .kernel = incident->call.node->origin};
    sec_case_result judged;
    if (sec_call_record_judge(&incident->call, sec_saved_write, &saving, &judged) != 0) {
        sec_put_text(result, "warning", "the call's tensors were not saved: %s", sec_message());
        return;
    }
    explain_nonfinite(incident, judged.verdict);

    char replay[3 * PATH_MAX] = "";
    append_replay(replay, sizeof replay, flags->program, incident, path);
    sec_put_text(result, "saved", "%s", path);
    sec_put_text(result, "replay", "%s", replay);
}

/* Appends a line such as "step 7, layer lstm0, lstm backward (mine.c) on cpu:1, replica 1, time step 3". */
static void append_place(char *text, size_t size, const sec_incident *incident, const char *layer, int replicas) {
    const sec_node *node = incident->call.node;
    const sec_graph *graph = incident->call.graph;
    sec_append(text, size, "step %" PRId64 ", layer %s, %s", incident->step, layer, incident->op);

    /* An incident between two calls, such as in a sum over replicas, has no pass and no kernel. */
    const bool is_in_call = incident->op == node->kernel->op;
    if (is_in_call) sec_append(text, size, " %s (%s)", sec_pass_name(incident->pass), node->origin);

    sec_append(text, size, " on %s", sec_graph_device(graph)->name);
    if (replicas > 1) sec_append(text, size, ", replica %d", graph->tracking.replica);
    if (incident->time_step != SEC_NO_TIME_STEP) sec_append(text, size, ", time step %" PRId64, incident->time_step);
    sec_append(text, size, "\n");
}

static void put_incident(sec_result *result, const sec_incident *incident, job_position position, const char *heading) {
    const sec_node *node = incident->call.node;
    const sec_graph *graph = incident->call.graph;
    const sec_finding *finding = &incident->finding;

    char layer[64] = "";
    sec_incident_layer(incident, layer, sizeof layer);

    char message[4096] = "";
    if (heading) SEC_APPEND(message, "%s\n", heading);
    append_place(message, sizeof message, incident, layer, position.replicas);
    sec_finding_describe(finding, message, sizeof message);
    if (*incident->details) SEC_APPEND(message, "\n%s", incident->details);
    sec_put_text(result, "message", "%s", message);

    sec_put_integer(result, "step", incident->step);
    sec_put_text(result, "layer", "%s", layer);
    sec_put_text(result, "op", "%s", incident->op);
    sec_put_text(result, "pass", "%s", sec_pass_name(incident->pass));
    sec_put_text(result, "kernel", "%s", node->origin);
    sec_put_text(result, "dtype", "%s", sec_dtype(node->kernel->dtype)->name);
    sec_put_text(result, "device", "%s", sec_graph_device(graph)->name);
    sec_put_integer(result, "replica", position.rank * position.replicas + graph->tracking.replica);
    if (incident->time_step != SEC_NO_TIME_STEP) sec_put_integer(result, "time_step", incident->time_step);

    sec_put_text(result, "tensor", "%s", incident->tensor);
    sec_put_list(result, "index", finding->index, finding->rank);
    sec_put_text(result, "diagnosis", "%s", sec_diagnosis_name(finding->diagnosis));
    if (finding->has_values) {
        sec_put_real(result, "got", finding->got);
        sec_put_real(result, "expected", finding->expected);
    }
}

void sec_put_training_fault(sec_result *result, const sec_training_flags *flags, const sec_trainer *trainer,
                            const char *heading) {
    const sec_diagnosis diagnosis = sec_trainer_has_crashed(trainer) ? SEC_CRASH : SEC_NONFINITE;
    sec_put_text(result, "diagnosis", "%s", sec_diagnosis_name(diagnosis));
    sec_put_text(result, "replay", "%s", flags->command);
    if (!sec_trainer_incident(trainer)) return;

    const sec_trainer_setup setup = sec_trainer_setup_of(trainer);
    sec_incident incident = *sec_trainer_incident(trainer);
    const bool has_tensors = incident.call.call_number[SEC_FORWARD_PASS] != 0;
    if (has_tensors) save_call(result, flags, &setup, &incident);

    put_incident(result, &incident, (job_position){.rank = setup.rank, .replicas = setup.replicas}, heading);
}

void sec_add_crash(sec_report *report, const sec_plugin_call *call, const char *message, const char *replay) {
    sec_finding finding;
    sec_found(&finding, SEC_CRASH, SEC_NO_TENSOR, call->pass == SEC_BACKWARD_PASS, "%s", message);

    sec_incident incident;
    const sec_call_record record = {.graph = call->graph, .node = call->node};
    sec_incident_init(&incident, &record, &finding, call->node->step + 1);

    /* The handler of a crash has no trainer to ask for the position in the job. */
    sec_result *result = sec_result_begin(report, report->command);
    sec_put_text(result, "replay", "%s", replay);
    put_incident(result, &incident, (job_position){.rank = 0, .replicas = 1}, NULL);
    sec_result_add(report, result, SEC_FINDING);
}
