/* Looks for NaN, Inf and damage in files. Given a series of checkpoints, it says in which one the trouble starts. */
#include "run/inspect/scan.h"

#include "core/text.h"
#include "run/common/amounts.h"
#include "run/common/entry_result.h"
#include "run/common/name_glob.h"
#include "run/common/tensor_summary.h"
#include "run/inspect/steps.h"
#include "run/inspect/story.h"
#include "store/checksums.h"
#include "store/folder/names.h"
#include "store/io.h"
#include "store/record.h"
#include "store/torch/reader.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The least magnitude that rounds to infinity in f16. */
static const double F16_OVERFLOW = 65520;

/* The summary names this many findings of the first bad file. */
enum { MAX_NAMED_FINDINGS = 8 };

/* Of each of several checkpoints, the text shows this many findings and warnings. */
enum { MOST_SHOWN_OF_EACH = 10 };

typedef struct {
    const sec_scan_settings *settings;
    sec_report *report;
    int64_t tensor_count;
    int64_t warning_count;
    int64_t hidden_count;
    bool has_several;
    FILE *summary;

    /* The file that is being scanned. */
    sec_file file;
    bool has_checksums;
    bool is_record;
    int64_t remark_count;
    sec_scanned_checkpoint *outcome;
} scan_job;

static void record_finding(sec_scanned_checkpoint *outcome, const char *name) {
    const char *separator = outcome->finding_names[0] ? ", " : "";
    if (outcome->findings < MAX_NAMED_FINDINGS)
        SEC_APPEND(outcome->finding_names, "%s%s", separator, name);
    else if (outcome->findings == MAX_NAMED_FINDINGS)
        SEC_APPEND(outcome->finding_names, "%s...", separator);
    outcome->findings++;
}

/* Takes a line of progress off the terminal, before something else is printed. */
static void pause_progress(const scan_job *job) {
    if (job->settings->read.on_progress) job->settings->read.on_progress(NULL, 0);
}

static void add_result(scan_job *job, sec_result *result, sec_verdict verdict) {
    if (verdict == SEC_FINDING && job->is_record && job->outcome->findings == 0 && !job->has_several)
        sec_put_text(&job->report->top, "first_bad", "%s", result->name);
    if (verdict == SEC_FINDING) record_finding(job->outcome, result->name);
    if (verdict == SEC_ERROR) job->outcome->is_unreadable = true;
    if (verdict == SEC_INCONCLUSIVE) job->outcome->is_inconclusive = true;
    if (sec_result_text(result, "warning")) job->warning_count++;

    sec_put_text(result, "file", "%s", job->file.path);
    const bool is_remark = verdict != SEC_PASS || sec_result_text(result, "warning");
    job->remark_count += is_remark;
    if (is_remark && (job->has_several || job->is_record) && job->remark_count > MOST_SHOWN_OF_EACH) {
        sec_put_nothing(result, "_hidden");
        job->hidden_count++;
    }

    if (is_remark || job->settings->prints_every_result) pause_progress(job);
    sec_result_add(job->report, result, verdict);
}

/* A scalar, such as an optimiser's count of steps, says nothing of the scale of a model. */
static int record_extent(sec_scanned_checkpoint *outcome, const sec_entry *entry, const char *name,
                         const sec_stats *stats) {
    outcome->tensors++;
    if (!sec_is_float(entry->dtype) || stats->finite < 2) return 0;

    outcome->sum_of_squares += stats->squared_deviations + (long double)stats->finite * stats->mean * stats->mean;
    SEC_TRY(sec_grow(&outcome->extent, outcome->extents, sizeof *outcome->extent));

    outcome->extent[outcome->extents] = (sec_tensor_extent){name, (double)fmaxl(-stats->min, stats->max)};
    outcome->extents++;
    return 0;
}

/* Warns of values that are legal but suspicious. */
static void put_warning(sec_result *result, const sec_entry *entry, const sec_stats *stats) {
    if (entry->is_unwritten) {
        sec_put_text(result, "warning", "it was created but never written");
        return;
    }
    if (!sec_is_float(entry->dtype)) return;

    const double magnitude = (double)fmaxl(-stats->min, stats->max);
    if (entry->count > 0 && stats->zeros == entry->count)
        sec_put_text(result, "warning", "it is all zero");
    else if (magnitude >= F16_OVERFLOW)
        sec_put_text(result, "warning", "values up to %.4g would overflow f16", magnitude);
}

static bool is_allowed(const sec_scan_settings *settings, const char *tensor_name, sec_nonfinite_kind kind) {
    if (kind == SEC_NAN) return false;
    if (sec_any_glob_matches(&settings->allow_inf, tensor_name)) return true;
    return kind == SEC_NEGINF && sec_any_glob_matches(&settings->allow_neginf, tensor_name);
}

/* The non-finite values of a tensor that the settings do not allow. */
typedef struct {
    bool found;
    int64_t first_position;
    char description[4096]; /* such as "2 NaN, first at [2]; 1 +Inf, first at [1]" */
} forbidden_values;

static void find_forbidden_values(const sec_scan_settings *settings, const sec_entry *entry,
                                  const sec_tensor_summary *summary, forbidden_values *forbidden) {
    static const char *const names[] = {[SEC_NAN] = "NaN", [SEC_POSINF] = "+Inf", [SEC_NEGINF] = "-Inf"};
    *forbidden = (forbidden_values){0};

    for (sec_nonfinite_kind kind = 0; kind < SEC_NONFINITE_KINDS; kind++) {
        const int64_t count = summary->stats.nonfinite[kind];
        if (count == 0 || is_allowed(settings, entry->name, kind)) continue;

        const int64_t position = summary->first_nonfinite[kind];
        if (forbidden->found) SEC_APPEND(forbidden->description, "; ");
        SEC_APPEND(forbidden->description, "%" PRId64 " %s, first at ", count, names[kind]);
        sec_append_element_index(forbidden->description, sizeof forbidden->description, entry, position);

        if (!forbidden->found || position < forbidden->first_position) forbidden->first_position = position;
        forbidden->found = true;
    }
}

/* A trainer such as Lightning keeps an infinity as the best score so far, until it has one. */
static bool is_unset_record(const scan_job *job, const sec_entry *entry, const sec_stats *stats) {
    const sec_file *file = entry->part ? entry->part : &job->file;
    const bool is_score = entry->rank == 0 && sec_holds_any(entry->name, SEC_WORDS("callbacks/", "best"));
    return file->dialect == &sec_torch_format && is_score && stats->nonfinite[SEC_NAN] == 0;
}

static sec_verdict scan_values(scan_job *job, const sec_entry *entry, sec_result *result) {
    sec_tensor_summary summary;
    int status = sec_summarise_tensor(&job->file, entry, job->has_checksums, &summary);
    if (status == 0) status = sec_file_verify(&job->file, entry);

    const bool is_damaged = status == SEC_DAMAGED;
    if (status && !is_damaged) {
        sec_put_text(result, "message", "cannot be read: %s", sec_message());
        return SEC_ERROR;
    }

    job->tensor_count++;
    if (record_extent(job->outcome, entry, result->name, &summary.stats)) sec_report_error(job->report, sec_message());
    sec_put_stats(result, entry, &summary.stats);
    if (!job->is_record) put_warning(result, entry, &summary.stats);
    if (job->is_record && sec_is_recorded_mask(&job->file, entry)) summary.stats.nonfinite[SEC_NEGINF] = 0;

    forbidden_values forbidden;
    find_forbidden_values(job->settings, entry, &summary, &forbidden);
    if (is_unset_record(job, entry, &summary.stats)) forbidden = (forbidden_values){0};
    if (!forbidden.found && !is_damaged) return SEC_PASS;

    if (forbidden.found) sec_put_element_index(result, entry, forbidden.first_position);
    sec_put_text(result, "tensor", "%s", entry->name);
    sec_put_text(result, "diagnosis", "%s", forbidden.found ? "nonfinite" : "checksum");

    const char *separator = forbidden.found && is_damaged ? "\n" : "";
    sec_put_text(result, "message", "%s%s%s", forbidden.description, separator, is_damaged ? sec_message() : "");
    return SEC_FINDING;
}

static sec_verdict scan_entry(scan_job *job, const sec_entry *entry, sec_result *result) {
    if (entry->is_external) {
        sec_put_text(result, "message", "it lies in %s, which only --follow reads", entry->target);
        return SEC_INCONCLUSIVE;
    }
    if (entry->is_dangling) {
        sec_put_text(result, "warning", "it links to %s, which is not there", entry->target);
        return SEC_SKIP;
    }
    if (entry->is_undecoded) {
        sec_put_text(result, "message",
                     "its elements are raw bytes; if they are floats, name their type with --opaque");
        return SEC_INCONCLUSIVE;
    }

    /* An entry with a problem is read too, so that it fails with its reason. */
    const bool has_floats_in_records = entry->holds_floats && !entry->is_unwritten;
    if (entry->dtype || has_floats_in_records || entry->problem) return scan_values(job, entry, result);

    sec_put_text(result, "message", "it holds no floats");
    return SEC_SKIP;
}

/* Whether an entry gets a result. Sound groups and links within the file do not: what they lead to has its own. */
static bool is_scanned(const sec_entry *entry) {
    return entry->kind == SEC_TENSOR || entry->problem || entry->is_external || entry->is_dangling;
}

/* Reads the file's step, and verifies its root hash if it has one. If either cannot be read, the report becomes an
 * error and the tensors are scanned without their checksums. */
static void scan_root(scan_job *job) {
    int status = sec_read_recorded_step(job->outcome, &job->file);
    job->has_checksums = sec_has_root_hash(&job->file);
    if (job->has_checksums) status = sec_check_root_hash(&job->file);
    if (status == 0) status = sec_file_verify(&job->file, job->file.entry);

    if (status == SEC_DAMAGED) {
        sec_result *result = sec_begin_entry_result(job->report, &job->file.entry[0]);
        sec_put_text(result, "diagnosis", "checksum");
        sec_put_text(result, "message", "%s", sec_message());
        add_result(job, result, SEC_FINDING);
    } else if (status) {
        job->has_checksums = false;
        sec_report_error(job->report, sec_message());
    }
}

/* A pickle's plain numbers, such as its loss, are no tensors, but a NaN among them is a clue. */
static void warn_of_plain_nans(scan_job *job, const sec_entry *group) {
    for (int64_t k = 0; k < group->attributes; k++) {
        if (strcmp(group->attribute[k].value, "nan") != 0) continue;

        const char *name = sec_pool_print(&job->report->pool, "%s@%s", group->name, group->attribute[k].name);
        sec_result *result = sec_result_begin(job->report, name ? name : "");
        sec_put_text(result, "warning", "it is NaN");
        add_result(job, result, SEC_PASS);
    }
}

static int scan_file(scan_job *job) {
    const char *path = job->outcome->path;
    sec_read_options options = job->settings->read;
    options.reads_copies = true;
    options.steps = job->outcome->is_end_of_run ? SEC_SKIP_STEPS : SEC_READ_STEPS;

    SEC_TRY(job->outcome->has_siblings ? sec_file_open_with_siblings(&job->file, path, &options)
                                       : sec_file_open(&job->file, path, &options));
    if (job->file.note) fprintf(job->summary, "%s: %s\n", path, job->file.note);
    job->is_record = sec_is_record(&job->file);
    scan_root(job);

    for (int64_t i = 0; i < job->file.entries; i++) {
        const sec_entry *entry = &job->file.entry[i];
        if (job->file.dialect == &sec_torch_format) warn_of_plain_nans(job, entry);
        if (!is_scanned(entry)) continue;

        sec_result *result = sec_begin_entry_result(job->report, entry);
        const sec_verdict verdict = scan_entry(job, entry, result);
        add_result(job, result, verdict);
    }
    return 0;
}

static void scan_checkpoint(scan_job *job, sec_scanned_checkpoint *checkpoint) {
    job->outcome = checkpoint;
    job->remark_count = 0;
    if (scan_file(job)) {
        checkpoint->is_unreadable = true;
        sec_report_error(job->report, sec_message());
    }
    sec_file_close(&job->file);

    if (sec_is_bad(checkpoint)) checkpoint->first_bad_file = checkpoint->path;
}

/* A folder that has fewer tensors than the one before it in its series was most likely not saved to its end. */
static void doubt_incomplete_checkpoints(scan_job *job, sec_history_of_run *history) {
    for (int64_t k = 1; k < history->count; k++) {
        sec_scanned_checkpoint *own = &history->checkpoint[k];
        const sec_scanned_checkpoint *before = own - 1;
        while (before > history->checkpoint && before->is_inconclusive) before--;

        const bool is_next = sec_differ_only_in_digits(before->title, own->title) && !sec_are_of_one_step(before, own);
        if (!own->is_from_folder || !is_next || sec_is_bad(own) || own->tensors >= before->tensors) continue;
        if (*sec_extension_of(sec_file_name(own->title))) continue;

        own->is_inconclusive = true;
        sec_result *result = sec_result_begin(job->report, own->title);
        sec_put_text(result, "message", "it may be incomplete: it has %" PRId64 " tensors, and %s has %" PRId64,
                     own->tensors, before->title, before->tensors);
        sec_result_add(job->report, result, SEC_INCONCLUSIVE);
    }
}

static void print_counts(const scan_job *job, int64_t count, const char *noun) {
    if (job->hidden_count > 0)
        fprintf(job->summary, "and %" PRId64 " more, which --format tap lists\n", job->hidden_count);

    const int64_t findings = job->report->count[SEC_FINDING];
    fprintf(job->summary, "%" PRId64 " tensor%s scanned", job->tensor_count, sec_plural(job->tensor_count));
    if (count > 1) fprintf(job->summary, " in %" PRId64 " %s", count, noun);

    fprintf(job->summary, ": %" PRId64 " finding%s", findings, sec_plural(findings));
    if (job->warning_count > 0)
        fprintf(job->summary, ", %" PRId64 " warning%s", job->warning_count, sec_plural(job->warning_count));
}

static int scan_all(scan_job *job, const sec_words *paths, sec_history_of_run *history) {
    static const char *const qualifiers[] = {"file", NULL};
    sec_report *report = job->report;
    for (int k = 0; k < paths->count; k++) SEC_TRY(sec_add_checkpoints(history, paths->item[k], &report->pool));

    report->brief = true;
    job->has_several = history->count > 1;
    report->qualifiers = job->has_several ? qualifiers : NULL;
    for (int64_t k = 0; k < history->count; k++) scan_checkpoint(job, &history->checkpoint[k]);

    const bool has_run = history->count > 0 && history->checkpoint[0].is_from_folder;
    SEC_TRY(sec_gather_shards(history, &report->pool));
    if (history->count > 1) sec_sort_checkpoints(history);
    doubt_incomplete_checkpoints(job, history);

    print_counts(job, has_run ? history->count : paths->count, has_run ? "checkpoints" : "files");

    const char *first_in_record = sec_result_text(&report->top, "first_bad");
    if (first_in_record) fprintf(job->summary, "\nthe first bad tensor in the order of the run is %s", first_in_record);
    return history->count > 1 ? sec_tell_story(history, job->summary, &report->top) : 0;
}

int sec_run_scan(const sec_scan_settings *settings, const sec_words *paths, sec_report *report) {
    char *summary = NULL;
    size_t size;
    scan_job job = {.settings = settings, .report = report, .summary = open_memstream(&summary, &size)};
    if (!job.summary) return SEC_FAIL("out of memory");

    sec_history_of_run history = {0};
    const int status = scan_all(&job, paths, &history);
    sec_history_of_run_free(&history);

    const bool has_results = report->first != NULL;
    if (fclose(job.summary) == 0 && has_results) sec_put_text(&report->top, "summary", "%s", summary);
    free(summary);
    return status;
}
