/* Finds the tensor that the user means, and shows a slice of it with its statistics and its histogram. */
#include "run/inspect/show.h"

#include "core/text.h"
#include "run/common/entry_result.h"
#include "run/common/tensor_summary.h"
#include "run/inspect/show_checkpoint.h"
#include "run/inspect/tensor_view.h"
#include "store/checksums.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    HISTOGRAM_BINS = 10,
    LONGEST_BAR = 40,             /* in characters */
    MAX_VALUES_IN_JSON = 1 << 20, /* their text is held in memory */
    MAX_SUGGESTION_DISTANCE = 3   /* in single-letter edits */
};

typedef struct {
    sec_stats stats;
    double histogram[HISTOGRAM_BINS];
} value_distribution;

static int find_only_tensor(const sec_file *file, const sec_entry **tensor) {
    int64_t tensor_count = 0;
    for (int64_t i = 0; i < file->entries; i++) {
        if (file->entry[i].kind != SEC_TENSOR) continue;
        *tensor = &file->entry[i];
        tensor_count++;
    }

    if (tensor_count == 1) return 0;
    return SEC_FAIL("name one of the %" PRId64 " tensors in %s; secant ls lists them", tensor_count, file->path);
}

/* Returns the tensor whose name is most like a mistyped one, or NULL if none is like it. A name that contains the typed
 * one is suggested too, but only if there is no closer spelling. */
static const sec_entry *most_similar_tensor(const sec_file *file, const char *name) {
    const sec_entry *closest = NULL;
    int closest_distance = MAX_SUGGESTION_DISTANCE + 1;
    for (int64_t i = 0; i < file->entries; i++) {
        const sec_entry *entry = &file->entry[i];
        if (entry->kind != SEC_TENSOR) continue;

        const int distance = strstr(entry->name, name) ? MAX_SUGGESTION_DISTANCE : sec_edit_distance(entry->name, name);
        if (distance < closest_distance) {
            closest = entry;
            closest_distance = distance;
        }
    }
    return closest;
}

static int find_named_tensor(const sec_file *file, const char *name, const sec_entry **tensor) {
    *tensor = sec_file_find(file, name[0] == '/' ? name + 1 : name);
    if (*tensor) return 0;

    const sec_entry *similar = most_similar_tensor(file, name);
    if (similar) return SEC_FAIL("%s has no tensor %s; did you mean %s?", file->path, name, similar->name);
    return SEC_FAIL("%s has no tensor %s; secant ls lists them", file->path, name);
}

static void add_to_stats(void *context, const sec_entry *entry, const void *values, int64_t count) {
    value_distribution *distribution = context;
    int64_t first_nonfinite[SEC_NONFINITE_KINDS];
    sec_stats_add(&distribution->stats, values, entry->dtype, count, first_nonfinite);
}

static void add_to_histogram(void *context, const sec_entry *entry, const void *values, int64_t count) {
    value_distribution *distribution = context;
    sec_stats_add_to_histogram(&distribution->stats, values, entry->dtype, count, HISTOGRAM_BINS,
                               distribution->histogram);
}

/* Reads a view of numbers twice: for its statistics, and then for a histogram over their range. A whole tensor is read
 * in the order that suits its storage. */
static int measure_distribution(sec_tensor_view *view, value_distribution *distribution) {
    const sec_entry *entry = view->cursor.entry;
    *distribution = (value_distribution){0};

    if (view->slice.count < entry->count) {
        SEC_TRY(sec_view_read(view, 0, view->slice.count, add_to_stats, distribution));
        return sec_view_read(view, 0, view->slice.count, add_to_histogram, distribution);
    }

    sec_tensor_summary summary;
    SEC_TRY(sec_summarise_tensor(view->cursor.file, entry, false, &summary));
    distribution->stats = summary.stats;
    return sec_tensor_histogram(view->cursor.file, entry, &summary.stats, HISTOGRAM_BINS, distribution->histogram);
}

static void print_histogram(FILE *out, const value_distribution *distribution) {
    double largest_count = 0;
    for (int bin = 0; bin < HISTOGRAM_BINS; bin++) largest_count = fmax(largest_count, distribution->histogram[bin]);
    const int count_digits = (int)log10(largest_count) + 1;

    const long double min = distribution->stats.min;
    const long double bin_width = (distribution->stats.max - min) / HISTOGRAM_BINS;
    for (int bin = 0; bin < HISTOGRAM_BINS; bin++) {
        const double count = distribution->histogram[bin];
        fprintf(out, "%11.4Lg to %-11.4Lg ", min + bin * bin_width, min + (bin + 1) * bin_width);
        fprintf(out, "%*.0f", count_digits, count);

        const int bar_length = (int)ceil(LONGEST_BAR * count / largest_count);
        if (bar_length > 0) fputc(' ', out);
        for (int i = 0; i < bar_length; i++) fputc('#', out);
        fputc('\n', out);
    }
}

static void print_distribution(FILE *out, const value_distribution *distribution) {
    const sec_stats *stats = &distribution->stats;
    if (stats->finite > 0) {
        fprintf(out, "min %.6Lg  max %.6Lg  mean %.6Lg  std %.6g  zeros %" PRId64 "  ", stats->min, stats->max,
                stats->mean, sec_stats_std(stats), stats->zeros);
    }
    fprintf(out, "NaN %" PRId64 "  +Inf %" PRId64 "  -Inf %" PRId64 "\n", stats->nonfinite[SEC_NAN],
            stats->nonfinite[SEC_POSINF], stats->nonfinite[SEC_NEGINF]);

    if (stats->min < stats->max) print_histogram(out, distribution);
}

/* Prints the tensor's name and type, and the shape of the view. */
static void print_heading(FILE *out, const sec_tensor_view *view) {
    const sec_entry *entry = view->cursor.entry;

    /* The stream escapes every other control character. */
    for (const char *next = entry->name; *next; next++) {
        if (*next == '\n' || *next == '\t')
            fprintf(out, "\\x%02x", *next);
        else
            fputc(*next, out);
    }

    int64_t shape[SEC_MAX_FILE_RANK];
    const int rank = sec_view_shape(view, shape);
    char shape_text[1024] = "";
    sec_append_list(shape_text, sizeof shape_text, shape, rank);
    fprintf(out, "  %s %s%s\n", entry->type, shape_text, entry->is_unwritten ? ", never written" : "");
}

static int print_heading_and_values(FILE *out, sec_tensor_view *view, bool prints_all) {
    print_heading(out, view);
    SEC_TRY(sec_view_print(view, prints_all ? SEC_VIEW_FULL : SEC_VIEW_ABBREVIATED, out));
    fputc('\n', out);
    return 0;
}

static int print_csv(FILE *out, sec_tensor_view *view) {
    SEC_TRY(sec_view_print(view, SEC_VIEW_CSV, out));
    if (view->slice.count > 0) fputc('\n', out);
    return 0;
}

static void put_histogram(sec_result *result, const double *histogram) {
    int64_t counts[HISTOGRAM_BINS];
    for (int bin = 0; bin < HISTOGRAM_BINS; bin++) counts[bin] = (int64_t)histogram[bin];
    sec_put_list(result, "histogram", counts, HISTOGRAM_BINS);
}

/* Puts the values of a view into a result, as nested JSON lists. */
static int put_values(sec_result *result, sec_tensor_view *view) {
    if (view->slice.count > MAX_VALUES_IN_JSON) {
        sec_put_text(result, "warning", "it has too many values for JSON; take a slice, or --csv");
        return 0;
    }

    char *json = NULL;
    size_t size;
    FILE *stream = open_memstream(&json, &size);
    if (!stream) return SEC_FAIL("out of memory");

    int status = sec_view_print(view, SEC_VIEW_JSON, stream);
    if (fclose(stream) != 0) status = SEC_FAIL("out of memory");
    if (!status) sec_put_json(result, "values", json);
    free(json);
    return status;
}

static int show_numbers(const sec_show_settings *settings, sec_tensor_view *view, FILE *out, sec_result *result) {
    value_distribution distribution;
    SEC_TRY(measure_distribution(view, &distribution));
    sec_put_stats(result, view->cursor.entry, &distribution.stats);

    if (settings->as_json) {
        put_histogram(result, distribution.histogram);
        return put_values(result, view);
    }

    SEC_TRY(print_heading_and_values(out, view, settings->all));
    if (view->slice.count > 1) {
        fputc('\n', out);
        print_distribution(out, &distribution);
    }
    return 0;
}

static int show_view(const sec_show_settings *settings, sec_tensor_view *view, FILE *out, sec_result *result) {
    int64_t shape[SEC_MAX_FILE_RANK];
    const int rank = sec_view_shape(view, shape);
    sec_put_list(result, "shape", shape, rank);

    if (settings->csv) return print_csv(out, view);
    if (view->cursor.entry->dtype) return show_numbers(settings, view, out, result);
    return print_heading_and_values(out, view, settings->all);
}

static int warn_if_damaged(sec_file *file, const sec_entry *entry, sec_result *result) {
    if (!sec_has_root_hash(file)) return 0;

    sec_tensor_summary unused;
    const int status = sec_summarise_tensor(file, entry, true, &unused);
    if (status != SEC_DAMAGED) return status;

    sec_put_text(result, "warning", "%s", sec_message());
    return 0;
}

static int show_tensor(const sec_show_settings *settings, sec_file *file, const sec_entry *entry, const char *slice,
                       FILE *out, sec_report *report) {
    sec_tensor_view view;
    SEC_TRY(sec_slice_parse(&view.slice, slice ? slice : "", entry->shape, entry->rank));
    sec_result *result = sec_begin_entry_result(report, entry);

    int status = sec_cursor_open(&view.cursor, file, entry);
    if (!status) status = show_view(settings, &view, out, result);
    sec_cursor_close(&view.cursor);
    if (!status) status = warn_if_damaged(file, entry, result);
    if (status) return SEC_FAIL("cannot show %s in %s: %s", entry->name, file->path, sec_message());

    sec_result_add(report, result, SEC_PASS);
    return 0;
}

/* Whether a word that stands in the place of the tensor's name is a slice, as in `secant show x.npy 0,:`. That needs a
 * file whose one tensor has no name. */
static bool is_slice_of_nameless_tensor(const sec_file *file, const char *word) {
    const bool has_only_slice_characters = word[strspn(word, "[]:,.-0123456789 ")] == '\0';
    return file->is_nameless && has_only_slice_characters && !sec_file_find(file, word);
}

static int show_from_file(const sec_show_settings *settings, sec_file *file, const char *tensor_name, const char *slice,
                          FILE *out, sec_report *report) {
    const sec_entry *entry = NULL;
    if (!tensor_name) {
        bool is_checkpoint;
        SEC_TRY(sec_is_checkpoint_of_run(file, &is_checkpoint));
        if (is_checkpoint) return sec_show_checkpoint(file->path, out, report);
        SEC_TRY(find_only_tensor(file, &entry));
    } else if (!slice && is_slice_of_nameless_tensor(file, tensor_name)) {
        slice = tensor_name;
        SEC_TRY(find_only_tensor(file, &entry));
    } else {
        SEC_TRY(find_named_tensor(file, tensor_name, &entry));
    }
    return show_tensor(settings, file, entry, slice, out, report);
}

int sec_run_show(const sec_show_settings *settings, const char *path, const char *tensor_name, const char *slice,
                 FILE *out, sec_report *report) {
    report->judges_nothing = true;
    report->brief = true;

    sec_file file;
    int status = sec_file_open(&file, path, &settings->read);
    if (!status) status = show_from_file(settings, &file, tensor_name, slice, out, report);
    sec_file_close(&file);
    return status;
}
