/* Takes an entry through its phases, and reaches its verdict from the JSON reports of their commands. */
#include "run/nightly/entry_run.h"

#include "core/clock.h"
#include "core/text.h"
#include "run/common/child.h"
#include "run/common/json.h"
#include "run/common/python.h"
#include "store/io.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>
#include <sys/wait.h>

static const double DEFAULT_TIMEOUT_SECONDS = 600;

enum { COMMAND_LINE_SIZE = 1 << 15, LOG_END_SIZE = 1500, EXIT_STATUS_OF_ERROR = 2 };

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

typedef enum { AS_IT_RAN, OVERWRITING_NOTHING } command_form;

static const char *command_line(const sec_entry_run *run, command_form form) {
    char line[COMMAND_LINE_SIZE] = "cd";
    sec_append_word(line, sizeof line, run->context.suite_folder);
    SEC_APPEND(line, " &&");

    for (int k = 0; k < run->command.words.count; k++) {
        const char *word = run->command.words.item[k];
        if (form == AS_IT_RAN || !run->command.is_output[k]) {
            sec_append_word(line, sizeof line, word);
            continue;
        }

        char quoted_name[PATH_MAX] = "";
        sec_append_word(quoted_name, sizeof quoted_name, sec_file_name(word));
        SEC_APPEND(line, " \"$(mktemp -d)\"/%s", quoted_name + strspn(quoted_name, " "));
    }
    return sec_pool_print(run->context.pool, "%s", line);
}

/* After a crash in training, a result's replay is the whole command, with its files. */
const char *sec_entry_run_replay(const sec_entry_run *run) {
    const char *replay = sec_json_text(run->deciding_result, "replay");
    if (!*replay || strstr(replay, " --save ")) return command_line(run, OVERWRITING_NOTHING);

    char line[COMMAND_LINE_SIZE] = "cd";
    sec_append_word(line, sizeof line, run->context.suite_folder);
    return sec_pool_print(run->context.pool, "%s && %s", line, replay);
}

json_t *sec_entry_run_checks(const sec_entry_run *run) {
    const json_t *results = json_object_get(run->main_report, "results");
    json_t *checks = json_object();
    for (size_t k = 0; k < json_array_size(results); k++) {
        json_t *result = json_array_get(results, k);
        char title[2048];
        SEC_PRINT(title, "%s", sec_json_text(result, "name"));
        if (json_object_get(result, "device"))
            SEC_APPEND(title, " %s %s", sec_json_text(result, "dtype"), sec_json_text(result, "device"));

        /* Of two with one title, a failure counts. */
        const json_t *namesake = json_object_get(checks, title);
        if (!sec_json_has_verdict(namesake, SEC_FINDING)) json_object_set(checks, title, result);
    }
    return checks;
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

/* In place of "PYTHON -m pytest", a module of Secant's runs pytest, and reports as a command does. */
static const char *const *pytest_arguments(const sec_entry_run *run) {
    enum { REPLACED_WORDS = 3, OWN_WORDS = 2 };

    const sec_entry_context *context = &run->context;
    const sec_words *words = &run->command.words;
    sec_words arguments = {.count = words->count - REPLACED_WORDS + OWN_WORDS};
    arguments.item = SEC_NEW(context->pool, const char *, arguments.count);
    if (!arguments.item) return NULL;

    arguments.item[0] = context->entry_folder;
    arguments.item[1] =
        sec_phase_uses_seed(context->entry) ? sec_pool_print(context->pool, "%" PRIu64, context->seed) : "";
    for (int k = REPLACED_WORDS; k < words->count; k++) arguments.item[k - REPLACED_WORDS + OWN_WORDS] = words->item[k];

    sec_words command;
    return sec_python_command("secant._nightly", &arguments, context->pool, &command) == 0 ? command.item : NULL;
}

static const char *const *arguments_to_execute(const sec_entry_run *run) {
    if (run->phase == SEC_PHASE_BUILD) return run->command.words.item;
    if (run->phase == SEC_PHASE_MAIN && sec_runs_pytest(run->context.entry)) return pytest_arguments(run);
    return with_json_format(&run->command.words, run->context.pool);
}

static int start_command(sec_entry_run *run) {
    SEC_TRY(sec_build_phase_command(&run->context, run->phase, &run->command));
    run->log_path = sec_phase_output_path(&run->context, run->phase, "log");
    run->report_path =
        run->phase == SEC_PHASE_BUILD ? run->log_path : sec_phase_output_path(&run->context, run->phase, "json");

    const sec_child_command child = {
        .arguments = arguments_to_execute(run),
        .folder = run->context.suite_folder,
        .stdout_path = run->report_path,
        .stderr_path = run->log_path,
    };
    if (!child.arguments || run->context.pool->failed) return SEC_FAILED;

    if (run->phase == SEC_PHASE_MAIN) run->main_command_line = command_line(run, AS_IT_RAN);
    return sec_child_start(&child, &run->pid);
}

/* Starts the earliest of the entry's phases from `phase` on. If it has no more, it has passed. */
static void start_phase_from(sec_entry_run *run, sec_entry_phase phase) {
    while (phase < SEC_PHASE_COUNT && !sec_phase_applies(&run->context, phase)) phase++;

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
    if (run->context.entry->problem)
        sec_entry_run_end(run, SEC_FINDING, SEC_ENDED_BY_ERROR, "%s", run->context.entry->problem);
    else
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
    static const char *const qualifiers[] = {"dtype", "device", "case", "file"};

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

    if (*sec_json_text(run->report, "first_bad"))
        SEC_APPEND(run->message, "\nthe first bad checkpoint is %s", sec_json_text(run->report, "first_bad"));
    if (*sec_json_text(run->report, "last_good"))
        SEC_APPEND(run->message, ", and the last good one %s", sec_json_text(run->report, "last_good"));
}

/* Whether a report or a result gives an absent device as the reason why it checked nothing. */
static bool lacks_device(const json_t *object) {
    return sec_json_text_is(object, "cause", "absent");
}

/* Only an entry without the key `requires` may be skipped for lack of a device. */
static bool may_skip(const sec_entry_run *run) {
    return run->context.entry->requires.count == 0;
}

/* Whether a message or a log says that memory or space ran out: in Secant's words, Python's, the dynamic loader's or
 * the C library's. */
static bool tells_of_shortage(const char *text) {
    static const char *const phrases[] = {"out of memory", "too large for memory", "MemoryError",
                                          "failed to map segment", "Memory allocation still failed"};
    for (int k = 0; k < SEC_COUNT(phrases); k++)
        if (strstr(text, phrases[k])) return true;

    static const int errors[] = {ENOMEM, ENOSPC, EDQUOT, EFBIG};
    for (int k = 0; k < SEC_COUNT(errors); k++)
        if (strstr(text, strerror(errors[k]))) return true;
    return false;
}

/* Ends a run whose command could not go on. That is a failure, unless the command only lacked a device. */
static void end_by_error(sec_entry_run *run) {
    const char *message = sec_json_text(run->report, "message");
    if (lacks_device(run->report)) {
        sec_entry_run_end(run, may_skip(run) ? SEC_SKIP : SEC_FINDING, SEC_ENDED_BY_ABSENT_DEVICE, "%s", message);
    } else if (tells_of_shortage(message)) {
        sec_entry_run_end(run, SEC_INCONCLUSIVE, SEC_ENDED_BY_SHORTAGE, "%s", message);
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

/* Gives the last lines of a log. */
static void read_end_of_log(const char *path, char *text, int size) {
    text[0] = '\0';
    FILE *log = fopen(path, "re");
    if (!log) return;

    const bool is_cut = fseek(log, 1 - size, SEEK_END) == 0;
    if (is_cut) (void)!fgets(text, size, log);
    size_t length = fread(text, 1, (size_t)size - 1, log);
    while (length > 0 && text[length - 1] == '\n') length--;
    text[length] = '\0';
    fclose(log);
}

static void act_on_build(sec_entry_run *run, int wait_status) {
    if (wait_status == 0) {
        start_phase_from(run, SEC_PHASE_MAIN);
        return;
    }

    char log[LOG_END_SIZE];
    read_end_of_log(run->log_path, log, sizeof log);
    if (WEXITSTATUS(wait_status) == SEC_EXIT_CANNOT_EXECUTE && !*log)
        SEC_PRINT(log, "%s cannot be run", run->command.words.item[0]);

    const bool is_shortage = tells_of_shortage(log);
    sec_entry_run_end(run, is_shortage ? SEC_INCONCLUSIVE : SEC_FINDING,
                      is_shortage ? SEC_ENDED_BY_SHORTAGE : SEC_ENDED_BY_BUILD, "its build failed; see %s\n%s",
                      run->log_path, log);
}

/* Secant exits with 2 and no whole report only if it had no memory or no space for one. */
static void end_without_report(sec_entry_run *run, int exit_status) {
    char log[LOG_END_SIZE];
    read_end_of_log(run->log_path, log, sizeof log);
    const char *last_line = strrchr(log, '\n') ? strrchr(log, '\n') + 1 : log;
    const bool runs_python = run->phase == SEC_PHASE_MAIN && sec_runs_pytest(run->context.entry);

    if (exit_status == EXIT_STATUS_OF_ERROR && !runs_python)
        sec_entry_run_end(run, SEC_INCONCLUSIVE, SEC_ENDED_BY_SHORTAGE, "%s",
                          *last_line ? last_line : "it could not write its report");
    else if (runs_python && tells_of_shortage(log))
        sec_entry_run_end(run, SEC_INCONCLUSIVE, SEC_ENDED_BY_SHORTAGE, "Python ran out of memory or space; see %s",
                          run->log_path);
    else if (exit_status == SEC_EXIT_CANNOT_EXECUTE && runs_python)
        sec_entry_run_end(run, SEC_FINDING, SEC_ENDED_BY_ERROR, "cannot run %s; SECANT_PYTHON names the Python to use",
                          sec_python_interpreter());
    else
        sec_entry_run_end(run, SEC_FINDING, SEC_ENDED_BY_CRASH, "it ended with status %d and no report; see %s\n%s",
                          exit_status, run->log_path, last_line);
}

void sec_entry_run_poll(sec_entry_run *run) {
    int wait_status;
    if (!sec_child_has_ended(run->pid, &wait_status)) {
        end_if_timed_out(run);
        return;
    }

    run->pid = 0;
    if (run->phase == SEC_PHASE_BUILD) {
        act_on_build(run, wait_status);
        return;
    }

    read_report(run);
    if (WIFSIGNALED(wait_status)) {
        const int signal_number = WTERMSIG(wait_status);
        sec_entry_run_end(run, SEC_FINDING, SEC_ENDED_BY_CRASH, "it died of signal %d (%s); see %s", signal_number,
                          strsignal(signal_number), run->log_path);
    } else if (!*sec_json_text(run->report, "verdict") ||
               (WEXITSTATUS(wait_status) == EXIT_STATUS_OF_ERROR && !*sec_json_text(run->report, "message"))) {
        end_without_report(run, WEXITSTATUS(wait_status));
    } else {
        act_on_report(run);
    }
}

void sec_entry_run_free(sec_entry_run *run) {
    json_decref(run->report);
    json_decref(run->main_report);
}
