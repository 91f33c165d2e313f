#include "run/inspect/story.h"

#include "core/text.h"
#include "run/common/json.h"
#include "run/inspect/growth.h"
#include "run/inspect/steps.h"
#include "store/folder/names.h"
#include "store/io.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { NO_CHECKPOINT = -1, WIDEST_TITLE = 60 };

static double largest_of(const sec_scanned_checkpoint *checkpoint) {
    double largest = NAN;
    for (int64_t k = 0; k < checkpoint->extents; k++) largest = fmax(largest, fabs(checkpoint->extent[k].largest));
    return largest;
}

static double norm_of(const sec_scanned_checkpoint *checkpoint) {
    return checkpoint->extents > 0 ? (double)sqrtl(checkpoint->sum_of_squares) : NAN;
}

static sec_verdict verdict_of(const sec_scanned_checkpoint *checkpoint) {
    if (checkpoint->is_unreadable) return SEC_ERROR;
    if (checkpoint->findings > 0) return SEC_FINDING;
    return checkpoint->is_inconclusive ? SEC_INCONCLUSIVE : SEC_PASS;
}

static const struct {
    const char *keyword;
    const char *phrase;
} orders[] = {
    [SEC_BY_RECORDED_STEP] = {"step", "by the steps that they record"},
    [SEC_BY_NAME] = {"name", "by the numbers in their names"},
    [SEC_BY_AGE] = {"time", "by the times at which they were written, since they have no steps"},
    [SEC_AS_GIVEN] = {"given", "as they were given, since they have no steps"},
};

static void print_order(const sec_history_of_run *history, FILE *out) {
    fprintf(out, "\nordered %s", orders[history->order].phrase);

    const bool has_steps = history->order == SEC_BY_RECORDED_STEP || history->order == SEC_BY_NAME;
    if (has_steps && !sec_is_known_time(history->checkpoint[history->count - 1].time))
        fputs("; what has none is taken to come last", out);
}

/* Returns the step, or else the epoch, that a checkpoint is sorted by. */
static int64_t count_of(const sec_scanned_checkpoint *checkpoint) {
    if (checkpoint->is_placed_by_name) return SEC_UNKNOWN_COUNT;
    return checkpoint->time.step != SEC_UNKNOWN_COUNT ? checkpoint->time.step : checkpoint->time.epoch;
}

static void print_row(const sec_scanned_checkpoint *checkpoint, const sec_growth *growth, int title_width, FILE *out) {
    char step[24] = "-";
    if (count_of(checkpoint) != SEC_UNKNOWN_COUNT) SEC_PRINT(step, "%" PRId64, count_of(checkpoint));
    fprintf(out, "\n  %-*s  %9s  %-7s", title_width, checkpoint->title, step, sec_verdict_name(verdict_of(checkpoint)));

    if (checkpoint->extents > 0)
        fprintf(out, "  %9.4g  %9.4g", largest_of(checkpoint), norm_of(checkpoint));
    else
        fprintf(out, "  %9s  %9s", "-", "-");

    if (growth->count > 0) fprintf(out, "  %s x%.3g", growth->fastest[0].name, growth->fastest[0].factor);
    if (growth->count > 1) fprintf(out, ", and %" PRId64 " more", growth->count - 1);
}

static void print_table(const sec_history_of_run *history, const sec_growth *growth, FILE *out) {
    int width = (int)strlen("checkpoint");
    for (int64_t k = 0; k < history->count; k++)
        width = SEC_MAX(width, (int)SEC_MIN(strlen(history->checkpoint[k].title), WIDEST_TITLE));

    fprintf(out, "\n  %-*s  %9s  %-7s  %9s  %9s  %s", width, "checkpoint", "step", "verdict", "largest", "norm",
            "grew");
    for (int64_t k = 0; k < history->count; k++) print_row(&history->checkpoint[k], &growth[k], width, out);
}

static json_t *growers_as_json(const sec_growth *growth) {
    json_t *growers = json_array();
    for (int64_t k = 0; k < SEC_MIN(growth->count, SEC_MOST_NAMED_GROWERS); k++) {
        json_array_append_new(growers, json_pack("{s:o, s:o, s:o}", "name", sec_json_string(growth->fastest[k].name),
                                                 "factor", sec_json_real(growth->fastest[k].factor), "max_abs",
                                                 sec_json_real(growth->fastest[k].largest)));
    }
    return growers;
}

static void put_checkpoints(const sec_history_of_run *history, const sec_growth *growth, sec_result *top) {
    json_t *rows = json_array();
    for (int64_t k = 0; k < history->count; k++) {
        const sec_scanned_checkpoint *checkpoint = &history->checkpoint[k];
        json_t *row = json_object();
        json_object_set_new(row, "path", sec_json_string(checkpoint->title));
        json_object_set_new(
            row, "step", count_of(checkpoint) == SEC_UNKNOWN_COUNT ? json_null() : json_integer(count_of(checkpoint)));
        json_object_set_new(row, "verdict", json_string(sec_verdict_name(verdict_of(checkpoint))));
        json_object_set_new(row, "max_abs", sec_json_real(largest_of(checkpoint)));
        json_object_set_new(row, "norm", sec_json_real(norm_of(checkpoint)));
        json_object_set_new(row, "grew", growers_as_json(&growth[k]));
        json_array_append_new(rows, row);
    }

    sec_put_text(top, "order", "%s", orders[history->order].keyword);
    sec_put_json_value(top, "checkpoints", rows);
    json_decref(rows);
}

static int64_t find_first_bad(const sec_history_of_run *history) {
    for (int64_t k = 0; k < history->count; k++)
        if (sec_is_bad(&history->checkpoint[k])) return k;
    return NO_CHECKPOINT;
}

/* Returns the start of the latest unbroken run of growth up to a checkpoint. */
static int64_t find_onset(const sec_growth *growth, int64_t until) {
    int64_t onset = until;
    while (onset >= 0 && growth[onset].count == 0) onset--;
    while (onset > 0 && growth[onset - 1].count > 0) onset--;
    return onset;
}

static void tell_onset(const sec_scanned_checkpoint *checkpoint, const sec_growth *growth, FILE *out, sec_result *top) {
    fprintf(out, "\nwhat grew first, in %s: ", checkpoint->title);
    for (int64_t k = 0; k < SEC_MIN(growth->count, SEC_MOST_NAMED_GROWERS); k++)
        fprintf(out, "%s%s x%.3g", k > 0 ? ", " : "", growth->fastest[k].name, growth->fastest[k].factor);
    if (growth->count > SEC_MOST_NAMED_GROWERS)
        fprintf(out, ", and %" PRId64 " more", growth->count - SEC_MOST_NAMED_GROWERS);

    json_t *onset =
        json_pack("{s:o, s:o}", "path", sec_json_string(checkpoint->title), "tensors", growers_as_json(growth));
    sec_put_json_value(top, "grew_first", onset);
    json_decref(onset);
}

static bool are_in_one_folder(const sec_scanned_checkpoint *a, const sec_scanned_checkpoint *b) {
    const size_t length = (size_t)(sec_file_name(a->title) - a->title);
    return (size_t)(sec_file_name(b->title) - b->title) == length && strncmp(a->title, b->title, length) == 0;
}

/* Returns how well a checkpoint before the bad one would do to go back to, or 0 if it would not. In order of weight: it
 * is of the same run, its age is known, and it is the model and not only a trainer's state. */
static int fitness_to_resume(const sec_scanned_checkpoint *earlier, const sec_scanned_checkpoint *bad) {
    if (earlier->is_inconclusive || sec_are_of_one_step(earlier, bad)) return 0;

    const char *name = sec_file_name(earlier->title);
    const bool is_model = !sec_holds_any(name, SEC_WORDS("opt", "scheduler", "rng_state", "random_states"));
    return 1 + 4 * are_in_one_folder(earlier, bad) + 2 * sec_is_known_time(earlier->time) + is_model;
}

static int64_t find_last_good(const sec_history_of_run *history, int64_t first_bad) {
    int64_t last_good = NO_CHECKPOINT;
    int best = 1;
    for (int64_t k = 0; k < first_bad; k++) {
        const int fitness = fitness_to_resume(&history->checkpoint[k], &history->checkpoint[first_bad]);
        if (fitness < best) continue;

        best = fitness;
        last_good = k;
    }
    return last_good;
}

static void tell_turning_point(const sec_history_of_run *history, int64_t first_bad, FILE *out, sec_result *top) {
    const sec_scanned_checkpoint *bad = &history->checkpoint[first_bad];
    const char *noun = bad->title == bad->first_bad_file && !bad->is_from_folder ? "file" : "checkpoint";
    fprintf(out, "\nthe first bad %s is %s: %s", noun, bad->title,
            bad->findings > 0 ? bad->finding_names : "it cannot be read");
    sec_put_text(top, "first_bad", "%s", bad->has_siblings ? bad->title : bad->first_bad_file);

    const int64_t last_good = find_last_good(history, first_bad);
    if (last_good == NO_CHECKPOINT) return;

    fprintf(out, "\nthe last good one before it is %s", history->checkpoint[last_good].title);
    sec_put_text(top, "last_good", "%s", history->checkpoint[last_good].title);
}

int sec_tell_story(const sec_history_of_run *history, FILE *out, sec_result *top) {
    sec_growth *growth = SEC_NEW(top->pool, sec_growth, history->count);
    if (!growth) return SEC_FAILED;
    SEC_TRY(sec_measure_growth(history, growth));

    print_order(history, out);
    print_table(history, growth, out);
    put_checkpoints(history, growth, top);

    const int64_t first_bad = find_first_bad(history);
    const int64_t onset = find_onset(growth, first_bad == NO_CHECKPOINT ? history->count - 1 : first_bad);
    if (onset != NO_CHECKPOINT) tell_onset(&history->checkpoint[onset], &growth[onset], out, top);
    if (first_bad != NO_CHECKPOINT) tell_turning_point(history, first_bad, out, top);
    return 0;
}
