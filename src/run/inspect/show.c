#include "run/inspect/show.h"

#include "core/text.h"
#include "store/seal.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { BINS = 10, BAR = 40, MOST_IN_JSON = 1 << 20 };

static int find_tensor(const sec_file *file, const char *name, const sec_entry **found) {
    const sec_entry *nearest = NULL;
    int64_t tensors = 0;
    int least = 4;
    if (name && (*found = sec_file_find(file, name + (*name == '/')))) return 0;
    for (const sec_entry *entry = file->entry; entry < file->entry + file->entries; entry++) {
        if (entry->kind != SEC_TENSOR) continue;
        const int distance = !name ? 0 : strstr(entry->name, name) ? 3 : sec_edit_distance(entry->name, name);
        if (distance < least) nearest = entry, least = distance;
        tensors++;
    }
    if (!name && tensors == 1) return *found = nearest, 0;
    if (!name) return SEC_FAIL("name one of the %" PRId64 " tensors in %s; secant ls lists them", tensors, file->path);
    if (nearest) return SEC_FAIL("%s has no tensor %s; did you mean %s?", file->path, name, nearest->name);
    return SEC_FAIL("%s has no tensor %s; secant ls lists them", file->path, name);
}

/* Adds the slice's values to the statistics, or with `counts` to their histogram. */
static int walk_slice(sec_view *view, sec_stats *stats, double *counts) {
    const secant_dtype dtype = view->cursor.entry->dtype;
    int status = 0;
    for (int64_t position = 0, count; !status && position < view->slice.count; position += count) {
        sec_pool pool = {0};
        void *values;
        count = view->slice.count - position;
        status = sec_slice_read(&view->slice, &view->cursor, position, &count, &pool, &values);
        if (!status && counts)
            sec_stats_bin(stats, values, dtype, count, BINS, counts);
        else if (!status)
            sec_stats_add(stats, values, dtype, count, (int64_t[SEC_NONFINITE_KINDS]){0});
        sec_pool_free(&pool);
    }
    return status;
}

static int measure(sec_view *view, sec_survey *survey, double *counts) {
    const sec_entry *entry = view->cursor.entry;
    if (view->slice.count < entry->count) {
        SEC_TRY(walk_slice(view, &survey->stats, NULL));
        return walk_slice(view, &survey->stats, counts);
    }
    SEC_TRY(sec_survey_tensor(view->cursor.file, entry, false, survey));
    return sec_survey_histogram(view->cursor.file, entry, &survey->stats, BINS, counts);
}

static void print_stats(FILE *out, const sec_stats *s, const double *counts) {
    double most = 0;
    fputc('\n', out);
    if (s->finite)
        fprintf(out, "min %.6Lg  max %.6Lg  mean %.6Lg  std %.6g  zeros %" PRId64 "  ", s->min, s->max, s->mean,
                sec_stats_std(s), s->zeros);
    fprintf(out, "NaN %" PRId64 "  +Inf %" PRId64 "  -Inf %" PRId64 "\n", s->nonfinite[SEC_NAN],
            s->nonfinite[SEC_POSINF], s->nonfinite[SEC_NEGINF]);
    for (int b = 0; b < BINS; b++) most = fmax(most, counts[b]);
    for (int b = 0; b < BINS && s->min < s->max; b++) {
        const long double step = (s->max - s->min) / BINS;
        fprintf(out, "%11.4Lg to %-11.4Lg %*.0f%s", s->min + b * step, s->min + (b + 1) * step, (int)log10(most) + 1,
                counts[b], counts[b] ? " " : "");
        for (int k = 0; k < (int)ceil(BAR * counts[b] / most); k++) fputc('#', out);
        fputc('\n', out);
    }
}

static int put_values(sec_view *view, const double *counts, sec_result *result) {
    int64_t whole[BINS];
    char *text = NULL;
    size_t size;
    for (int b = 0; b < BINS; b++) whole[b] = (int64_t)counts[b];
    sec_put_list(result, "histogram", whole, BINS);
    if (view->slice.count > MOST_IN_JSON)
        return sec_put_text(result, "warning", "it has too many values for JSON; take a slice, or --csv"), 0;
    FILE *out = open_memstream(&text, &size);
    int status = out ? sec_view_print(view, SEC_AS_JSON_LISTS, out) : SEC_FAIL("out of memory");
    if (out && fclose(out)) status = SEC_FAIL("out of memory");
    if (!status) sec_put_json(result, "values", text);
    free(text);
    return status;
}

static int show(const sec_show_settings *s, sec_view *view, FILE *out, sec_result *result) {
    const sec_entry *entry = view->cursor.entry;
    int64_t shape[SEC_MAX_FILE_RANK];
    const int rank = sec_view_shape(view, shape);
    char list[1024] = "";
    double counts[BINS] = {0};
    sec_survey survey = {0};
    sec_put_list(result, "shape", shape, rank);
    if (s->csv) {
        SEC_TRY(sec_view_print(view, SEC_AS_CSV, out));
        return fputs(view->slice.count ? "\n" : "", out), 0;
    }
    if (entry->dtype) SEC_TRY(measure(view, &survey, counts));
    if (entry->dtype) sec_put_stats(result, entry, &survey.stats);
    if (entry->dtype && s->as_json) return put_values(view, counts, result);
    sec_append_list(list, sizeof list, shape, rank);
    for (const char *c = entry->name; *c; c++) fprintf(out, strchr("\n\t", *c) ? "\\x%02x" : "%c", *c);
    fprintf(out, "  %s %s%s\n", entry->type, list, entry->is_unwritten ? ", never written" : "");
    SEC_TRY(sec_view_print(view, s->all ? SEC_AS_ALL : SEC_AS_EDGES, out));
    fputc('\n', out);
    if (entry->dtype && view->slice.count > 1) print_stats(out, &survey.stats, counts);
    return 0;
}

static int warn_of_damage(sec_file *file, const sec_entry *entry, sec_result *result) {
    const int status = sec_seal_is_claimed(file) ? sec_survey_tensor(file, entry, true, &(sec_survey){0}) : 0;
    return status == SEC_DAMAGED ? (sec_put_text(result, "warning", "%s", sec_message()), 0) : status;
}

static int show_in(const sec_show_settings *s, sec_file *file, const char *tensor, const char *slice, FILE *out,
                   sec_report *report) {
    const sec_entry *entry;
    const char *format = NULL;
    sec_view view;
    if (!tensor) SEC_TRY(sec_file_attribute(file, file->entry, "secant_format", &file->pool, &format));
    if (format && sec_file_find(file, "history/loss")) return sec_show_run(file->path, out, report);
    if (tensor && !slice && !tensor[strspn(tensor, "[]:,.-0123456789 ")] && !sec_file_find(file, tensor) &&
        file->is_nameless)
        slice = tensor, tensor = NULL;
    SEC_TRY(find_tensor(file, tensor, &entry));
    SEC_TRY(sec_slice_parse(&view.slice, slice ? slice : "", entry->shape, entry->rank));
    sec_result *result = sec_entry_result(report, entry);
    int status = sec_cursor_open(&view.cursor, file, entry);
    if (!status) status = show(s, &view, out, result);
    sec_cursor_close(&view.cursor);
    if (!status) status = warn_of_damage(file, entry, result);
    if (status) return SEC_FAIL("cannot show %s in %s: %s", entry->name, file->path, sec_message());
    sec_result_add(report, result, SEC_PASS);
    return 0;
}

int sec_run_show(const sec_show_settings *settings, const char *path, const char *tensor, const char *slice, FILE *out,
                 sec_report *report) {
    sec_file file;
    report->judges_nothing = report->brief = true;
    int status = sec_file_open(&file, path, &settings->read);
    if (!status) status = show_in(settings, &file, tensor, slice, out, report);
    sec_file_close(&file);
    return status;
}
