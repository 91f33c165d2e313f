/* Lists a file's tensors with their statistics. It judges nothing. */
#include "core/text.h"
#include "run/inspect/inspect.h"
#include "run/common/tensor_summary.h"
#include "store/seal.h"

#include <inttypes.h>
#include <math.h>

enum { BINS = 12 };

typedef struct {
    const sec_ls_settings *settings;
    sec_report *report;
    sec_file file;
    bool is_sealed;
    int64_t tensors, nan, inf;
    double values, bytes;
} listing;

/* Heights are logarithmic, so that one outlier shows. */
static int put_histogram(listing *l, const sec_entry *entry, const sec_stats *stats, sec_result *result) {
    static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    double counts[BINS], most = 1;
    char text[4 * BINS] = "";
    SEC_TRY(sec_survey_histogram(&l->file, entry, stats, BINS, counts));
    for (int b = 0; b < BINS; b++) most = fmax(most, counts[b]);
    for (int b = 0; b < BINS; b++)
        SEC_APPEND(text, "%s", counts[b] ? bars[(int)(7.99 * log(counts[b]) / log(most + 1e-9))] : " ");
    sec_put_text(result, "_histogram", "%s", text);
    return 0;
}

static int put_values(listing *l, const sec_entry *entry, sec_result *result) {
    sec_survey survey;
    const int status = sec_survey_tensor(&l->file, entry, l->is_sealed, &survey);
    if (status == SEC_DAMAGED)
        sec_put_text(result, "warning", "%s", sec_message());
    else
        SEC_TRY(status);
    sec_put_stats(result, entry, &survey.stats);
    l->nan += survey.stats.nonfinite[SEC_NAN];
    l->inf += survey.stats.nonfinite[SEC_POSINF] + survey.stats.nonfinite[SEC_NEGINF];
    return l->settings->histograms && survey.stats.finite ? put_histogram(l, entry, &survey.stats, result) : 0;
}

static void list_entry(listing *l, const sec_entry *entry) {
    sec_result *result = sec_entry_result(l->report, entry);
    int status = entry->problem && !entry->is_external && (!l->settings->quick || entry->kind != SEC_TENSOR)
                     ? SEC_FAIL("%s", entry->problem)
                     : 0;
    if (!status && entry->dtype && !entry->is_external && !l->settings->quick) status = put_values(l, entry, result);
    if (entry->is_unwritten) sec_put_text(result, "warning", "it was created but never written");
    if (status)
        sec_put_text(result, "message", "cannot be read: %s", sec_message());
    else if (entry->target)
        sec_put_text(result, "message", "%s %s%s", entry->kind == SEC_LINK ? "links to" : "lies in", entry->target,
                     entry->is_external ? ", which only --follow reads" : "");
    l->tensors += entry->kind == SEC_TENSOR;
    l->values += (double)entry->count;
    l->bytes += (double)entry->count * sec_dtype(entry->dtype)->size;
    sec_result_add(l->report, result,
                   status                                          ? SEC_ERROR
                   : entry->kind == SEC_LINK || entry->is_external ? SEC_SKIP
                                                                   : SEC_PASS);
}

static void list_attributes(listing *l, const sec_entry *entry) {
    sec_pool pool = {0};
    sec_note *notes;
    int64_t count;
    if (sec_file_attributes(&l->file, entry, &pool, &notes, &count)) sec_report_error(l->report, sec_message()), count = 0;
    for (int64_t k = 0; k < count; k++) {
        const char *name = sec_pool_print(&pool, "%s@%s", entry->name, notes[k].name);
        sec_result *result = sec_result_begin(l->report, name ? name : notes[k].name);
        sec_put_text(result, "dtype", "attribute");
        sec_put_text(result, "value", "%s", notes[k].value);
        sec_result_add(l->report, result, SEC_PASS);
    }
    sec_pool_free(&pool);
}

static void summarise(const listing *l) {
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB"};
    const int unit = l->bytes < 1024 ? 0 : SEC_MIN(4, (int)(log2(l->bytes) / 10));
    char text[256];
    SEC_PRINT(text, "%" PRId64 " tensor%s, %.0f values, %.*f %s", l->tensors, l->tensors == 1 ? "" : "s", l->values,
              unit > 0, l->bytes / exp2(10 * unit), units[unit]);
    if (!l->settings->quick) SEC_APPEND(text, ", %" PRId64 " NaN, %" PRId64 " Inf", l->nan, l->inf);
    sec_put_integer(&l->report->top, "tensors", l->tensors);
    sec_put_real(&l->report->top, "values", l->values);
    sec_put_real(&l->report->top, "bytes", l->bytes);
    sec_put_text(&l->report->top, "summary", "%s", text);
}

static int list(listing *l, const char *path, const sec_words *globs) {
    SEC_TRY(sec_file_open(&l->file, path, &l->settings->read));
    SEC_TRY(sec_globs_are_used(globs, &l->file));
    l->is_sealed = sec_seal_is_claimed(&l->file);
    const int status = l->is_sealed ? sec_seal_check_root(&l->file) : 0;
    if (status != SEC_DAMAGED) SEC_TRY(status);
    if (status) {
        sec_result *result = sec_entry_result(l->report, l->file.entry);
        sec_put_text(result, "warning", "%s", sec_message());
        sec_result_add(l->report, result, SEC_PASS);
    }
    for (const sec_entry *entry = l->file.entry; entry < l->file.entry + l->file.entries; entry++) {
        if (globs->count && !sec_globs_match(globs, entry->name)) continue;
        if (entry->kind != SEC_GROUP || entry->problem) list_entry(l, entry);
        if (l->settings->attributes) list_attributes(l, entry);
    }
    summarise(l);
    return 0;
}

int sec_run_ls(const sec_ls_settings *settings, const char *path, const sec_words *globs, sec_report *report) {
    static const char *const columns[] = {"dtype", "shape", "min",    "max",    "mean",       "std",
                                          "zeros", "nan",   "posinf", "neginf", "_histogram", NULL};
    listing l = {.settings = settings, .report = report};
    report->columns = columns;
    report->judges_nothing = true;
    int status = list(&l, path, globs);
    sec_file_close(&l.file);
    return status;
}
