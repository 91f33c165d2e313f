/* Gives a finished entry the fields that secant-nightly(1) and secant-files(5) list. */
#include "run/nightly/entry_report.h"

#include "core/text.h"
#include "run/common/json.h"
#include "run/nightly/heat_map.h"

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

/* Returns a new object with the bound fraction of each check that passed, under its name, dtype and device. */
static json_t *collect_bound_fractions(const json_t *results) {
    json_t *fractions = json_object();
    for (size_t k = 0; k < json_array_size(results); k++) {
        const json_t *result = json_array_get(results, k);
        json_t *fraction = json_object_get(result, "share");
        if (!sec_json_has_verdict(result, SEC_PASS) || !json_is_number(fraction)) continue;

        char title[512];
        SEC_PRINT(title, "%s", sec_json_text(result, "name"));
        if (json_object_get(result, "device"))
            SEC_APPEND(title, " %s %s", sec_json_text(result, "dtype"), sec_json_text(result, "device"));
        json_object_set(fractions, title, fraction);
    }
    return fractions;
}

json_t *sec_entry_record(const sec_entry_run *run) {
    json_t *record = json_pack("{s:s, s:f, s:o}", "verdict", sec_verdict_name(run->verdict), "seconds", run->seconds,
                               "shares", collect_bound_fractions(main_results(run)));

    json_t *loss = json_object_get(run->main_report, "valid_loss");
    if (json_is_number(loss)) json_object_set(record, "loss", loss);
    if (was_seeded(run)) json_object_set_new(record, "seed", json_integer((json_int_t)run->context.seed));
    return record;
}

/* Returns the entry's key `known`, or NULL if it has none. It does not excuse an entry that could not run. */
static const char *known_failure_reason(const sec_entry_run *run) {
    const bool could_not_run = run->ending == SEC_ENDED_BY_ABSENT_DEVICE || run->ending == SEC_ENDED_BY_ERROR ||
                               run->ending == SEC_ENDED_BY_INTERRUPT;
    return has_failed(run) && could_not_run ? NULL : run->context.entry->known;
}

static const char *diagnosis_of(const sec_entry_run *run) {
    switch (run->ending) {
    case SEC_ENDED_BY_LOSS: return "loss";
    case SEC_ENDED_BY_TIMEOUT: return "timeout";
    case SEC_ENDED_BY_CRASH: return "crash";
    case SEC_ENDED_BY_ABSENT_DEVICE: return "absent";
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
        sec_put_text(result, "message", "a known failure: %s\n%s", known, run->message);
    } else if (*run->message) {
        sec_put_text(result, "message", "%s", run->message);
    }
}

/* Sets the fields that say where a failure is and how to repeat it. */
static void put_failure(sec_result *result, const sec_entry_run *run) {
    static const char *const location_keys[] = {"tensor", "index", "step", "layer", "op"};
    const json_t *deciding = run->deciding_result;

    sec_put_text(result, "diagnosis", "%s", diagnosis_of(run));
    for (int k = 0; k < SEC_COUNT(location_keys); k++)
        sec_put_json_value(result, location_keys[k], json_object_get(deciding, location_keys[k]));

    const char *saved = sec_json_text(deciding, "saved");
    if (*saved) sec_put_text(result, "saved", "%s", saved);
    if (run->command.count > 0) sec_put_text(result, "replay", "%s", sec_entry_run_replay(run));

    json_t *heat_map = deciding ? sec_heat_map(deciding, &run->command, run->context.suite_folder) : NULL;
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

/* Sets `checks` to the results of the entry's own command that are about a kernel, or that did not pass. */
static void put_checks(sec_result *result, const sec_entry_run *run) {
    const json_t *results = main_results(run);
    json_t *checks = json_array();
    for (size_t k = 0; k < json_array_size(results); k++) {
        json_t *check = json_array_get(results, k);
        const bool has_bound_fraction = json_object_get(check, "share") != NULL;
        if (has_bound_fraction || !sec_json_has_verdict(check, SEC_PASS)) json_array_append(checks, check);
        if (json_array_size(checks) == MAX_CHECKS_KEPT) break;
    }

    sec_put_json_value(result, "checks", checks);
    json_decref(checks);
}

sec_change sec_report_entry_run(sec_report *report, const sec_entry_run *run, const json_t *record,
                                const sec_history *history) {
    const char *name = run->context.entry->name;
    const sec_change change = sec_trend_change(history, name, record);

    sec_result *result = sec_result_begin(report, name);
    sec_put_text(result, "change", "%s", sec_change_name(change));
    put_trend(result, name, record, history);
    put_run_details(result, run, change);
    put_message(result, run);
    if (has_failed(run)) put_failure(result, run);
    put_warnings(result, run, record, history);
    put_curves(result, run);
    put_checks(result, run);

    const bool is_known_failure = has_failed(run) && known_failure_reason(run);
    sec_result_add(report, result, is_known_failure ? SEC_SKIP : run->verdict);
    return change;
}
