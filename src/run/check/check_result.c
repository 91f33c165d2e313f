/* Turns what the checker found into the fields of results. */
#include "run/check/check_result.h"

#include "core/text.h"
#include "run/check/replay.h"
#include "run/common/json.h"
#include "run/common/saved_tensors.h"
#include "verify/headline.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>

/* How the time of one pass is reported. */
typedef struct {
    const char *label; /* in the message */
    const char *key;
    const char *baseline_key;
} timing_names;

static const timing_names forward_timing = {
    .label = " forward",
    .key = "forward_ms",
    .baseline_key = "built_in_forward_ms",
};

static const timing_names backward_timing = {
    .label = "; backward",
    .key = "backward_ms",
    .baseline_key = "built_in_backward_ms",
};

sec_result *sec_check_result_begin(const sec_check_job *job) {
    const sec_kernel_info *info = &job->isolate.info;
    const char *name = !info->exists && job->target_name ? job->target_name : info->name;
    sec_result *result = sec_result_begin(job->report, name);

    if (job->target_name) sec_put_text(result, "target", "%s", job->target_name);
    if (info->exists) sec_put_text(result, "dtype", "%s", sec_dtype(info->dtype)->name);
    if (*info->device) sec_put_text(result, "device", "%s", info->device);
    if (info->rows_left_out > 0) sec_put_integer(result, "rows_left_out", info->rows_left_out);
    if (*info->device_note) sec_put_text(result, "ran_on", "%s", info->device_note);
    if (info->is_device_emulated) sec_put_json_value(result, "emulated", json_true());
    sec_put_real(result, "resolution", INFINITY);
    return result;
}

/* Returns the lines of source that a finding names. Jansson leaves out a path that is not UTF-8. */
static json_t *lines_as_json(const sec_finding *finding) {
    json_t *lines = json_array();
    for (int k = 0; k < SEC_COUNT(finding->source); k++)
        if (*finding->source[k]) json_array_append_new(lines, json_string(finding->source[k]));
    return lines;
}

static void put_finding(sec_result *result, const sec_signature *signature, const sec_finding *finding) {
    if (finding->tensor == SEC_NO_TENSOR) {
        sec_put_nothing(result, "tensor");
    } else {
        sec_put_text(result, "tensor", "%s", signature->tensor[finding->tensor].name);
    }
    sec_put_list(result, "index", finding->index, finding->rank);
    sec_put_text(result, "diagnosis", "%s", sec_diagnosis_name(finding->diagnosis));

    char message[1024] = "";
    sec_finding_describe(finding, message, sizeof message);
    sec_put_text(result, "message", "%s", message);

    json_t *lines = lines_as_json(finding);
    if (json_array_size(lines) > 0) sec_put_json_value(result, "lines", lines);
    json_decref(lines);

    if (finding->has_values) {
        sec_put_real(result, "got", finding->got);
        sec_put_real(result, "expected", finding->expected);
    }
}

static json_t *index_as_json(const sec_finding *finding) {
    json_t *index = json_array();
    for (int axis = 0; axis < finding->rank; axis++) json_array_append_new(index, json_integer(finding->index[axis]));
    return index;
}

static json_t *further_fault_as_json(const sec_check_job *job, const sec_further_fault *fault) {
    const sec_signature *signature = &job->isolate.subject.signature;
    const sec_finding *finding = &fault->finding;
    const char *tensor = finding->tensor == SEC_NO_TENSOR ? NULL : signature->tensor[finding->tensor].name;

    char message[1024] = "";
    char shape[1024] = "";
    sec_finding_describe(finding, message, sizeof message);
    sec_case_shape(signature, &fault->smallest, " ", shape, sizeof shape);

    json_t *object = json_pack("{s:s?, s:o, s:s, s:s, s:s, s:s}", "tensor", tensor, "index", index_as_json(finding),
                               "diagnosis", sec_diagnosis_name(finding->diagnosis), "message", message, "case", shape,
                               "values", sec_value_names[fault->smallest.values]);

    if (*finding->source[0]) json_object_set_new(object, "lines", lines_as_json(finding));

    /* The replay has the user's paths, which jansson leaves out if they are not UTF-8. */
    char replay[SEC_REPLAY_SIZE] = "";
    sec_append_case_replay(replay, sizeof replay, job, &fault->smallest);
    json_object_set_new(object, "replay", json_string(replay));
    return object;
}

static void put_further_faults(sec_result *result, const sec_check_job *job, const sec_kernel_result *kernel_result) {
    json_t *faults = json_array();
    for (int f = 0; f < kernel_result->further_count; f++)
        json_array_append_new(faults, further_fault_as_json(job, &kernel_result->further[f]));
    sec_put_json_value(result, "further", faults);
    json_decref(faults);

    char lines[SEC_MOST_FURTHER_FAULTS * 1024] = "";
    sec_describe_further_faults(&job->isolate.subject, kernel_result, lines, sizeof lines);
    if (*lines) sec_put_text(result, "_further", "%s", lines);
}

/* People are told only of a plug-in that has passed. */
static void put_coverage(sec_result *result, const sec_check_job *job, const sec_kernel_result *kernel_result) {
    const sec_signature *signature = &job->isolate.subject.signature;
    const sec_coverage *covered = &kernel_result->covered;
    if (covered->elements == 0) return;

    json_t *sizes = json_object();
    for (int d = 0; d < signature->dims; d++)
        json_object_set_new(sizes, signature->dim[d].name, json_integer(covered->dim[d]));
    sec_put_json_value(result, "covered", sizes);
    sec_put_integer(result, "largest_tensor", covered->elements);
    json_decref(sizes);
    if (kernel_result->verdict != SEC_PASS || job->isolate.target.kind != SEC_TARGET_PLUGIN) return;

    char line[1024] = "";
    sec_describe_coverage(signature, covered, line, sizeof line);
    sec_put_text(result, "_covered", "%s", line);
}

void sec_add_warning(sec_result *result, const char *warning) {
    const char *earlier = sec_result_text(result, "warning");
    sec_put_text(result, "warning", "%s%s%s", earlier ? earlier : "", earlier ? "\n" : "", warning);
}

static void put_remarks(sec_result *result, const sec_emulator_remarks *remarks,
                        const sec_kernel_result *kernel_result) {
    const bool has_wrong_value = kernel_result->verdict == SEC_FINDING && kernel_result->finding.is_wrong_value;
    const bool may_be_explained = has_wrong_value && !sec_is_declared(&kernel_result->declared);
    if (*remarks->warning) sec_add_warning(result, remarks->warning);
    if (*remarks->coarse_instruction && may_be_explained) sec_add_warning(result, remarks->coarse_instruction);
}

static void put_failure(sec_result *result, const sec_check_job *job, const sec_kernel_result *kernel_result) {
    const sec_signature *signature = &job->isolate.subject.signature;
    put_finding(result, signature, &kernel_result->finding);

    char shape[1024] = "";
    sec_case_shape(signature, &kernel_result->smallest, " ", shape, sizeof shape);
    sec_put_text(result, "case", "%s", shape);

    char replay[SEC_REPLAY_SIZE] = "";
    sec_append_case_replay(replay, sizeof replay, job, &kernel_result->smallest);
    sec_put_text(result, "replay", "%s", replay);
    put_further_faults(result, job, kernel_result);
}

static const char *reference_name(const sec_subject *subject) {
    if (sec_subject_has_built_in_reference(subject)) return "built-in";
    return sec_subject_has_user_reference(subject) ? "own" : "none";
}

/* Sets the line that sums up a result. For a pass or a failure it stands after the name, and otherwise it is the reason
 * for the verdict. */
static void put_headline(sec_result *result, const sec_check_job *job, const sec_kernel_result *kernel_result) {
    const char *device_note = job->isolate.info.device_note;
    char headline[1024] = "";
    sec_kernel_result_headline(&job->isolate.subject, kernel_result, headline, sizeof headline);
    if (*device_note) SEC_APPEND(headline, "   [%s]", device_note);

    const int64_t rows_left_out = job->isolate.info.rows_left_out;
    if (rows_left_out > 0)
        SEC_APPEND(headline, "   [without the last %" PRId64 " rows of the embedding]", rows_left_out);

    const bool is_decided = kernel_result->verdict == SEC_PASS || kernel_result->verdict == SEC_FINDING;
    sec_put_text(result, is_decided ? "_detail" : "message", "%s", headline);
}

void sec_put_kernel_result(sec_result *result, const sec_check_job *job, const sec_kernel_result *kernel_result) {
    sec_put_real(result, "resolution", kernel_result->resolution);
    sec_put_real(result, "worst_resolution", kernel_result->worst_resolution);
    if (sec_is_declared(&kernel_result->declared))
        sec_put_text(result, "precision", "%s", kernel_result->declared.name);
    sec_put_integer(result, "cases", kernel_result->cases);
    sec_put_integer(result, "unjudged", kernel_result->unjudged);
    sec_put_integer(result, "unsupported", kernel_result->unsupported);
    sec_put_integer(result, "forwards", kernel_result->forwards);
    sec_put_integer(result, "backwards", kernel_result->backwards);
    sec_put_real(result, "share", kernel_result->bound_fraction);
    sec_put_text(result, "reference", "%s", reference_name(&job->isolate.subject));

    put_headline(result, job, kernel_result);
    put_coverage(result, job, kernel_result);
    if (*kernel_result->warnings) sec_add_warning(result, kernel_result->warnings);
    if (job->isolate.info.is_device_emulated) put_remarks(result, &job->isolate.mailbox->remarks, kernel_result);
    if (kernel_result->verdict == SEC_FINDING) put_failure(result, job, kernel_result);
}

/* Sets the fields for the time of one pass, and appends it to the message. `baseline_seconds` may be NULL. */
static void put_pass_time(sec_result *result, const timing_names *names, double seconds, const double *baseline_seconds,
                          char *message, size_t size) {
    const double milliseconds = 1e3 * seconds;
    sec_put_real(result, names->key, milliseconds);
    sec_append(message, size, "%s %.3g ms", names->label, milliseconds);
    if (!baseline_seconds) return;

    const double baseline_milliseconds = 1e3 * *baseline_seconds;
    sec_put_real(result, names->baseline_key, baseline_milliseconds);
    sec_append(message, size, ", %.3g times the built-in's %.3g ms", milliseconds / baseline_milliseconds,
               baseline_milliseconds);
}

void sec_put_timing(sec_result *result, const sec_check_job *job, const sec_case *test_case,
                    const sec_case_result *timing) {
    const sec_subject *subject = &job->isolate.subject;
    char shape[256] = "";
    sec_case_shape(&subject->signature, test_case, " ", shape, sizeof shape);
    if (timing->verdict != SEC_PASS) {
        char warning[1024];
        SEC_PRINT(warning, "it could not be timed at %s: %s", shape, timing->finding.what);
        sec_add_warning(result, warning);
        return;
    }
    sec_put_text(result, "timed_at", "%s", shape);

    char message[1024];
    SEC_PRINT(message, "at %s:", shape);
    const bool has_baseline = subject->baseline != NULL;
    put_pass_time(result, &forward_timing, timing->kernel_seconds.forward,
                  has_baseline ? &timing->baseline_seconds.forward : NULL, message, sizeof message);
    if (subject->kernel.backward)
        put_pass_time(result, &backward_timing, timing->kernel_seconds.backward,
                      has_baseline ? &timing->baseline_seconds.backward : NULL, message, sizeof message);

    if (!has_baseline && job->isolate.target.kind == SEC_TARGET_PLUGIN)
        SEC_APPEND(message, "; this device has no built-in kernel to compare it with");
    sec_put_text(result, "message", "%s", message);
}

void sec_add_load_failure(const sec_check_job *job, int status) {
    sec_result *result = sec_check_result_begin(job);
    sec_put_text(result, "message", "%s", sec_message());

    if (status == SEC_DAMAGED) {
        sec_put_nothing(result, "tensor");
        sec_put_list(result, "index", NULL, 0);
        sec_put_text(result, "diagnosis", "checksum");
        sec_put_target_replay(result, job);
        sec_result_add(job->report, result, SEC_FINDING);
        return;
    }

    if (job->isolate.info.is_device_absent) sec_put_text(result, "cause", "absent");
    sec_result_add(job->report, result, status == SEC_UNSUPPORTED ? SEC_SKIP : SEC_ERROR);
}

void sec_add_missing_results(const sec_check_job *job) {
    const sec_subject *subject = &job->isolate.subject;
    const sec_signature *signature = &subject->signature;

    for (int tensor = 0; tensor < signature->inputs + signature->outputs; tensor++) {
        /* The result that belongs to an input is its gradient. */
        const bool is_gradient = tensor < signature->inputs;
        const bool is_expected = is_gradient
                                     ? sec_subject_differentiates(subject, tensor) && !job->isolate.info.is_forward_only
                                     : !signature->tensor[tensor].saved;
        if (!is_expected || job->isolate.info.has_result[tensor]) continue;

        char name[2 * SEC_NAME_SIZE] = "";
        sec_saved_name(signature, tensor, is_gradient, name, sizeof name);
        sec_result *result = sec_result_begin(job->report, name);
        sec_put_text(result, "message", "it is not in %s, so it was not judged", job->target_name);
        sec_result_add(job->report, result, is_gradient ? SEC_SKIP : SEC_INCONCLUSIVE);
    }
}
