/* Lists a file's tensors with their statistics. It judges nothing: a NaN is counted, and damage is a warning. */
#include "run/inspect/ls.h"

#include "core/text.h"
#include "run/common/amounts.h"
#include "run/common/entry_result.h"
#include "run/common/name_glob.h"
#include "run/common/tensor_summary.h"
#include "run/inspect/fold.h"
#include "store/checksums.h"

#include <inttypes.h>
#include <math.h>

enum { HISTOGRAM_BINS = 12 };

typedef struct {
    int64_t tensors;
    int64_t nans;
    int64_t infinities;
    /* These are doubles because tensors that were never written may claim more than 64 bits can count. */
    double values;
    double bytes;
} file_totals;

typedef struct {
    const sec_ls_settings *settings;
    sec_report *report;
    sec_file file;
    bool has_checksums;
    file_totals totals;
    sec_fold fold;
} ls_job;

/* Returns the character for a bin. Heights are logarithmic, so that a single outlier shows. */
static const char *histogram_bar(double count, double largest_count) {
    static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const double top_height = 7.99; /* just below the number of bars, so that it rounds down to the tallest */
    static const double above_zero = 1e-9; /* keeps the divisor from being log(1) */

    if (count == 0) return " ";
    return bars[(int)(top_height * log(count) / log(largest_count + above_zero))];
}

static int put_histogram(sec_file *file, const sec_entry *entry, const sec_stats *stats, sec_result *result) {
    double histogram[HISTOGRAM_BINS];
    SEC_TRY(sec_tensor_histogram(file, entry, stats, HISTOGRAM_BINS, histogram));

    double largest_count = 1;
    for (int bin = 0; bin < HISTOGRAM_BINS; bin++) largest_count = fmax(largest_count, histogram[bin]);

    char bars[HISTOGRAM_BINS * sizeof "█"] = "";
    for (int bin = 0; bin < HISTOGRAM_BINS; bin++) SEC_APPEND(bars, "%s", histogram_bar(histogram[bin], largest_count));
    sec_put_text(result, "_histogram", "%s", bars);
    return 0;
}

static bool is_folded(const ls_job *job, const sec_entry *entry) {
    return job->settings->depth > 0 && entry->kind == SEC_TENSOR;
}

/* Reads a tensor of numbers, and puts its statistics into the result and the totals. */
static int read_values(ls_job *job, const sec_entry *entry, sec_result *result) {
    sec_tensor_summary summary;
    const int status = sec_summarise_tensor(&job->file, entry, job->has_checksums, &summary);
    if (status && status != SEC_DAMAGED) return status;
    if (status == SEC_DAMAGED) sec_put_text(result, "warning", "%s", sec_message());

    const sec_stats *stats = &summary.stats;
    sec_put_stats(result, entry, stats);
    job->totals.nans += stats->nonfinite[SEC_NAN];
    job->totals.infinities += stats->nonfinite[SEC_POSINF] + stats->nonfinite[SEC_NEGINF];

    if (is_folded(job, entry)) return sec_fold_add(&job->fold, entry, stats);
    if (!job->settings->histograms || stats->finite == 0) return 0;
    return put_histogram(&job->file, entry, stats, result);
}

/* Reads as much of an entry as the settings ask for, and fails if that cannot be read. */
static int read_entry(ls_job *job, const sec_entry *entry, sec_result *result) {
    const bool is_skipped = entry->is_external || (job->settings->quick && entry->kind == SEC_TENSOR);
    if (!is_skipped && entry->problem) return SEC_FAIL("%s", entry->problem);
    if (!is_skipped && entry->dtype) return read_values(job, entry, result);
    return is_folded(job, entry) ? sec_fold_add(&job->fold, entry, NULL) : 0;
}

static void list_entry(ls_job *job, const sec_entry *entry) {
    if (entry->kind == SEC_TENSOR) job->totals.tensors++;
    job->totals.values += (double)entry->count;
    job->totals.bytes += sec_stored_bytes(entry);

    sec_result *result = sec_begin_entry_result(job->report, entry);
    const int status = read_entry(job, entry, result);
    if (entry->is_unwritten) sec_put_text(result, "warning", "it was created but never written");
    if (status) {
        sec_put_text(result, "message", "cannot be read: %s", sec_message());
        sec_result_add(job->report, result, SEC_ERROR);
        return;
    }

    if (is_folded(job, entry) && !sec_result_text(result, "warning")) return;

    if (entry->target) {
        const char *relation = entry->kind == SEC_LINK ? "links to" : "lies in";
        const char *hint = entry->is_external ? ", which only --follow reads" : "";
        sec_put_text(result, "message", "%s %s%s", relation, entry->target, hint);
    }
    const bool lies_elsewhere = entry->kind == SEC_LINK || entry->is_external;
    sec_result_add(job->report, result, lies_elsewhere ? SEC_SKIP : SEC_PASS);
}

/* Adds a result named OWNER@NAME for each attribute of an entry. */
static int add_attribute_results(ls_job *job, const sec_entry *entry, sec_pool *pool) {
    sec_stored_attribute *attributes;
    int64_t count;
    SEC_TRY(sec_file_attributes(&job->file, entry, pool, &attributes, &count));

    for (int64_t i = 0; i < count; i++) {
        const char *full_name = sec_pool_print(pool, "%s@%s", entry->name, attributes[i].name);
        sec_result *result = sec_result_begin(job->report, full_name ? full_name : attributes[i].name);
        sec_put_text(result, "dtype", "attribute");
        sec_put_text(result, "value", "%s", attributes[i].value);
        sec_result_add(job->report, result, SEC_PASS);
    }
    return 0;
}

/* Attributes that cannot be read make the report an error, but the listing goes on. */
static void list_attributes(ls_job *job, const sec_entry *entry) {
    sec_pool pool = {0};
    if (add_attribute_results(job, entry, &pool)) sec_report_error(job->report, sec_message());
    sec_pool_free(&pool);
}

static int warn_if_root_is_damaged(ls_job *job) {
    const int status = sec_check_root_hash(&job->file);
    if (status != SEC_DAMAGED) return status;

    sec_result *result = sec_begin_entry_result(job->report, &job->file.entry[0]);
    sec_put_text(result, "warning", "%s", sec_message());
    sec_result_add(job->report, result, SEC_PASS);
    return 0;
}

static void put_totals(const ls_job *job) {
    const file_totals *totals = &job->totals;
    sec_result *top = &job->report->top;
    sec_put_integer(top, "tensors", totals->tensors);
    sec_put_real(top, "values", totals->values);
    sec_put_real(top, "bytes", totals->bytes);

    char summary[256];
    SEC_PRINT(summary, "%" PRId64 " tensor%s", totals->tensors, totals->tensors == 1 ? "" : "s");
    SEC_APPEND(summary, ", %.0f values, ", totals->values);
    sec_append_byte_size(summary, sizeof summary, totals->bytes);
    if (!job->settings->quick) {
        SEC_APPEND(summary, ", %" PRId64 " NaN, %" PRId64 " Inf", totals->nans, totals->infinities);
    }
    sec_put_text(top, "summary", "%s%s%s", job->file.note ? job->file.note : "", job->file.note ? "\n" : "", summary);
}

static int list_file(ls_job *job, const char *path, const sec_words *globs) {
    sec_file *file = &job->file;
    SEC_TRY(sec_file_open(file, path, &job->settings->read));
    SEC_TRY(sec_require_globs_to_match(globs, file));

    job->has_checksums = sec_has_root_hash(file);
    if (job->has_checksums) SEC_TRY(warn_if_root_is_damaged(job));

    for (int64_t i = 0; i < file->entries; i++) {
        const sec_entry *entry = &file->entry[i];
        if (globs->count > 0 && !sec_any_glob_matches(globs, entry->name)) continue;

        if (entry->kind != SEC_GROUP || entry->problem || (entry->class_name && !job->settings->depth))
            list_entry(job, entry);
        if (job->settings->attributes) list_attributes(job, entry);
    }

    sec_fold_report(&job->fold, !job->settings->quick, job->report);
    put_totals(job);
    return 0;
}

int sec_run_ls(const sec_ls_settings *settings, const char *path, const sec_words *globs, sec_report *report) {
    static const char *const columns[] = {"dtype",  "shape",      "tensors", "values", "_size", "min",
                                          "max",    "mean",       "std",     "zeros",  "nan",   "posinf",
                                          "neginf", "_histogram", "class",   NULL};
    report->columns = columns;
    report->judges_nothing = true;

    ls_job job = {.settings = settings, .report = report, .fold.depth = settings->depth};
    const int status = list_file(&job, path, globs);
    sec_fold_free(&job.fold);
    sec_file_close(&job.file);
    return status;
}
