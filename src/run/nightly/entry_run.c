/* Takes an entry through its phases, and reaches its verdict from the JSON reports of their commands. */
#include "run/nightly/entry_run.h"

#include "core/clock.h"
#include "core/text.h"
#include "run/common/child.h"
#include "run/common/json.h"

#include <stdarg.h>
#include <sys/wait.h>

static const double DEFAULT_TIMEOUT_SECONDS = 600;

enum { COMMAND_LINE_SIZE = 1 << 15 };

/* The results of a report that have one verdict. */
typedef struct {
    const json_t *first; /* NULL if there is none */
    int count;
} matching_results;

void sec_entry_run_end(sec_entry_run *run, sec_verdict verdict, sec_entry_ending ending, const char *format, ...) {
    va_list args;
    va_start(args, format);
    vsnprintf(run->message, sizeof run->message, format, args);
    va_end(args);

    if (run->pid) sec_child_kill(run->pid);
    run->pid = 0;

    run->seconds = run->state == SEC_ENTRY_WAITING ? 0 : sec_now() - run->start_time;
    run->state = SEC_ENTRY_DONE;
    run->verdict = verdict;
    run->ending = ending;
}

const char *sec_entry_run_replay(const sec_entry_run *run) {
    char line[COMMAND_LINE_SIZE] = "cd";
    sec_append_word(line, sizeof line, run->context.suite_folder);
    SEC_APPEND(line, " &&");

    const char *replay = sec_json_text(run->deciding_result, "replay");
    if (*replay) {
        SEC_APPEND(line, " %s", replay);
    } else {
        for (int k = 0; k < run->command.count; k++) sec_append_word(line, sizeof line, run->command.item[k]);
    }
    return sec_pool_print(run->context.pool, "%s", line);
}

/* Returns a command's words as a list that ends with NULL, with --format=json after its other flags. Returns NULL if
 * memory has run out. */
static const char *const *with_json_format(const sec_words *command, sec_pool *pool) {
    const char **arguments = SEC_NEW(pool, const char *, command->count + 2);
    if (!arguments) return NULL;

    int flags_end = 0;
    while (flags_end < command->count && strcmp(command->item[flags_end], "--") != 0) flags_end++;

    for (int k = 0; k < flags_end; k++) arguments[k] = command->item[k];
    arguments[flags_end] = "--format=json";
    for (int k = flags_end; k < command->count; k++) arguments[k + 1] = command->item[k];
    return arguments;
}

static int start_command(sec_entry_run *run) {
    sec_pool *pool = run->context.pool;
    run->command = sec_phase_command(&run->context, run->phase);
    run->report_path = sec_phase_output_path(&run->context, run->phase, "json");
    run->log_path = sec_phase_output_path(&run->context, run->phase, "log");

    const sec_child_command child = {
        .arguments = with_json_format(&run->command, pool),
        .folder = run->context.suite_folder,
        .stdout_path = run->report_path,
        .stderr_path = run->log_path,
    };
    if (pool->failed) return SEC_FAIL("out of memory");

    if (run->phase == SEC_PHASE_MAIN) run->main_command_line = sec_entry_run_replay(run);
    return sec_child_start(&child, &run->pid);
}

/* Starts the earliest of the entry's phases from `phase` on. If it has no more, it has passed. */
static void start_phase_from(sec_entry_run *run, sec_entry_phase phase) {
    while (phase < SEC_PHASE_COUNT && !sec_phase_applies(run->context.entry, phase)) phase++;

    if (phase == SEC_PHASE_COUNT) {
        sec_phase_remove_checkpoints(&run->context);
        sec_entry_run_end(run, SEC_PASS, SEC_ENDED_PASSING, "%s", "");
        return;
    }

    run->phase = phase;
    if (start_command(run)) sec_entry_run_end(run, SEC_FINDING, SEC_ENDED_BY_ERROR, "%s", sec_message());
}

void sec_entry_run_start(sec_entry_run *run) {
    run->state = SEC_ENTRY_RUNNING;
    run->start_time = sec_now();
    start_phase_from(run, SEC_PHASE_REQUIRES);
}

static matching_results find_results(const json_t *report, sec_verdict verdict) {
    const json_t *results = json_object_get(report, "results");
    matching_results matching = {0};
    for (size_t k = 0; k < json_array_size(results); k++) {
        const json_t *result = json_array_get(results, k);
        if (!sec_json_has_verdict(result, verdict)) continue;

        if (!matching.first) matching.first = result;
        matching.count++;
    }
    return matching;
}

/* Returns the start of a message, which says what a phase was for where its command alone would not. */
static const char *failure_prefix(sec_entry_phase phase) {
    switch (phase) {
    case SEC_PHASE_DIFF_GOLDEN: return "it does not match the golden checkpoint: ";
    case SEC_PHASE_DIFF_RESUMED: return "a resumed run gives another model: ";
    default: return "";
    }
}

/* Ends the run because of some results of its latest command. The message quotes the first of them. */
static void end_by_results(sec_entry_run *run, sec_verdict verdict, matching_results results) {
    static const char *const qualifiers[] = {"dtype", "device", "case"};

    char title[1024];
    SEC_PRINT(title, "%s", sec_json_text(results.first, "name"));
    for (int k = 0; k < SEC_COUNT(qualifiers); k++) {
        const char *qualifier = sec_json_text(results.first, qualifiers[k]);
        if (*qualifier) SEC_APPEND(title, "  %s", qualifier);
    }
    if (results.count > 1) SEC_APPEND(title, " (and %d more)", results.count - 1);

    run->deciding_result = results.first;
    sec_entry_run_end(run, verdict, SEC_ENDED_BY_RESULT, "%s%s%s%s", failure_prefix(run->phase), title,
                      verdict == SEC_SKIP ? ": " : "\n", sec_json_text(results.first, "message"));
}

/* Whether a report or a result gives an absent device as the reason why it checked nothing. */
static bool lacks_device(const json_t *object) {
    return sec_json_text_is(object, "cause", "absent");
}

/* Only an entry without the key `requires` may be skipped for lack of a device. */
static bool may_skip(const sec_entry_run *run) {
    return run->context.entry->requires.count == 0;
}

/* Ends a run whose command could not go on. That is a failure, unless the command only lacked a device. */
static void end_by_error(sec_entry_run *run) {
    const char *message = sec_json_text(run->report, "message");
    if (lacks_device(run->report)) {
        sec_entry_run_end(run, may_skip(run) ? SEC_SKIP : SEC_FINDING, SEC_ENDED_BY_ABSENT_DEVICE, "%s", message);
    } else {
        sec_entry_run_end(run, SEC_FINDING, SEC_ENDED_BY_ERROR, "%s", message);
    }
}

/* Ends a run whose command had no results, or only skipped ones. */
static void end_unchecked(sec_entry_run *run) {
    const matching_results skipped = find_results(run->report, SEC_SKIP);
    if (skipped.count == 0) {
        sec_entry_run_end(run, SEC_INCONCLUSIVE, SEC_ENDED_WITHOUT_RESULT, "it checked nothing");
    } else if (may_skip(run)) {
        end_by_results(run, lacks_device(skipped.first) ? SEC_SKIP : SEC_INCONCLUSIVE, skipped);
    } else {
        end_by_results(run, SEC_FINDING, skipped);
    }
}

static bool has_missed_loss(const sec_entry_run *run) {
    const double wanted = run->context.entry->loss;
    if (run->phase != SEC_PHASE_MAIN || wanted == 0) return false;

    const json_t *loss = json_object_get(run->report, "valid_loss");
    return !(json_is_number(loss) && json_number_value(loss) <= wanted);
}

/* Goes on to the next phase if the latest command's report passes, and otherwise ends the run. */
static void act_on_report(sec_entry_run *run) {
    const matching_results failed = find_results(run->report, SEC_FINDING);
    const matching_results inconclusive = find_results(run->report, SEC_INCONCLUSIVE);

    if (failed.count > 0) {
        end_by_results(run, SEC_FINDING, failed);
    } else if (sec_json_has_verdict(run->report, SEC_ERROR)) {
        end_by_error(run);
    } else if (inconclusive.count > 0) {
        end_by_results(run, SEC_INCONCLUSIVE, inconclusive);
    } else if (!sec_json_has_verdict(run->report, SEC_PASS)) {
        end_unchecked(run);
    } else if (has_missed_loss(run)) {
        sec_entry_run_end(run, SEC_FINDING, SEC_ENDED_BY_LOSS, "the validation loss is %.5g, and was to reach %g",
                          json_number_value(json_object_get(run->report, "valid_loss")), run->context.entry->loss);
    } else {
        start_phase_from(run, run->phase + 1);
    }
}

/* Reads the report of the command that has just ended. It is NULL if the command left none. */
static void read_report(sec_entry_run *run) {
    json_decref(run->report);
    run->report = json_load_file(run->report_path, JSON_ALLOW_NUL, NULL);

    /* Jansson refuses an integer past 2^63, which a tensor may hold. */
    if (!run->report) run->report = json_load_file(run->report_path, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);

    if (run->phase == SEC_PHASE_MAIN) run->main_report = json_incref(run->report);
}

static void end_if_timed_out(sec_entry_run *run) {
    const double timeout = run->context.entry->timeout > 0 ? run->context.entry->timeout : DEFAULT_TIMEOUT_SECONDS;
    if (sec_now() - run->start_time > timeout)
        sec_entry_run_end(run, SEC_FINDING, SEC_ENDED_BY_TIMEOUT, "it did not end within %g s; see %s", timeout,
                          run->log_path);
}

void sec_entry_run_poll(sec_entry_run *run) {
    int wait_status;
    if (!sec_child_has_ended(run->pid, &wait_status)) {
        end_if_timed_out(run);
        return;
    }

    run->pid = 0;
    read_report(run);

    if (WIFSIGNALED(wait_status)) {
        const int signal_number = WTERMSIG(wait_status);
        sec_entry_run_end(run, SEC_FINDING, SEC_ENDED_BY_CRASH, "it died of signal %d (%s); see %s", signal_number,
                          strsignal(signal_number), run->log_path);
    } else if (!*sec_json_text(run->report, "verdict")) {
        sec_entry_run_end(run, SEC_FINDING, SEC_ENDED_BY_CRASH, "it ended with status %d and no report; see %s",
                          WEXITSTATUS(wait_status), run->log_path);
    } else {
        act_on_report(run);
    }
}

void sec_entry_run_free(sec_entry_run *run) {
    json_decref(run->report);
    json_decref(run->main_report);
}
