/* A check's conclusion as a result, with the command that replays it. */
#include "core/text.h"
#include "run/common/backends.h"
#include "run/check/check.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

typedef struct {
    char text[4 * PATH_MAX];
} command;

static void add(command *c, const char *word) { sec_append_word(c->text, sizeof c->text, word); }

static void add_flag(command *c, const char *flag, const char *value) {
    if (value && *value) add(c, flag), add(c, value);
}

static void add_case(command *c, const sec_check_job *job, const sec_case *at) {
    char text[512] = "";
    sec_case_shape(&job->isolate.subject.signature, at, ",", text, sizeof text);
    add_flag(c, "--shape", text);
    SEC_PRINT(text, "%" PRIu64, at->seed);
    add_flag(c, "--seed", text);
    if (at->values != SEC_ORDINARY) add_flag(c, "--values", sec_value_names[at->values]);
    if (at->layout != SEC_PACKED) add_flag(c, "--layout", sec_layout_names[at->layout]);
    if (at->checks_jacobian) add(c, "--thorough");
}

static void put_replay(const sec_check_job *job, const sec_case *at, sec_result *result) {
    const sec_check_settings *s = job->settings;
    const sec_isolate *isolate = &job->isolate;
    const sec_target_kind kind = isolate->target.kind;
    char text[PATH_MAX + 2];
    command c = {""};
    sec_append_environment(c.text, sizeof c.text);
    add(&c, s->program);
    add(&c, "check");
    add_flag(&c, "--op", s->op);
    SEC_PRINT(text, "%s%s", job->target && *job->target == '-' ? "./" : "",
              job->target ? job->target : isolate->label.op);
    add(&c, text);
    if (kind == SEC_PLUG_IN || kind == SEC_MODEL) add_flag(&c, "--kernel", isolate->label.name);
    if (kind != SEC_BARE_OP || s->dtype) add_flag(&c, "--dtype", sec_dtype(isolate->label.dtype)->name);
    if (kind == SEC_BUILT_IN || s->device) add_flag(&c, "--device", isolate->label.device);
    if (kind != SEC_BARE_OP) add_case(&c, job, at);
    *text = 0;
    sec_case_attributes(&isolate->subject.signature, at, text, sizeof text);
    add_flag(&c, "--attr", text);
    add_flag(&c, "--inputs", s->inputs);
    add_flag(&c, "--group", s->group);
    SEC_PRINT(text, "%g", s->timeout);
    if (s->timeout) add_flag(&c, "--timeout", text);
    SEC_PRINT(text, "%" PRId64, s->threads);
    if (s->threads) add_flag(&c, "--threads", text);
    if (s->compiler_flags.count) add(&c, "--");
    for (int k = 0; k < s->compiler_flags.count; k++) add(&c, s->compiler_flags.item[k]);
    sec_put_text(result, "replay", "%s", c.text);
}

static void describe_failure(const sec_check_job *job, const sec_kernel_result *c, sec_result *result) {
    const sec_signature *signature = &job->isolate.subject.signature;
    const sec_finding *finding = &c->finding;
    char text[1024] = "";
    sec_finding_describe(finding, text, sizeof text);
    if (finding->tensor >= 0)
        sec_put_text(result, "tensor", "%s", signature->tensor[finding->tensor].name);
    else
        sec_put_nothing(result, "tensor");
    sec_put_list(result, "index", finding->index, SEC_MAX(finding->rank, 0));
    sec_put_text(result, "diagnosis", "%s", sec_diagnosis_name(finding->diagnosis));
    sec_put_text(result, "message", "%s", text);
    if (finding->has_values)
        sec_put_real(result, "got", finding->got), sec_put_real(result, "expected", finding->expected);
    *text = 0;
    sec_case_shape(signature, &c->smallest, " ", text, sizeof text);
    sec_put_text(result, "case", "%s", text);
    put_replay(job, &c->smallest, result);
}

sec_result *sec_check_result(const sec_check_job *job) {
    const sec_label *label = &job->isolate.label;
    sec_result *result = sec_result_begin(job->report, label->exists || !job->target ? label->name : job->target);
    if (job->target) sec_put_text(result, "target", "%s", job->target);
    if (label->exists) sec_put_text(result, "dtype", "%s", sec_dtype(label->dtype)->name);
    if (*label->device) sec_put_text(result, "device", "%s", label->device);
    if (*label->note) sec_put_text(result, "ran_on", "%s", label->note);
    sec_put_real(result, "resolution", INFINITY);
    return result;
}

void sec_check_describe(const sec_check_job *job, const sec_kernel_result *c, sec_result *result) {
    const sec_subject *subject = &job->isolate.subject;
    char detail[1024] = "";
    sec_put_real(result, "resolution", c->resolution);
    sec_put_integer(result, "cases", c->cases);
    sec_put_integer(result, "unjudged", c->unjudged);
    sec_put_integer(result, "unsupported", c->unsupported);
    sec_put_integer(result, "forwards", c->forwards);
    sec_put_integer(result, "backwards", c->backwards);
    sec_put_real(result, "share", c->bound_fraction);
    sec_put_text(result, "reference", "%s", subject->wide_reference ? "built-in" : subject->user_reference.forward ? "own" : "none");
    sec_kernel_result_headline(subject, c, detail, sizeof detail);
    if (*job->isolate.label.note) SEC_APPEND(detail, "   [%s]", job->isolate.label.note);
    sec_put_text(result, c->verdict == SEC_PASS || c->verdict == SEC_FINDING ? "_detail" : "message", "%s", detail);
    if (c->verdict == SEC_FINDING) describe_failure(job, c, result);
}

void sec_check_time(sec_check_job *job, const sec_constraints *plan, sec_result *result) {
    static const char *const keys[2][2] = {{"forward_ms", "backward_ms"},
                                           {"built_in_forward_ms", "built_in_backward_ms"}};
    const sec_subject *subject = &job->isolate.subject;
    const sec_case at = sec_timing_case(subject, plan);
    char shape[256] = "", text[1024];
    sec_case_result outcome;
    if (strstr(job->isolate.label.note, "simulated"))
        return sec_put_text(result, "warning", "a simulated GPU is not timed");
    sec_isolate_run(&job->isolate, &at, &outcome);
    sec_case_shape(&subject->signature, &at, " ", shape, sizeof shape);
    if (outcome.verdict != SEC_PASS)
        return sec_put_text(result, "warning", "it could not be timed at %s: %s", shape, outcome.finding.what);
    sec_put_text(result, "timed_at", "%s", shape);
    SEC_PRINT(text, "at %s:", shape);
    for (int pass = 0; pass <= (subject->kernel.backward != NULL); pass++) {
        const double own = 1e3 * (pass ? outcome.kernel_seconds.backward : outcome.kernel_seconds.forward), rival = 1e3 * (pass ? outcome.baseline_seconds.backward : outcome.baseline_seconds.forward);
        sec_put_real(result, keys[0][pass], own);
        SEC_APPEND(text, "%s %.3g ms", pass ? "; backward" : " forward", own);
        if (subject->baseline)
            sec_put_real(result, keys[1][pass], rival),
                SEC_APPEND(text, ", %.3g times the built-in's %.3g ms", own / rival, rival);
    }
    if (!subject->baseline && job->isolate.target.kind == SEC_PLUG_IN)
        SEC_APPEND(text, "; this device has no built-in kernel to set beside it");
    sec_put_text(result, "message", "%s", text);
}
