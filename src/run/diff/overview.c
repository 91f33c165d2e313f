#include "run/diff/overview.h"

#include "core/text.h"
#include "run/common/amounts.h"
#include "run/common/json.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ROWS = 40, MOST_NAMES = 6, WIDEST_NAME = 60, BAR_WIDTH = 24, EIGHTHS = 8 };

static json_t *table_as_json(const sec_tally_table *table) {
    json_t *rows = json_array();
    for (int64_t k = 0; k < table->count; k++) {
        const sec_tally *tally = &table->tally[k];
        json_t *row = json_object();
        json_object_set_new(row, "name", sec_json_string(tally->name));
        json_object_set_new(row, "tensors", json_integer(tally->tensors));
        json_object_set_new(row, "differing", json_integer(tally->differing));
        json_object_set_new(row, "only_in_a", json_integer(tally->only_in[0]));
        json_object_set_new(row, "only_in_b", json_integer(tally->only_in[1]));
        json_object_set_new(row, "nonfinite", json_integer(tally->nonfinite));
        json_object_set_new(row, "rel_l2", sec_json_real(sec_tally_distance(tally)));
        json_array_append_new(rows, row);
    }
    return rows;
}

void sec_put_tallies(const sec_tallies *tallies, sec_result *top) {
    json_t *by_layer = table_as_json(&tallies->by_layer);
    json_t *by_kind = table_as_json(&tallies->by_kind);
    sec_put_json_value(top, "by_layer", by_layer);
    sec_put_json_value(top, "by_kind", by_kind);
    json_decref(by_layer);
    json_decref(by_kind);
}

static int64_t in_both(const sec_tally *tally) {
    return tally->tensors - tally->only_in[0] - tally->only_in[1];
}

static int compare_distances(const void *left, const void *right) {
    const double a = sec_tally_distance(*(const sec_tally *const *)left);
    const double b = sec_tally_distance(*(const sec_tally *const *)right);
    return (a < b) - (a > b);
}

/* The tallies of a table in which something differs, the farthest first. */
typedef struct {
    const sec_tally **tally;
    int64_t count;
} movers;

static movers movers_of(const sec_tally_table *table, sec_pool *pool) {
    movers found = {.tally = SEC_NEW(pool, const sec_tally *, table->count)};
    for (int64_t k = 0; found.tally && k < table->count; k++) {
        found.tally[found.count] = &table->tally[k];
        if (table->tally[k].differing > 0) found.count++;
    }

    if (found.count > 0) qsort((void *)found.tally, (size_t)found.count, sizeof(const sec_tally *), compare_distances);
    return found;
}

static int compare_places(const void *left, const void *right) {
    const sec_tally *a = *(const sec_tally *const *)left;
    const sec_tally *b = *(const sec_tally *const *)right;
    return (a > b) - (a < b);
}

static void print_bar(FILE *out, double fraction) {
    static const char *const pieces[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    const int length = (int)fmax(1, round(fmin(fraction, 1) * BAR_WIDTH * EIGHTHS));

    fputs("  ", out);
    for (int k = 0; k < length / EIGHTHS; k++) fputs("█", out);
    fputs(pieces[length % EIGHTHS], out);
}

/* Layers are shown in their own order, and kinds with the farthest first. */
static void print_table(FILE *out, const char *heading, movers rows, bool keeps_order, bool has_bars) {
    const int64_t shown = SEC_MIN(rows.count, MOST_ROWS);
    if (shown == 0) return;
    if (keeps_order) qsort((void *)rows.tally, (size_t)shown, sizeof(const sec_tally *), compare_places);

    int width = (int)strlen(heading) - 2;
    double longest = 0;
    for (int64_t k = 0; k < shown; k++) {
        width = SEC_MAX(width, (int)SEC_MIN(strlen(rows.tally[k]->name), WIDEST_NAME));
        if (isfinite(sec_tally_distance(rows.tally[k]))) longest = fmax(longest, sec_tally_distance(rows.tally[k]));
    }

    fprintf(out, "%-*s  %12s  %9s\n", width + 2, heading, "differ", "rel_l2");
    for (int64_t k = 0; k < shown; k++) {
        const sec_tally *tally = rows.tally[k];
        char counts[48];
        SEC_PRINT(counts, "%" PRId64 " of %" PRId64, tally->differing, in_both(tally));
        fprintf(out, "  %-*s  %12s  %9.3g", width, tally->name, counts, sec_tally_distance(tally));
        if (tally->nonfinite > 0) fprintf(out, "  %" PRId64 " not finite", tally->nonfinite);
        if (has_bars && longest > 0) print_bar(out, sec_tally_distance(tally) / longest);
        fputc('\n', out);
    }
    if (rows.count > shown) fprintf(out, "  and %" PRId64 " that moved less\n", rows.count - shown);
}

static void print_fastest(FILE *out, movers layers) {
    enum { NAMED = 3 };

    while (layers.count > 0 && sec_tally_distance(layers.tally[layers.count - 1]) == 0) layers.count--;
    for (int64_t k = 0; k < SEC_MIN(layers.count, NAMED); k++)
        fprintf(out, "%s%s (%.3g)", k == 0 ? "moved most: " : ", ", layers.tally[k]->name,
                sec_tally_distance(layers.tally[k]));
    if (layers.count > 0) fputc('\n', out);
}

typedef enum { ONLY_IN_A, ONLY_IN_B, FROZEN } standing;

static int64_t count_such(const sec_tally *tally, standing such) {
    if (such != FROZEN) return tally->only_in[such];
    return tally->differing == 0 ? in_both(tally) : 0;
}

static int64_t total_such(const sec_tally_table *table, standing such, int64_t *rows) {
    int64_t total = 0;
    *rows = 0;
    for (int64_t k = 0; k < table->count; k++) {
        total += count_such(&table->tally[k], such);
        *rows += count_such(&table->tally[k], such) > 0;
    }
    return total;
}

/* Names them by layer or by kind, whichever covers more of them, and then whichever is shorter. */
static void print_such(FILE *out, const sec_tallies *tallies, standing such) {
    int64_t layers;
    int64_t kinds;
    const int64_t in_layers = total_such(&tallies->by_layer, such, &layers);
    const int64_t in_kinds = total_such(&tallies->by_kind, such, &kinds);
    const bool is_by_kind = in_kinds > in_layers || (in_kinds == in_layers && kinds < layers);
    const sec_tally_table *table = is_by_kind ? &tallies->by_kind : &tallies->by_layer;
    const int64_t rows = is_by_kind ? kinds : layers;

    int64_t named = 0;
    for (int64_t k = 0; k < table->count && named < MOST_NAMES; k++) {
        if (count_such(&table->tally[k], such) == 0) continue;
        fprintf(out, "%s%s", named == 0 ? ": " : ", ", table->tally[k].name);
        named++;
    }

    if (rows > named) fprintf(out, ", and %" PRId64 " more %s", rows - named, is_by_kind ? "kinds" : "layers");
    fputc('\n', out);
}

void sec_put_overview(const sec_tallies *tallies, const char *const paths[2], bool has_bars, sec_result *top) {
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out) return;

    const sec_tally *all = &tallies->model;
    print_table(out, "by layer", movers_of(&tallies->by_layer, top->pool), true, has_bars);
    print_table(out, "by kind", movers_of(&tallies->by_kind, top->pool), false, has_bars);
    print_fastest(out, movers_of(&tallies->by_layer, top->pool));

    const int64_t frozen = in_both(all) - all->differing;
    if (frozen > 0) {
        fprintf(out, "frozen, %" PRId64 " tensor%s", frozen, sec_plural(frozen));
        print_such(out, tallies, FROZEN);
    }
    for (standing side = ONLY_IN_A; side <= ONLY_IN_B; side++) {
        if (all->only_in[side] == 0) continue;
        fprintf(out, "only in %s, %" PRId64 " tensor%s", paths[side], all->only_in[side],
                sec_plural(all->only_in[side]));
        print_such(out, tallies, side);
    }

    const sec_tally *state = &tallies->training_state;
    if (state->differing > 0)
        fprintf(out,
                "the trainer's state, such as the optimiser's, is left out above: %" PRId64 " of its %" PRId64
                " tensors differ\n",
                state->differing, state->tensors);

    if (fclose(out) == 0) sec_put_text(top, "_lead", "%s", text);
    free(text);
}
