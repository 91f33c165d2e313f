#include "run/check/python_task.h"

#include "core/text.h"
#include "run/check/python_worker.h"
#include "run/check/replay.h"
#include "run/common/child.h"
#include "run/common/json.h"
#include "verify/case/test_case.h"
#include "verify/compare/finding.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

/* A call may start a compiler, and loading an answer often builds a whole extension. */
static const double USUAL_TIMEOUT = 120;
static const double TIMEOUTS_FOR_LOADING = 5;

enum { MOST_WORDS = 24 };

/* The check of one answer, and what its worker has last said. */
typedef struct {
    const sec_check_settings *settings;
    sec_report *report;
    const char *task;
    const char *answer;

    char phase[32];    /* whose code runs: "loading", "forward" or "backward" of the answer, or else the "checker" */
    json_t *last_case; /* with `case` and `replay`; or NULL */
} answer_check;

static bool is_python_file(const char *path) {
    const char *suffix = strrchr(path, '.');
    return suffix && strcmp(suffix, ".py") == 0;
}

bool sec_has_python_target(const sec_words *targets) {
    for (int k = 0; k < targets->count; k++)
        if (is_python_file(targets->item[k])) return true;
    return false;
}

static const char *joined(sec_pool *pool, const sec_words *words) {
    char text[PATH_MAX] = "";
    for (int k = 0; k < words->count; k++) SEC_APPEND(text, "%s%s", k ? "," : "", words->item[k]);
    return sec_pool_print(pool, "%s", text);
}

static const char *assignment(sec_pool *pool, const char *name, const char *value) {
    return sec_pool_print(pool, "%s=%s", name, value ? value : "");
}

static const char *dtype_name(const sec_check_settings *settings) {
    return sec_dtype(settings->dtype ? settings->dtype : SECANT_F32)->name;
}

static int start_worker(const answer_check *check, sec_python_worker *worker) {
    const sec_check_settings *settings = check->settings;
    sec_pool *pool = &check->report->pool;
    const char *const words[MOST_WORDS] = {
        assignment(pool, "task", check->task),
        assignment(pool, "answer", check->answer),
        assignment(pool, "dtype", dtype_name(settings)),
        assignment(pool, "device", settings->device),
        assignment(pool, "shape", joined(pool, &settings->shape)),
        assignment(pool, "variables", joined(pool, &settings->attributes)),
        assignment(pool, "values", settings->values),
        assignment(pool, "layout", settings->layout == SEC_NOT_CHOSEN ? NULL : sec_layout_names[settings->layout]),
        assignment(pool, "precision", settings->precision),
        sec_pool_print(pool, "seed=%" PRId64, settings->seed),
        sec_pool_print(pool, "threads=%" PRId64, settings->threads),
        sec_pool_print(pool, "thorough=%d", settings->thorough),
        sec_pool_print(pool, "quick=%d", settings->quick),
        sec_pool_print(pool, "budget=%g", settings->budget),
    };

    *worker = (sec_python_worker){.pipe_fd = -1};
    return pool->failed ? SEC_FAILED : sec_python_worker_start(worker, "secant._kernelbench.worker", words);
}

/* Gives the command that checks this answer, with the flags that the worker has given for one case. */
static void write_replay(const answer_check *check, const char *case_flags, char *text, size_t size) {
    const sec_check_settings *settings = check->settings;
    sec_append_word(text, size, settings->program);
    sec_append_word(text, size, "check");
    sec_append_operand(text, size, check->task);
    sec_append_operand(text, size, check->answer);

    if (*case_flags) sec_append(text, size, " %s", case_flags);
    if (settings->timeout > 0) sec_append(text, size, " --timeout %g", settings->timeout);
}

static void complete_replay(const answer_check *check, json_t *fault) {
    if (!json_object_get(fault, "replay")) return;

    char replay[SEC_REPLAY_SIZE] = "";
    write_replay(check, sec_json_text(fault, "replay"), replay, sizeof replay);
    json_object_set_new(fault, "replay", json_string(replay));
}

static sec_result *begin_result(const answer_check *check) {
    const sec_check_settings *settings = check->settings;
    sec_result *result = sec_result_begin(check->report, check->answer);
    sec_put_text(result, "target", "%s", check->answer);
    sec_put_text(result, "task", "%s", check->task);
    sec_put_text(result, "dtype", "%s", dtype_name(settings));
    sec_put_real(result, "resolution", INFINITY);
    return result;
}

static void put_field(sec_result *result, const char *name, const json_t *value) {
    const char *key = sec_pool_print(result->pool, "%s", name);
    if (!key) return;

    if (json_is_string(value))
        sec_put_text(result, key, "%s", json_string_value(value));
    else if (json_is_integer(value))
        sec_put_integer(result, key, json_integer_value(value));
    else if (json_is_real(value))
        sec_put_real(result, key, json_real_value(value));
    else if (json_is_null(value))
        sec_put_nothing(result, key);
    else
        sec_put_json_value(result, key, value);
}

static sec_verdict verdict_of(const json_t *report) {
    for (sec_verdict verdict = SEC_PASS; verdict < SEC_ERROR; verdict++)
        if (sec_json_has_verdict(report, verdict)) return verdict;
    return SEC_ERROR;
}

static int add_reported_result(const answer_check *check, json_t *report) {
    json_t *fields = json_object_get(report, "fields");
    if (verdict_of(report) == SEC_ERROR) return SEC_FAIL("%s", sec_json_text(fields, "message"));

    const json_t *further = json_object_get(fields, "further");
    for (size_t f = 0; f < json_array_size(further); f++) complete_replay(check, json_array_get(further, f));
    complete_replay(check, fields);

    sec_result *result = begin_result(check);
    for (void *field = json_object_iter(fields); field; field = json_object_iter_next(fields, field))
        put_field(result, json_object_iter_key(field), json_object_iter_value(field));
    sec_result_add(check->report, result, verdict_of(report));
    return 0;
}

static bool is_in_phase(const answer_check *check, const char *phase) {
    return strcmp(check->phase, phase) == 0;
}

/* Returns for how long the worker may be silent. Only the answer's own code is timed. */
static double timeout_of(const answer_check *check) {
    const double timeout = check->settings->timeout > 0 ? check->settings->timeout : USUAL_TIMEOUT;
    if (is_in_phase(check, "forward") || is_in_phase(check, "backward")) return timeout;
    return is_in_phase(check, "loading") ? TIMEOUTS_FOR_LOADING * timeout : INFINITY;
}

static void describe_end(const answer_check *check, sec_turn end, char *text, size_t size) {
    if (end.how == SEC_HUNG)
        sec_append(text, size, "did not end within %g s; if it is only slow, raise --timeout", timeout_of(check));
    else if (end.how == SEC_SIGNALLED)
        sec_append(text, size, "crashed (%s)", strsignal(end.code));
    else
        sec_append(text, size, "exited with the status %d", end.code);
}

/* The worker has ended with no result. That is a finding once the answer's code has run, since a stray write may take
 * its toll at any later time. */
static int add_sudden_end(const answer_check *check, const sec_python_worker *worker, sec_turn end) {
    char how[128] = "";
    describe_end(check, end, how, sizeof how);
    if (!*check->phase && end.how == SEC_EXITED && end.code == SEC_EXIT_CANNOT_EXECUTE)
        return SEC_FAIL("cannot run %s; set SECANT_PYTHON to a Python that has PyTorch", worker->interpreter);
    if (!*check->phase) return SEC_FAIL("%s %s before it had loaded %s", worker->interpreter, how, check->task);

    const char *diagnosis = sec_diagnosis_name(end.how == SEC_HUNG ? SEC_TIMEOUT : SEC_CRASH);
    const char *culprit = is_in_phase(check, "checker") ? "after the answer had run, Python" : check->phase;
    char replay[SEC_REPLAY_SIZE] = "";
    write_replay(check, sec_json_text(check->last_case, "replay"), replay, sizeof replay);

    sec_result *result = begin_result(check);
    sec_put_text(result, "_detail", "%s", sec_json_text(check->last_case, "case"));
    sec_put_nothing(result, "tensor");
    sec_put_list(result, "index", NULL, 0);
    sec_put_text(result, "diagnosis", "%s", diagnosis);
    sec_put_text(result, "message", "%s %s\nlooks like: %s", culprit, how, diagnosis);
    sec_put_text(result, "case", "%s", sec_json_text(check->last_case, "case"));
    sec_put_text(result, "replay", "%s", replay);
    sec_result_add(check->report, result, SEC_FINDING);
    return 0;
}

static void follow_progress(answer_check *check, json_t *report) {
    if (json_object_get(report, "phase")) SEC_PRINT(check->phase, "%s", sec_json_text(report, "phase"));
    if (!json_object_get(report, "case")) return;

    json_decref(check->last_case);
    check->last_case = json_incref(report);
    if (check->settings->progress) check->settings->progress(sec_json_text(report, "progress"));
}

static int follow_worker(answer_check *check, sec_python_worker *worker) {
    for (;;) {
        sec_turn end = {0};
        json_t *report = sec_python_worker_next(worker, timeout_of(check), &end);
        const bool is_last = !report || json_object_get(report, "verdict");
        if (is_last && check->settings->progress) check->settings->progress("");
        if (!report) return add_sudden_end(check, worker, end);

        int status = 0;
        if (is_last)
            status = add_reported_result(check, report);
        else
            follow_progress(check, report);

        json_decref(report);
        if (is_last) return status;
    }
}

static int check_answer(answer_check *check) {
    sec_python_worker worker;
    int status = start_worker(check, &worker);
    if (!status) status = follow_worker(check, &worker);

    sec_python_worker_close(&worker);
    json_decref(check->last_case);
    return status;
}

static int validate_request(const sec_check_settings *settings, const sec_words *targets) {
    for (int k = 0; k < targets->count; k++) {
        const char *path = targets->item[k];
        if (!is_python_file(path)) return SEC_FAIL("%s is no Python file, so check it in a command of its own", path);
        if (access(path, R_OK) != 0) return SEC_FAIL("cannot read %s: %s", path, strerror(errno));
    }
    if (targets->count < 2)
        return SEC_FAIL("give two Python files: the task, with Model, and then the answer, with ModelNew");

    const bool has_file_flag = settings->inputs || settings->group || settings->save || settings->write_inputs;
    if (has_file_flag || settings->op || settings->kernel || settings->bench || settings->no_isolate)
        return SEC_FAIL(
            "a Python task takes none of --op, --kernel, --inputs, --group, --save, --write-inputs, --bench "
            "and --no-isolate");
    return settings->compiler_flags.count ? SEC_FAIL("a Python task takes no compiler flags") : 0;
}

int sec_check_python_task(const sec_check_settings *settings, const sec_words *targets, sec_report *report) {
    SEC_TRY(validate_request(settings, targets));

    for (int k = 1; k < targets->count; k++) {
        answer_check check = {
            .settings = settings,
            .report = report,
            .task = targets->item[0],
            .answer = targets->item[k],
        };
        if (check_answer(&check)) sec_report_error(report, sec_message());
    }
    return 0;
}
