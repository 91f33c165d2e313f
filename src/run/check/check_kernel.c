/* Drives the checker over one loaded kernel, whose cases run in the worker. */
#include "run/check/check_kernel.h"

#include "core/text.h"
#include "run/check/check_result.h"
#include "verify/case/sweep.h"
#include "verify/check.h"
#include "verify/shrink.h"

#include <inttypes.h>
#include <stdlib.h>

/* The seconds that a sweep is to take on an emulated GPU. Its cases then run in the order of their worth. */
static const double EMULATED_SECONDS = 25;
static const double THOROUGH_FACTOR = 10;

static double time_limit_for(const sec_check_job *job) {
    const sec_check_settings *settings = job->settings;
    if (!job->isolate.info.is_device_emulated) return 0;
    if (settings->budget > 0) return settings->budget;
    return settings->thorough ? THOROUGH_FACTOR * EMULATED_SECONDS : EMULATED_SECONDS;
}

/* Combines what the target fixes with what the flags do. Returns SEC_UNSUPPORTED for a name that the kernel lacks. */
static int make_constraints(const sec_check_job *job, sec_constraints *constraints) {
    const sec_check_settings *settings = job->settings;
    const sec_signature *signature = &job->isolate.subject.signature;

    *constraints = job->isolate.constraints;
    constraints->seed = (uint64_t)settings->seed;
    constraints->thorough = settings->thorough;
    constraints->is_quick = settings->quick;
    constraints->stops_at_first = settings->quick;
    constraints->budget = settings->budget;
    constraints->time_limit = time_limit_for(job);
    SEC_TRY(sec_constrain_values(constraints, settings->values));
    constraints->has_layout = settings->layout != SEC_NOT_CHOSEN;
    if (constraints->has_layout) constraints->layout = (sec_layout)settings->layout;

    /* A device that offers its kernels for mixed precision has others too, and each declares its own. */
    const sec_target *target = &job->isolate.target;
    const bool is_offered_by_device = target->kind == SEC_TARGET_BUILT_IN && target->has_bf16_products;
    SEC_TRY(sec_parse_declared_precision(is_offered_by_device ? NULL : settings->precision, &constraints->declared));

    for (int k = 0; k < settings->shape.count; k++)
        SEC_TRY(sec_constrain_shape(signature, constraints, settings->shape.item[k]));
    for (int k = 0; k < settings->attributes.count; k++)
        SEC_TRY(sec_constrain_attributes(signature, constraints, settings->attributes.item[k]));

    for (int d = 0; d < signature->dims; d++)
        if (constraints->dim[d] == 0) constraints->dim[d] = job->isolate.info.default_dim[d];
    return 0;
}

static void run_isolated(void *job, const sec_case *test_case, sec_case_result *result) {
    sec_isolate_run(&((sec_check_job *)job)->isolate, test_case, result);
}

static void show_progress(void *context, const sec_case *test_case, double fraction_done) {
    const sec_check_job *job = context;
    const sec_kernel_info *info = &job->isolate.info;

    char line[512];
    SEC_PRINT(line, "%3.0f%%  %s  %s  ", 100 * fraction_done, info->name, sec_dtype(info->dtype)->name);
    sec_case_shape(&job->isolate.subject.signature, test_case, " ", line, sizeof line);
    job->settings->progress(line);
}

static sec_runner isolated_runner(sec_check_job *job) {
    return (sec_runner){
        .run = run_isolated, .context = job, .announce = job->settings->progress ? show_progress : NULL};
}

static int first_case_of_sweep(const sec_subject *subject, const sec_constraints *constraints, sec_case *first) {
    sec_case *cases;
    int64_t count;
    if (sec_sweep(subject, constraints, &cases, &count)) return SEC_FAILED;

    *first = cases[0];
    free(cases);
    return 0;
}

/* Runs a case so that the worker writes its tensors to the target's `save` file. */
static int save_case(sec_check_job *job, sec_case test_case, sec_case_purpose purpose) {
    test_case.purpose = purpose;
    test_case.saves = true;
    test_case.explains = true;

    sec_case_result case_result;
    sec_isolate_run(&job->isolate, &test_case, &case_result);
    return case_result.verdict == SEC_ERROR ? SEC_FAIL("%s", case_result.finding.what) : 0;
}

/* Saves the tensors of a failing case. With --save NAME.h5, a second failure goes to NAME-2.h5, and so on. */
static int save_failure(sec_check_job *job, const sec_case *test_case, sec_result *result) {
    job->saved_files++;
    if (job->saved_files > 1) {
        const char *path = job->settings->save;
        const char *suffix = strrchr(path, '.');
        if (!suffix || strchr(suffix, '/')) suffix = path + strlen(path);
        SEC_PRINT(job->isolate.target.save, "%.*s-%" PRId64 "%s", (int)(suffix - path), path, job->saved_files, suffix);
    }

    SEC_TRY(save_case(job, *test_case, SEC_CHECK_CASE));
    sec_put_text(result, "saved", "%s", job->isolate.target.save);
    return 0;
}

/* Writes the inputs of the kernel's first case. Only the first kernel of a target gets a file. */
static int write_inputs(sec_check_job *job, const sec_constraints *constraints) {
    if (job->saved_files > 0) return 0;
    job->saved_files++;

    const sec_subject *subject = &job->isolate.subject;
    sec_case test_case;
    SEC_TRY(first_case_of_sweep(subject, constraints, &test_case));
    SEC_TRY(save_case(job, test_case, SEC_SAVE_INPUTS));

    const sec_kernel_info *info = &job->isolate.info;
    const char *path = job->settings->write_inputs;
    char shape[512] = "";
    sec_case_shape(&subject->signature, &test_case, " ", shape, sizeof shape);
    sec_put_text(&job->report->top, "summary", "wrote the inputs of %s in %s at %s to %s; nothing was checked",
                 info->name, sec_dtype(info->dtype)->name, shape, path);
    job->report->brief = true;

    sec_result *result = sec_check_result_begin(job);
    sec_put_text(result, "saved", "%s", path);
    sec_result_add(job->report, result, SEC_PASS);
    return 0;
}

/* Checks the shape that is about to be timed, and replaces the kernel's result if that fails. The shape may lie outside
 * the sweep, and a time means nothing where the kernel is wrong. */
static void check_timed_shape(sec_check_job *job, const sec_constraints *constraints,
                              sec_kernel_result *kernel_result) {
    const sec_subject *subject = &job->isolate.subject;
    sec_case test_case = sec_timing_case(subject, constraints);
    test_case.purpose = SEC_CHECK_CASE;

    sec_case_result case_result;
    sec_isolate_run(&job->isolate, &test_case, &case_result);
    if (case_result.verdict != SEC_FINDING) return;

    const sec_runner runner = isolated_runner(job);
    sec_reach_verdict(subject, &test_case, &case_result, 1, kernel_result);
    sec_shrink(subject, constraints, &runner, kernel_result);
}

static void time_kernel(sec_check_job *job, const sec_constraints *constraints, sec_result *result) {
    if (job->isolate.info.is_device_emulated) {
        sec_add_warning(result, "an emulated GPU is not timed");
        return;
    }

    const sec_case test_case = sec_timing_case(&job->isolate.subject, constraints);
    sec_case_result timing;
    sec_isolate_run(&job->isolate, &test_case, &timing);
    sec_put_timing(result, job, &test_case, &timing);
}

/* Completes and adds the result for a kernel that has been checked. It is added even if saving its failure fails. */
static int finish_result(sec_check_job *job, const sec_kernel_result *kernel_result, sec_result *result) {
    const sec_verdict verdict = kernel_result->verdict;
    const bool saves = verdict == SEC_FINDING && job->settings->save;
    const int status = saves ? save_failure(job, &kernel_result->smallest, result) : 0;
    if (job->settings->progress) job->settings->progress("");
    sec_result_add(job->report, result, verdict);

    if (verdict == SEC_FINDING || verdict == SEC_ERROR) sec_isolate_restart(&job->isolate);
    return status;
}

static int check_by_sweep(sec_check_job *job, const sec_constraints *constraints) {
    const bool is_timed = job->settings->bench;
    const sec_runner runner = isolated_runner(job);

    sec_kernel_result kernel_result;
    sec_check(&job->isolate.subject, constraints, &runner, &kernel_result);
    const bool can_be_timed = kernel_result.verdict == SEC_PASS && !job->isolate.info.is_device_emulated;
    if (is_timed && can_be_timed) check_timed_shape(job, constraints, &kernel_result);

    sec_result *result = sec_check_result_begin(job);
    sec_put_kernel_result(result, job, &kernel_result);
    if (is_timed && kernel_result.verdict == SEC_PASS) time_kernel(job, constraints, result);
    return finish_result(job, &kernel_result, result);
}

static bool has_any_result(const sec_kernel_info *info) {
    for (int tensor = 0; tensor < SEC_MAX_TENSORS; tensor++)
        if (info->has_result[tensor]) return true;
    return false;
}

/* Judges the results that another program left in the target's file. They make one case, whose shape the file fixes. */
static int check_stored_results(sec_check_job *job, const sec_constraints *constraints) {
    if (!has_any_result(&job->isolate.info)) {
        sec_add_missing_results(job);
        return 0;
    }

    const sec_runner runner = isolated_runner(job);
    sec_kernel_result kernel_result;
    sec_check_computed(&job->isolate.subject, constraints, &runner, &kernel_result);

    sec_result *result = sec_check_result_begin(job);
    sec_put_kernel_result(result, job, &kernel_result);
    const int status = finish_result(job, &kernel_result, result);
    sec_add_missing_results(job);
    return status;
}

int sec_check_loaded_kernel(sec_check_job *job) {
    sec_constraints constraints;
    const int status = make_constraints(job, &constraints);
    if (status == SEC_UNSUPPORTED) {
        if (!*job->flag_mismatch) SEC_PRINT(job->flag_mismatch, "%s", sec_message());
        return 0;
    }

    job->matched_kernels++;
    if (status) return status;

    if (job->settings->write_inputs) return write_inputs(job, &constraints);
    if (job->isolate.target.has_results) return check_stored_results(job, &constraints);
    return check_by_sweep(job, &constraints);
}
