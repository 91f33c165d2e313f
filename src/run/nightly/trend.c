/* Finds what has changed for an entry since its earlier runs. secant-nightly(1) states the rules. */
#include "run/nightly/trend.h"

#include "core/text.h"
#include "run/common/json.h"

#include <math.h>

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

/* Returns a run's record of the entry with that name, or NULL. */
static const json_t *record_in(const json_t *run, const char *name) {
    return json_object_get(json_object_get(run, "entries"), name);
}

static recent_records find_recent(const sec_history *history, const char *name) {
    recent_records recent = {0};
    for (size_t k = json_array_size(history->runs); k > 0; k--) {
        const json_t *record = record_in(json_array_get(history->runs, k - 1), name);
        if (!record || sec_json_has_verdict(record, SEC_SKIP)) continue;

        recent.record[recent.count++] = record;
        if (recent.count == RECENT_RUNS) break;
    }
    return recent;
}

static bool has_failed(const json_t *record) {
    return sec_json_has_verdict(record, SEC_FINDING) || sec_json_has_verdict(record, SEC_INCONCLUSIVE);
}

/* Counts the times that the entry went between passing and failing, up to and including `record`. */
static int count_flips(const recent_records *recent, const json_t *record) {
    int flips = 0;
    const json_t *later = record;
    for (int k = 0; k < recent->count; k++) {
        if (has_failed(recent->record[k]) != has_failed(later)) flips++;
        later = recent->record[k];
    }
    return flips;
}

sec_change sec_trend_change(const sec_history *history, const char *name, const json_t *record) {
    if (sec_json_has_verdict(record, SEC_SKIP)) return SEC_CHANGE_NONE;

    const recent_records recent = find_recent(history, name);
    const bool failed_before = recent.count > 0 && has_failed(recent.record[0]);
    if (has_failed(record) == failed_before) return failed_before ? SEC_CHANGE_STILL_FAILING : SEC_CHANGE_NONE;
    if (count_flips(&recent, record) >= FLAKY_FLIPS) return SEC_CHANGE_FLAKY;
    return failed_before ? SEC_CHANGE_FIXED : SEC_CHANGE_NEW;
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
        const json_t *earlier = record_in(run, name);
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

void sec_trend_append_warnings(const sec_history *history, const char *name, const json_t *record, char *warnings,
                               size_t size) {
    const recent_records recent = find_recent(history, name);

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

    if (sec_json_has_verdict(record, SEC_SKIP) && recent.count > 0)
        sec_append(warnings, size, "it has run before, and was skipped this time\n");
}
