/* Gives a finished entry the fields that secant-nightly(1) and secant-files(5) list. */
#include "run/nightly/entry_report.h"

#include "core/text.h"
#include "run/common/json.h"
#include "run/nightly/heat_map.h"

#include <string.h>
#include <sys/stat.h>

/* The most results of its own command that an entry's result repeats. */
enum { MAX_CHECKS_KEPT = 500 };

static const json_t *main_results(const sec_entry_run *run) {
    return json_object_get(run->main_report, "results");
}

/* Whether a command was given the entry's seed. */
static bool was_seeded(const sec_entry_run *run) {
    return run->main_command_line && sec_phase_uses_seed(run->context.entry);
}

static bool has_failed(const sec_entry_run *run) {
    return run->verdict > SEC_PASS;
}

/* The results of other commands are tensors, which have no history of their own. */
static bool has_checks_with_history(const sec_suite_entry *entry) {
    return sec_runs_pytest(entry) || strcmp(entry->run.item[0], "check") == 0;
}

static void record_checks(json_t *record, const sec_suite_entry *entry, json_t *checks) {
    json_t *fractions = json_object();
    json_t *verdicts = json_object();
    const char *title;
    json_t *check;
    json_object_foreach (checks, title, check) {
        json_t *fraction = json_object_get(check, "share");
        if (sec_json_has_verdict(check, SEC_PASS) && json_is_number(fraction))
            json_object_set(fractions, title, fraction);
        json_object_set(verdicts, title, json_object_get(check, "verdict"));
    }

    json_object_set_new(record, "shares", fractions);
    if (has_checks_with_history(entry)) json_object_set(record, "checks", verdicts);
    json_decref(verdicts);
}

/* Returns a new record, as trend.h describes it. A night without memory says nothing of the entry. */
static json_t *make_record(const sec_attempts *attempts, json_t *checks) {
    const sec_entry_run *run = &attempts->tonight;
    const sec_entry_run *deciding = sec_deciding_run(attempts);
    const sec_verdict verdict = deciding->ending == SEC_ENDED_BY_SHORTAGE ? SEC_SKIP : deciding->verdict;
    json_t *record = json_pack("{s:s, s:f}", "verdict", sec_verdict_name(verdict), "seconds", run->seconds);
    if (verdict != SEC_SKIP) record_checks(record, run->context.entry, checks);

    json_t *seeds = sec_attempts_seeds_to_keep(attempts);
    if (json_array_size(seeds) > 0) json_object_set(record, "kept", seeds);
    json_decref(seeds);

    json_t *loss = json_object_get(run->main_report, "valid_loss");
    if (json_is_number(loss)) json_object_set(record, "loss", loss);
    if (was_seeded(run)) json_object_set_new(record, "seed", json_integer((json_int_t)run->context.seed));
    return record;
}

/* Returns the entry's key `known`, or NULL if it has none. It does not excuse an entry that could not run. */
static const char *known_failure_reason(const sec_entry_run *run) {
    const bool could_not_run = run->ending == SEC_ENDED_BY_ABSENT_DEVICE || run->ending == SEC_ENDED_BY_ERROR ||
                               run->ending == SEC_ENDED_BY_INTERRUPT || run->ending == SEC_ENDED_BY_BUILD ||
                               run->ending == SEC_ENDED_BY_SHORTAGE;
    return has_failed(run) && could_not_run ? NULL : run->context.entry->known;
}

static const char *diagnosis_of(const sec_entry_run *run) {
    switch (run->ending) {
    case SEC_ENDED_BY_LOSS: return "loss";
    case SEC_ENDED_BY_TIMEOUT: return "timeout";
    case SEC_ENDED_BY_CRASH: return "crash";
    case SEC_ENDED_BY_ABSENT_DEVICE: return "absent";
    case SEC_ENDED_BY_BUILD: return "build";
    case SEC_ENDED_BY_SHORTAGE: return "shortage";
    case SEC_ENDED_BY_ERROR: return "error";
    case SEC_ENDED_BY_INTERRUPT: return "interrupted";
    default: break;
    }

    const char *from_command = sec_json_text(run->deciding_result, "diagnosis");
    return *from_command ? from_command : "unknown";
}

static void put_trend(sec_result *result, const char *name, const json_t *record, const sec_history *history) {
    json_t *points = sec_trend_points(history, name, record);
    sec_put_json_value(result, "trend", points);
    json_decref(points);
}

/* Sets the fields that say what ran, where, and for how long. */
static void put_run_details(sec_result *result, const sec_entry_run *run, sec_change change) {
    sec_put_real(result, "seconds", run->seconds);
    if (was_seeded(run)) sec_put_unsigned(result, "seed", run->context.seed);
    if (run->main_command_line) sec_put_text(result, "command", "%s", run->main_command_line);
    sec_put_text(result, "folder", "%s", run->context.entry_folder);

    if (change == SEC_CHANGE_NONE) {
        sec_put_text(result, "_detail", "%.1f s", run->seconds);
    } else {
        sec_put_text(result, "_detail", "%.1f s, %s", run->seconds, sec_change_description(change));
    }
}

static void put_message(sec_result *result, const sec_entry_run *run) {
    const char *known = known_failure_reason(run);
    if (known) sec_put_text(result, "known", "%s", known);

    if (known && has_failed(run)) {
        sec_put_nothing(result, "_is_known");
        sec_put_text(result, "message", "a known failure: %s\n%s", known, run->message);
    } else if (run->context.is_repetition && *run->message) {
        sec_put_text(result, "message",
                     "it passes with tonight's seed, but not with %llu, which is kept from an earlier night\n%s",
                     (unsigned long long)run->context.seed, run->message);
    } else if (*run->message) {
        sec_put_text(result, "message", "%s", run->message);
    }
}

/* Sets the fields that say where a failure is and how to repeat it. */
static void put_failure(sec_result *result, const sec_entry_run *run) {
    static const char *const location_keys[] = {"tensor", "index", "step", "layer", "op", "python_replay"};
    const json_t *deciding = run->deciding_result;

    sec_put_text(result, "diagnosis", "%s", diagnosis_of(run));
    for (int k = 0; k < SEC_COUNT(location_keys); k++)
        sec_put_json_value(result, location_keys[k], json_object_get(deciding, location_keys[k]));

    const char *saved = sec_json_text(deciding, "saved");
    if (*saved) sec_put_text(result, "saved", "%s", saved);
    if (run->command.words.count > 0) sec_put_text(result, "replay", "%s", sec_entry_run_replay(run));

    json_t *heat_map = deciding ? sec_heat_map(deciding, &run->command.words, run->context.suite_folder) : NULL;
    sec_put_json_value(result, "heat", heat_map);
    json_decref(heat_map);
}

static int count_skipped(const json_t *results) {
    int skipped = 0;
    for (size_t k = 0; k < json_array_size(results); k++)
        if (sec_json_has_verdict(json_array_get(results, k), SEC_SKIP)) skipped++;
    return skipped;
}

static void put_warnings(sec_result *result, const sec_entry_run *run, const json_t *record,
                         const sec_history *history) {
    const sec_suite_entry *entry = run->context.entry;
    char warnings[2048] = "";
    if (run->ending != SEC_ENDED_BY_SHORTAGE)
        sec_trend_append_warnings(history, entry->name, record, warnings, sizeof warnings);

    if (run->verdict == SEC_PASS) {
        if (entry->known) SEC_APPEND(warnings, "it is marked as a known failure, and now passes\n");

        const int skipped = count_skipped(main_results(run));
        if (skipped > 0) SEC_APPEND(warnings, "%d of its checks %s skipped\n", skipped, skipped == 1 ? "was" : "were");
    }
    if (!*warnings) return;

    const int length_without_last_newline = (int)strlen(warnings) - 1;
    sec_put_text(result, "warning", "%.*s", length_without_last_newline, warnings);
}

static void put_curves(sec_result *result, const sec_entry_run *run) {
    static const char *const curve_keys[] = {"loss_curve", "drift", "nudge_drift"};
    for (int k = 0; k < SEC_COUNT(curve_keys); k++)
        sec_put_json_value(result, curve_keys[k], json_object_get(run->main_report, curve_keys[k]));
}

/* Returns a new copy of a check, with its own history. */
static json_t *with_history(json_t *check, const char *title, const sec_attempts *attempts, const json_t *record) {
    const sec_suite_entry *entry = attempts->tonight.context.entry;
    json_t *copy = json_copy(check);
    if (!has_checks_with_history(entry)) return copy;

    const sec_change change = sec_trend_change(attempts->history, entry->name, title, record);
    json_object_set_new(copy, "change", json_string(sec_change_name(change)));
    json_object_set_new(copy, "trend", sec_check_verdicts(attempts->history, entry->name, title, record));
    return copy;
}

/* Sets `checks` to the results of the entry's own command that are about a kernel or a test, or that did not pass. If
 * there are too many, it is passes that are left out. */
static void put_checks(sec_result *result, const sec_attempts *attempts, json_t *by_title, const json_t *record) {
    const char *title;
    json_t *check;
    int room_for_passes = MAX_CHECKS_KEPT;
    json_object_foreach (by_title, title, check) {
        if (!sec_json_has_verdict(check, SEC_PASS)) room_for_passes--;
    }

    json_t *checks = json_array();
    json_object_foreach (by_title, title, check) {
        const bool has_passed = sec_json_has_verdict(check, SEC_PASS);
        const bool is_of_interest = sec_runs_pytest(attempts->tonight.context.entry) || json_object_get(check, "share");
        if (has_passed && (!is_of_interest || room_for_passes <= 0)) continue;

        room_for_passes -= has_passed;
        json_array_append_new(checks, with_history(check, title, attempts, record));
        if (json_array_size(checks) == MAX_CHECKS_KEPT) break;
    }

    sec_put_json_value(result, "checks", checks);
    json_decref(checks);
}

/* Sets `files` to the logs and the tensors that are not empty, from the run's folder. */
static void put_files(sec_result *result, const sec_entry_run *run) {
    const char *const paths[] = {run->log_path, run->report_path == run->log_path ? NULL : run->report_path,
                                 sec_json_text(run->deciding_result, "saved")};
    const size_t folder_length = strlen(run->context.run_folder);

    json_t *files = json_array();
    for (int k = 0; k < SEC_COUNT(paths); k++) {
        struct stat info;
        const bool is_inside = paths[k] && strncmp(paths[k], run->context.run_folder, folder_length) == 0;
        if (is_inside && stat(paths[k], &info) == 0 && info.st_size > 0)
            json_array_append_new(files, sec_json_string(paths[k] + folder_length + 1));
    }

    sec_put_json_value(result, "files", files);
    json_decref(files);
}

/* An entry that was failing already is shown by the check that has begun to. */
static sec_entry_run run_to_show(const sec_attempts *attempts, const json_t *new_check) {
    sec_entry_run shown = *sec_deciding_run(attempts);
    if (!new_check || shown.ending != SEC_ENDED_BY_RESULT) return shown;

    shown.deciding_result = new_check;
    SEC_PRINT(shown.message, "%s, beside what was failing already\n%s", sec_json_text(new_check, "name"),
              sec_json_text(new_check, "message"));
    return shown;
}

sec_entry_standing sec_report_entry(sec_report *report, const sec_attempts *attempts, const sec_night *night) {
    const sec_history *history = attempts->history;
    const char *name = attempts->tonight.context.entry->name;
    json_t *checks = sec_attempts_checks(attempts);
    json_t *record = make_record(attempts, checks);
    const char *new_check = sec_newly_failing_check(history, name, checks);
    const sec_entry_run run = run_to_show(attempts, new_check ? json_object_get(checks, new_check) : NULL);
    const sec_entry_standing standing = {
        .change = sec_trend_change(history, name, NULL, record),
        .is_known_failure = has_failed(&run) && known_failure_reason(&run),
        .has_new_check = new_check != NULL,
    };

    sec_result *result = sec_result_begin(report, name);
    sec_put_text(result, "change", "%s", sec_change_name(standing.change));
    if (new_check) sec_put_text(result, "new_check", "%s", new_check);
    put_trend(result, name, record, history);
    put_run_details(result, &attempts->tonight, standing.change);
    put_message(result, &run);

    const bool is_at_fault =
        has_failed(&run) && run.ending != SEC_ENDED_BY_SHORTAGE && run.ending != SEC_ENDED_BY_INTERRUPT;
    if (has_failed(&run)) put_failure(result, &run);
    if (is_at_fault) sec_put_blame(result, attempts, new_check, night);
    if (sec_result_text(result, "cause"))
        json_object_set_new(record, "cause", json_string(sec_result_text(result, "cause")));

    put_warnings(result, &run, record, history);
    put_curves(result, &attempts->tonight);
    put_files(result, &run);
    put_checks(result, attempts, checks, record);
    sec_result_add(report, result, standing.is_known_failure ? SEC_SKIP : run.verdict);

    json_object_set_new(json_object_get(night->run, "entries"), name, record);
    json_decref(checks);
    return standing;
}
