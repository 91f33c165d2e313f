#include "run/inspect/story.h"

#include "core/text.h"
#include "run/common/json.h"
#include "run/inspect/growth.h"
#include "store/folder/names.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { NO_CHECKPOINT = -1, WIDEST_TITLE = 60 };

static double largest_of(const sec_scanned_checkpoint *checkpoint) {
    double largest = 0;
    for (int64_t k = 0; k < checkpoint->extents; k++) largest = fmax(largest, checkpoint->extent[k].largest);
    return largest;
}

static double norm_of(const sec_scanned_checkpoint *checkpoint) {
    return (double)sqrtl(checkpoint->sum_of_squares);
}

static sec_verdict verdict_of(const sec_scanned_checkpoint *checkpoint) {
    if (checkpoint->is_unreadable) return SEC_ERROR;
    if (checkpoint->findings > 0) return SEC_FINDING;
    return checkpoint->is_inconclusive ? SEC_INCONCLUSIVE : SEC_PASS;
}

static void print_order(const sec_history_of_run *history, FILE *out) {
    static const char *const phrases[][2] = {
        {"step", "by the steps that they record"},
        {"name", "by the numbers in their names"},
        {"time", "by the times at which they were written, since they have no steps"},
        {"given", "as they were given, since they have no steps"},
    };
    for (int k = 0; k < SEC_COUNT(phrases); k++)
        if (strcmp(history->order, phrases[k][0]) == 0) fprintf(out, "\nordered %s", phrases[k][1]);

    const sec_scanned_checkpoint *last = &history->checkpoint[history->count - 1];
    if (strcmp(history->order, "name") == 0 && !last->has_step) fputs("; what has none is taken to come last", out);
}

static void print_row(const sec_scanned_checkpoint *checkpoint, const sec_growth *growth, int title_width, FILE *out) {
    char step[24] = "-";
    if (checkpoint->has_step) SEC_PRINT(step, "%" PRId64, checkpoint->step);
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
        json_object_set_new(row, "step", checkpoint->has_step ? json_integer(checkpoint->step) : json_null());
        json_object_set_new(row, "verdict", json_string(sec_verdict_name(verdict_of(checkpoint))));
        json_object_set_new(row, "max_abs", sec_json_real(largest_of(checkpoint)));
        json_object_set_new(row, "norm", sec_json_real(norm_of(checkpoint)));
        json_object_set_new(row, "grew", growers_as_json(&growth[k]));
        json_array_append_new(rows, row);
    }

    sec_put_text(top, "order", "%s", history->order);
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

/* Files of one step, such as a model's and its optimiser's, are good or bad together. */
static bool are_of_one_step(const sec_scanned_checkpoint *a, const sec_scanned_checkpoint *b) {
    return a->has_step && b->has_step && a->step == b->step && !sec_differ_only_in_digits(a->title, b->title);
}

static void tell_turning_point(const sec_history_of_run *history, int64_t first_bad, FILE *out, sec_result *top) {
    const sec_scanned_checkpoint *bad = &history->checkpoint[first_bad];
    const char *noun = bad->title == bad->first_bad_file && !bad->is_from_folder ? "file" : "checkpoint";
    fprintf(out, "\nthe first bad %s is %s: %s", noun, bad->title,
            bad->findings > 0 ? bad->finding_names : "it cannot be read");
    sec_put_text(top, "first_bad", "%s", bad->has_siblings ? bad->title : bad->first_bad_file);

    int64_t last_good = first_bad - 1;
    while (last_good >= 0 && are_of_one_step(&history->checkpoint[last_good], bad)) last_good--;
    if (last_good < 0 || history->checkpoint[last_good].is_inconclusive) return;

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
