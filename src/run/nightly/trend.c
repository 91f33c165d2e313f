/* Finds what has changed for an entry since its earlier runs. secant-nightly(1) states the rules. */
#include "run/nightly/trend.h"

#include "core/text.h"
#include "run/common/json.h"

#include <math.h>
#include <string.h>

enum {
    RECENT_RUNS = 10, /* how far back an entry is compared */
    FLAKY_FLIPS = 3   /* an entry is flaky once it has gone between passing and failing this often in those runs */
};

/* A bound fraction has jumped if it is this many times the largest of the recent ones, and large enough to matter. */
static const double JUMP_FACTOR = 2.5;
static const double NEGLIGIBLE_BOUND_FRACTION = 0.25;

static const struct {
    const char *name;
    const char *description;
} changes[SEC_CHANGE_COUNT] = {
    [SEC_CHANGE_NONE] = {.name = "none", .description = "none"},
    [SEC_CHANGE_NEW] = {.name = "new", .description = "new"},
    [SEC_CHANGE_STILL_FAILING] = {.name = "still", .description = "still failing"},
    [SEC_CHANGE_FLAKY] = {.name = "flaky", .description = "flaky"},
    [SEC_CHANGE_FIXED] = {.name = "fixed", .description = "fixed"},
};

/* An entry's records from the latest runs that did not skip it, newest first. */
typedef struct {
    const json_t *record[RECENT_RUNS];
    int count;
} recent_records;

const char *sec_change_name(sec_change change) {
    return changes[change].name;
}

const char *sec_change_description(sec_change change) {
    return changes[change].description;
}

const json_t *sec_record_in(const json_t *run, const char *name) {
    return json_object_get(json_object_get(run, "entries"), name);
}

/* Returns "" if the record has none. */
static const char *verdict_in(const json_t *record, const char *check) {
    return check ? sec_json_text(json_object_get(record, "checks"), check) : sec_json_text(record, "verdict");
}

static bool was_judged(const json_t *record, const char *check) {
    return *verdict_in(record, check) && strcmp(verdict_in(record, check), sec_verdict_name(SEC_SKIP)) != 0;
}

static bool has_failed(const json_t *record, const char *check) {
    return was_judged(record, check) && strcmp(verdict_in(record, check), sec_verdict_name(SEC_PASS)) != 0;
}

static recent_records find_recent(const sec_history *history, const char *name, const char *check) {
    recent_records recent = {0};
    for (size_t k = json_array_size(history->runs); k > 0; k--) {
        const json_t *record = sec_record_in(json_array_get(history->runs, k - 1), name);
        if (!was_judged(record, check)) continue;

        recent.record[recent.count++] = record;
        if (recent.count == RECENT_RUNS) break;
    }
    return recent;
}

const json_t *sec_latest_record(const sec_history *history, const char *name) {
    const recent_records recent = find_recent(history, name, NULL);
    return recent.record[0];
}

/* Counts the changes between passing and failing, up to and including `record`. */
static int count_flips(const recent_records *recent, const char *check, const json_t *record) {
    int flips = 0;
    const json_t *later = record;
    for (int k = 0; k < recent->count; k++) {
        if (has_failed(recent->record[k], check) != has_failed(later, check)) flips++;
        later = recent->record[k];
    }
    return flips;
}

sec_change sec_trend_change(const sec_history *history, const char *name, const char *check, const json_t *record) {
    if (!was_judged(record, check)) return SEC_CHANGE_NONE;

    const recent_records recent = find_recent(history, name, check);
    const bool failed_before = has_failed(recent.record[0], check);
    if (has_failed(record, check) == failed_before) return failed_before ? SEC_CHANGE_STILL_FAILING : SEC_CHANGE_NONE;
    if (count_flips(&recent, check, record) >= FLAKY_FLIPS) return SEC_CHANGE_FLAKY;
    if (!failed_before) return SEC_CHANGE_NEW;
    return !check && sec_unjudged_failure(history, name, record) ? SEC_CHANGE_NONE : SEC_CHANGE_FIXED;
}

sec_turning_point sec_find_turning_point(const sec_history *history, const char *name, const char *check) {
    sec_turning_point turn = {0};
    for (size_t k = json_array_size(history->runs); k > 0 && !turn.last_good; k--) {
        const json_t *run = json_array_get(history->runs, k - 1);
        const json_t *record = sec_record_in(run, name);
        if (!has_failed(record, check)) {
            if (was_judged(record, check)) turn.last_good = run;
            continue;
        }

        if (!turn.last_due_to_seed && sec_json_text_is(record, "cause", "seed")) {
            turn.last_due_to_seed = run;
            turn.first_past_seed = turn.first_bad;
        }
        turn.first_bad = run;
    }
    return turn;
}

json_t *sec_check_verdicts(const sec_history *history, const char *name, const char *check, const json_t *record) {
    const recent_records recent = find_recent(history, name, check);
    json_t *verdicts = json_array();
    for (int k = recent.count - 1; k >= 0; k--)
        json_array_append_new(verdicts, json_string(verdict_in(recent.record[k], check)));

    json_array_append_new(verdicts, json_string(verdict_in(record, check)));
    return verdicts;
}

/* Returns a new point of a trend. Its `share` is the largest bound fraction among the record's checks. */
static json_t *make_point(const char *run_name, const json_t *record) {
    json_t *point = json_pack("{s:s, s:s, s:O*, s:O*}", "run", run_name, "verdict", sec_json_text(record, "verdict"),
                              "seconds", json_object_get(record, "seconds"), "loss", json_object_get(record, "loss"));

    const char *check;
    json_t *fraction;
    json_object_foreach (json_object_get(record, "shares"), check, fraction) {
        const double largest = json_number_value(json_object_get(point, "share"));
        if (json_number_value(fraction) >= largest) json_object_set(point, "share", fraction);
    }
    return point;
}

json_t *sec_trend_points(const sec_history *history, const char *name, const json_t *record) {
    json_t *points = json_array();
    for (size_t k = 0; k < json_array_size(history->runs); k++) {
        const json_t *run = json_array_get(history->runs, k);
        const json_t *earlier = sec_record_in(run, name);
        if (earlier) json_array_append_new(points, make_point(sec_json_text(run, "run"), earlier));
    }

    json_array_append_new(points, make_point("this run", record));
    return points;
}

/* Gives the largest bound fraction that a check has had recently. Returns false if it has had none. */
static bool find_largest_fraction(const recent_records *recent, const char *check, double *largest) {
    bool is_found = false;
    *largest = 0;
    for (int k = 0; k < recent->count; k++) {
        const json_t *fraction = json_object_get(json_object_get(recent->record[k], "shares"), check);
        if (!fraction) continue;

        is_found = true;
        *largest = fmax(*largest, json_number_value(fraction));
    }
    return is_found;
}

/* A module that could not be imported has its tests as checks once it can. */
static bool was_judged_in_any_part(const json_t *record, const char *check) {
    const char *title;
    json_t *unused;
    json_object_foreach (json_object_get(record, "checks"), title, unused) {
        const bool is_part = strncmp(title, check, strlen(check)) == 0 && strncmp(title + strlen(check), "::", 2) == 0;
        if (is_part && was_judged(record, title)) return true;
    }
    return was_judged(record, check);
}

const char *sec_unjudged_failure(const sec_history *history, const char *name, const json_t *record) {
    const json_t *latest = sec_latest_record(history, name);
    const char *check;
    json_t *unused;
    json_object_foreach (json_object_get(latest, "checks"), check, unused) {
        if (has_failed(latest, check) && !was_judged_in_any_part(record, check)) return check;
    }
    return NULL;
}

void sec_trend_append_warnings(const sec_history *history, const char *name, const json_t *record, char *warnings,
                               size_t size) {
    const recent_records recent = find_recent(history, name, NULL);

    const char *check;
    json_t *fraction;
    json_object_foreach (json_object_get(record, "shares"), check, fraction) {
        double before;
        if (!find_largest_fraction(&recent, check, &before)) continue;

        const double now = json_number_value(fraction);
        if (now > fmax(JUMP_FACTOR * before, NEGLIGIBLE_BOUND_FRACTION))
            sec_append(warnings, size, "%s still passes, but its bound fraction jumped from %.2f to %.2f\n", check,
                       before, now);
    }

    const char *unjudged = sec_unjudged_failure(history, name, record);
    if (unjudged && sec_json_has_verdict(record, SEC_PASS))
        sec_append(warnings, size, "%s failed the last time, and was not judged this time\n", unjudged);

    if (sec_json_has_verdict(record, SEC_SKIP) && recent.count > 0)
        sec_append(warnings, size, "it has run before, and was skipped this time\n");
}
