#include "run/check/check.h"

#include "core/text.h"
#include "ops/op.h"
#include "run/common/backends.h"
#include "run/common/compile.h"
#include "store/replace.h"
#include "verify/shrink.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static void add_message(sec_check_job *job, sec_verdict verdict, const char *diagnosis) {
    sec_result *result = sec_check_result(job);
    sec_put_text(result, "message", "%s", sec_message());
    if (diagnosis) {
        char replay[2 * PATH_MAX] = "";
        const char *words[] = {job->settings->program, "check", job->target};
        for (int k = 0; k < SEC_COUNT(words) && words[k]; k++) sec_append_word(replay, sizeof replay, words[k]);
        sec_put_nothing(result, "tensor");
        sec_put_list(result, "index", NULL, 0);
        sec_put_text(result, "diagnosis", "%s", diagnosis);
        sec_put_text(result, "replay", "%s", replay);
    }
    sec_result_add(job->report, result, verdict);
}

static int keep(sec_check_job *job, sec_case at, bool only_keep) {
    sec_case_result outcome;
    at.saves = at.explains = true;
    at.purpose = only_keep ? SEC_SAVE_INPUTS : SEC_CHECK_CASE;
    sec_isolate_run(&job->isolate, &at, &outcome);
    return outcome.verdict == SEC_ERROR ? SEC_FAIL("%s", outcome.finding.what) : 0;
}

/* The second failure goes to NAME-2.h5, and so on. */
static int save_failure(sec_check_job *job, const sec_kernel_result *conclusion, sec_result *result) {
    const char *path = job->settings->save, *dot = strrchr(path, '.');
    if (!dot || strchr(dot, '/')) dot = path + strlen(path);
    if (job->saves++)
        SEC_PRINT(job->isolate.target.save, "%.*s-%" PRId64 "%s", (int)(dot - path), path, job->saves, dot);
    SEC_TRY(keep(job, conclusion->smallest, false));
    sec_put_text(result, "saved", "%s", job->isolate.target.save);
    return 0;
}

static int first_case(const sec_check_job *job, const sec_constraints *plan, sec_case *at) {
    sec_case *cases;
    int64_t count;
    if (sec_sweep(&job->isolate.subject, plan, &cases, &count)) return SEC_FAILED;
    *at = cases[0];
    free(cases);
    return 0;
}

static int write_inputs(sec_check_job *job, const sec_constraints *plan) {
    char shape[512] = "";
    sec_case at;
    if (job->saves++) return 0;
    SEC_TRY(first_case(job, plan, &at));
    SEC_TRY(keep(job, at, true));
    sec_result *result = sec_check_result(job);
    sec_case_shape(&job->isolate.subject.signature, &at, " ", shape, sizeof shape);
    sec_put_text(result, "saved", "%s", job->settings->write_inputs);
    sec_put_text(&job->report->top, "summary", "wrote the inputs of %s in %s at %s to %s; nothing was checked",
                 job->isolate.label.name, sec_dtype(job->isolate.label.dtype)->name, shape,
                 job->settings->write_inputs);
    job->report->brief = true;
    sec_result_add(job->report, result, SEC_PASS);
    return 0;
}

/* An output that is missing leaves the verdict open. Gradients may be left out, and are then skipped. */
static void add_missing(sec_check_job *job) {
    const sec_subject *subject = &job->isolate.subject;
    for (int k = 0; k < subject->signature.inputs + subject->signature.outputs; k++) {
        const sec_spec *spec = &subject->signature.tensor[k];
        const bool is_input = k < subject->signature.inputs;
        char name[2 * SEC_NAME_SIZE] = "";
        if (job->isolate.has_result[k] ||
            (is_input ? !subject->kernel.backward || !sec_spec_has_gradient(spec) : spec->saved))
            continue;
        sec_saved_name(&subject->signature, k, is_input, name, sizeof name);
        sec_result *result = sec_result_begin(job->report, name);
        sec_put_text(result, "message", "it is not in %s, so it was not judged", job->target);
        sec_result_add(job->report, result, is_input ? SEC_SKIP : SEC_INCONCLUSIVE);
    }
}

static int judge_saved(sec_check_job *job, const sec_constraints *plan, sec_kernel_result *conclusion) {
    sec_case_result outcome;
    sec_case at;
    SEC_TRY(first_case(job, plan, &at));
    at.explains = true;
    sec_isolate_run(&job->isolate, &at, &outcome);
    sec_reach_verdict(&job->isolate.subject, &at, &outcome, 1, conclusion);
    return 0;
}

/* The shape that is timed may lie outside the sweep, and a time means nothing where the kernel is wrong. */
static void judge_timed_shape(sec_check_job *job, const sec_constraints *plan, sec_kernel_result *conclusion) {
    const sec_runner runner = {sec_isolate_run, &job->isolate};
    sec_case at = sec_timing_case(&job->isolate.subject, plan);
    sec_case_result outcome;
    at.purpose = SEC_CHECK_CASE;
    sec_isolate_run(&job->isolate, &at, &outcome);
    if (outcome.verdict != SEC_FINDING) return;
    sec_reach_verdict(&job->isolate.subject, &at, &outcome, 1, conclusion);
    sec_shrink(&job->isolate.subject, plan, &runner, conclusion);
}

static int judge(sec_check_job *job, const sec_constraints *plan) {
    const bool is_saved = job->isolate.target.has_results;
    bool has_any = !is_saved;
    sec_kernel_result conclusion;
    for (int k = 0; k < SEC_MAX_TENSORS; k++) has_any |= job->isolate.has_result[k];
    if (!has_any) return add_missing(job), 0;
    if (is_saved)
        SEC_TRY(judge_saved(job, plan, &conclusion));
    else
        sec_check(&job->isolate.subject, plan, &(sec_runner){sec_isolate_run, &job->isolate}, &conclusion);
    const bool is_timed = job->settings->bench && !is_saved;
    if (is_timed && conclusion.verdict == SEC_PASS) judge_timed_shape(job, plan, &conclusion);
    sec_result *result = sec_check_result(job);
    sec_check_describe(job, &conclusion, result);
    int status = conclusion.verdict == SEC_FINDING && job->settings->save ? save_failure(job, &conclusion, result) : 0;
    if (is_timed && conclusion.verdict == SEC_PASS) sec_check_time(job, plan, result);
    sec_result_add(job->report, result, conclusion.verdict);
    if (is_saved) add_missing(job);
    if (conclusion.verdict >= SEC_FINDING) sec_isolate_renew(&job->isolate);
    return status;
}

static int make_plan(const sec_check_job *job, sec_constraints *plan) {
    const sec_check_settings *s = job->settings;
    const sec_signature *signature = &job->isolate.subject.signature;
    *plan = job->isolate.plan;
    plan->seed = (uint64_t)s->seed;
    plan->thorough = s->thorough;
    if ((plan->has_values = s->values >= 0)) plan->values = (sec_value_kind)s->values;
    if ((plan->has_layout = s->layout >= 0)) plan->layout = (sec_layout)s->layout;
    for (int k = 0; k < s->shape.count; k++) SEC_TRY(sec_constrain_shape(signature, plan, s->shape.item[k]));
    for (int k = 0; k < s->attributes.count; k++) SEC_TRY(sec_constrain_attributes(signature, plan, s->attributes.item[k]));
    for (int d = 0; d < signature->dims; d++) plan->dim[d] = plan->dim[d] ? plan->dim[d] : job->isolate.label.usual_dim[d];
    return 0;
}

static int check_kernel(sec_check_job *job, int status) {
    sec_constraints plan;
    if (status == SEC_UNSUPPORTED) return job->kernels++, add_message(job, SEC_SKIP, NULL), 0;
    if (status) return job->kernels++, add_message(job, SEC_ERROR, NULL), 0;
    status = make_plan(job, &plan);
    if (status == SEC_UNSUPPORTED) {
        if (!*job->unknown) SEC_PRINT(job->unknown, "%s", sec_message());
        return 0;
    }
    job->kernels++;
    return status ? status : job->settings->write_inputs ? write_inputs(job, &plan) : judge(job, &plan);
}

/* `op` is NULL, or the only op whose kernels are wanted. */
static int check_kernels(sec_check_job *job, sec_target target, const char *op) {
    const sec_check_settings *s = job->settings;
    const sec_label *label = &job->isolate.label;
    for (target.index = 0;; target.index++) {
        const int status = sec_isolate_open(&job->isolate, &target);
        if (status == SEC_FOUND || status == SEC_DAMAGED)
            return job->kernels++, add_message(job, SEC_FINDING, status == SEC_FOUND ? "crash" : "checksum"), 0;
        if (!label->exists)
            return status && target.kind == SEC_PLUG_IN ? SEC_FAIL("%s: %s", job->target, sec_message()) : status;
        if ((op && strcmp(label->op, op) != 0) || (s->kernel && strcmp(label->name, s->kernel) != 0) ||
            (s->dtype && label->dtype != s->dtype))
            continue;
        SEC_TRY(check_kernel(job, status));
    }
}

static sec_target target_of(const sec_check_settings *s, sec_target_kind kind, const char *path) {
    sec_target target = {.kind = kind, .dtype = s->dtype, .threads = (int)s->threads};
    SEC_PRINT(target.path, "%s", path);
    SEC_PRINT(target.device, "%s", s->device ? s->device : "");
    SEC_PRINT(target.inputs, "%s", s->inputs ? s->inputs : "");
    SEC_PRINT(target.group, "%s", s->group ? s->group : "");
    SEC_PRINT(target.save, "%s", s->write_inputs ? s->write_inputs : s->save ? s->save : "");
    return target;
}

static int check_built_in(sec_check_job *job, const char *op) {
    const sec_check_settings *s = job->settings;
    sec_target target = target_of(s, SEC_BUILT_IN, "");
    job->target = NULL;
    if (op) op = sec_op_named(op, SECANT_F64)->name;
    if (s->write_inputs && !op) return SEC_FAIL("--write-inputs needs an op or a plug-in");
    if (s->write_inputs) return check_kernels(job, target_of(s, SEC_BARE_OP, op), NULL);
    if (s->device) return check_kernels(job, target, op);
    for (int k = 0; sec_backends[k]; k++) {
        SEC_PRINT(target.device, "%s", sec_backends[k]->name);
        const int status = check_kernels(job, target, op);
        if (status != SEC_ABSENT) SEC_TRY(status);
    }
    return 0;
}

static int check_source(sec_check_job *job) {
    sec_build build;
    int status = sec_compile(&build, job->target, &job->settings->compiler_flags);
    if (!status) status = check_kernels(job, target_of(job->settings, SEC_PLUG_IN, build.library), NULL);
    sec_build_remove(&build);
    return status;
}

static bool is_library(const char *path) {
    char magic[4] = "";
    const int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    const bool is_elf = file >= 0 && read(file, magic, sizeof magic) > 0 && memcmp(magic, "\177ELF", sizeof magic) == 0;
    if (file >= 0) close(file);
    return is_elf || (strrchr(path, '.') && strcmp(strrchr(path, '.'), ".so") == 0);
}

static int check_target(sec_check_job *job, const char *name) {
    const sec_check_settings *s = job->settings;
    struct stat about;
    if (!name || (!s->op && sec_op_named(name, SECANT_F64))) return check_built_in(job, name ? name : s->op);
    job->target = name;
    if (stat(name, &about))
        return errno == ENOENT && !strpbrk(name, "./") && !s->op
                   ? sec_no_such_op(name)
                   : SEC_FAIL("cannot read %s: %s", name, strerror(errno));
    if (s->op) {
        sec_target target = target_of(s, SEC_BARE_OP, s->op);
        SEC_PRINT(target.inputs, "%s", name);
        target.has_results = true;
        return check_kernels(job, target, NULL);
    }
    if (sec_is_source(name)) return check_source(job);
    return check_kernels(job, target_of(s, is_library(name) ? SEC_PLUG_IN : SEC_MODEL, name), NULL);
}

/* A flag that fits no kernel is a mistake; a dtype or device that has none leaves a skip. */
static int explain_no_kernel(sec_check_job *job, const char *name) {
    const sec_check_settings *s = job->settings;
    if (*job->unknown) return SEC_FAIL("%s", job->unknown);
    if (s->kernel)
        return SEC_FAIL("%s has no kernel named %s%s%s", name ? name : "this build", s->kernel, s->dtype ? " in " : "",
                        s->dtype ? sec_dtype(s->dtype)->name : "");
    sec_result *result = sec_result_begin(job->report, name ? name : "built-in kernels");
    sec_put_text(result, "message", "there is no %s%skernel%s%s", s->dtype ? sec_dtype(s->dtype)->name : "",
                 s->dtype ? " " : "", s->device ? " on " : "", s->device ? s->device : "");
    sec_result_add(job->report, result, SEC_SKIP);
    return 0;
}

static int check_settings(const sec_check_settings *s, const sec_words *targets) {
    sec_device device;
    if (s->op && !sec_op_named(s->op, SECANT_F64)) return sec_no_such_op(s->op);
    if (s->op && !targets->count && !s->write_inputs)
        return SEC_FAIL("--op needs the FILE of tensors to judge, or --write-inputs");
    if (s->op && targets->count && (s->inputs || s->write_inputs))
        return SEC_FAIL("--op FILE takes its inputs from FILE");
    if (s->write_inputs && targets->count > 1) return SEC_FAIL("--write-inputs takes one target");
    if (s->save) SEC_TRY(sec_can_replace(s->save, 0));
    if (!s->device) return 0;
    SEC_TRY(sec_device_open(&device, sec_backends, s->device, 1));
    sec_device_close(&device);
    return 0;
}

int sec_run_check(const sec_check_settings *settings, const sec_words *targets, sec_report *report) {
    static const char *const qualifiers[] = {"dtype", "device", NULL};
    SEC_TRY(check_settings(settings, targets));
    sec_check_job *job = SEC_NEW(&report->pool, sec_check_job, 1);
    if (!job) return SEC_FAILED;
    job->settings = settings;
    job->report = report;
    job->isolate.in_process = settings->no_isolate;
    job->isolate.timeout = settings->timeout;
    report->qualifiers = qualifiers;
    for (int k = 0; k < SEC_MAX(targets->count, 1); k++) {
        const char *name = targets->count ? targets->item[k] : NULL;
        job->kernels = 0;
        *job->unknown = 0;
        int status = check_target(job, name);
        if (!status && !job->kernels) status = explain_no_kernel(job, name);
        if (status) sec_report_error(report, sec_message());
        sec_isolate_renew(&job->isolate);
    }
    sec_isolate_close(&job->isolate);
    return 0;
}
