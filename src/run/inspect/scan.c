/* Looks for NaN, Inf and damage in files. Given a series of checkpoints, it says in which one the trouble starts. */
#include "run/inspect/scan.h"

#include "core/text.h"
#include "run/common/entry_result.h"
#include "run/common/name_glob.h"
#include "run/common/tensor_summary.h"
#include "store/checksums.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The least magnitude that rounds to infinity in f16. */
static const double F16_OVERFLOW = 65520;

/* The summary names this many findings of the first bad file. */
enum { MAX_NAMED_FINDINGS = 8 };

/* What is remembered of a file once it has been scanned. */
typedef struct {
    const char *path;
    int argument_index;
    bool has_step;
    int64_t step; /* of training, from the file's attribute */
    int64_t finding_count;
    char finding_names[512];
    bool has_unreadable_part;
    bool has_inconclusive_part;
} file_outcome;

typedef struct {
    const sec_scan_settings *settings;
    sec_report *report;
    int64_t tensor_count;
    int64_t warning_count;

    /* The file that is being scanned. */
    sec_file file;
    bool has_checksums;
    file_outcome *outcome;
} scan_job;

static void record_finding(file_outcome *outcome, const char *name) {
    const char *separator = outcome->finding_names[0] ? ", " : "";
    if (outcome->finding_count < MAX_NAMED_FINDINGS)
        SEC_APPEND(outcome->finding_names, "%s%s", separator, name);
    else if (outcome->finding_count == MAX_NAMED_FINDINGS)
        SEC_APPEND(outcome->finding_names, "%s...", separator);
    outcome->finding_count++;
}

static void add_result(scan_job *job, sec_result *result, sec_verdict verdict) {
    if (verdict == SEC_FINDING) record_finding(job->outcome, result->name);
    if (verdict == SEC_ERROR) job->outcome->has_unreadable_part = true;
    if (verdict == SEC_INCONCLUSIVE) job->outcome->has_inconclusive_part = true;
    if (sec_result_text(result, "warning")) job->warning_count++;

    sec_put_text(result, "file", "%s", job->file.path);
    sec_result_add(job->report, result, verdict);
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

static sec_verdict scan_values(scan_job *job, const sec_entry *entry, sec_result *result) {
    sec_tensor_summary summary;
    const int status = sec_summarise_tensor(&job->file, entry, job->has_checksums, &summary);
    const bool is_damaged = status == SEC_DAMAGED;
    if (status && !is_damaged) {
        sec_put_text(result, "message", "cannot be read: %s", sec_message());
        return SEC_ERROR;
    }

    job->tensor_count++;
    sec_put_stats(result, entry, &summary.stats);
    put_warning(result, entry, &summary.stats);

    forbidden_values forbidden;
    find_forbidden_values(job->settings, entry, &summary, &forbidden);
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

static int read_step(sec_file *file, file_outcome *outcome) {
    const char *text;
    SEC_TRY(sec_file_attribute(file, &file->entry[0], "step", &file->pool, &text));
    outcome->has_step = text && sec_parse_integer(text, &outcome->step) && outcome->step >= 0;
    return 0;
}

/* Reads the file's step, and verifies its root hash if it has one. If either cannot be read, the report becomes an
 * error and the tensors are scanned without their checksums. */
static void scan_root(scan_job *job) {
    int status = read_step(&job->file, job->outcome);
    job->has_checksums = sec_has_root_hash(&job->file);
    if (job->has_checksums) status = sec_check_root_hash(&job->file);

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

static int scan_file(scan_job *job, const char *path) {
    SEC_TRY(sec_file_open(&job->file, path, &job->settings->read));
    scan_root(job);

    for (int64_t i = 0; i < job->file.entries; i++) {
        const sec_entry *entry = &job->file.entry[i];
        if (!is_scanned(entry)) continue;

        sec_result *result = sec_begin_entry_result(job->report, entry);
        const sec_verdict verdict = scan_entry(job, entry, result);
        add_result(job, result, verdict);
    }
    return 0;
}

static int compare_by_step(const void *left_outcome, const void *right_outcome) {
    const file_outcome *left = left_outcome;
    const file_outcome *right = right_outcome;
    if (left->step != right->step) return left->step > right->step ? 1 : -1;
    return left->argument_index - right->argument_index;
}

static int compare_by_path(const void *left_outcome, const void *right_outcome) {
    const file_outcome *left = left_outcome;
    const file_outcome *right = right_outcome;
    return sec_name_order(left->path, right->path);
}

static bool differ_only_in_digits(const char *left, const char *right) {
    static const char digits[] = "0123456789";
    for (;;) {
        left += strspn(left, digits);
        right += strspn(right, digits);
        if (*left != *right) return false;
        if (*left == '\0') return true;

        left++;
        right++;
    }
}

/* Sorts files by their steps if all have one, or else by the numbers in their names if only those differ. The order of
 * the arguments is the last resort, because a shell lists 100 before 20. */
static void sort_chronologically(file_outcome *outcomes, int count) {
    bool all_have_steps = true;
    bool are_numbered = true;
    for (int i = 0; i < count; i++) {
        if (!outcomes[i].has_step) all_have_steps = false;
        if (!differ_only_in_digits(outcomes[0].path, outcomes[i].path)) are_numbered = false;
    }

    if (all_have_steps)
        qsort(outcomes, (size_t)count, sizeof *outcomes, compare_by_step);
    else if (are_numbered)
        qsort(outcomes, (size_t)count, sizeof *outcomes, compare_by_path);
}

/* Names the first of the sorted files that is bad, if any is, in the summary and in the field `first_bad`. */
static void report_first_bad_file(const file_outcome *outcomes, int count, char *summary, size_t size,
                                  sec_result *top) {
    for (int i = 0; i < count; i++) {
        const file_outcome *outcome = &outcomes[i];
        if (outcome->finding_count == 0 && !outcome->has_unreadable_part) continue;

        const char *cause = outcome->finding_count > 0 ? outcome->finding_names : "it cannot be read";
        sec_append(summary, size, "\nthe first bad file is %s: %s", outcome->path, cause);
        if (i > 0 && !outcomes[i - 1].has_inconclusive_part)
            sec_append(summary, size, "\nthe last good one before it is %s", outcomes[i - 1].path);
        sec_put_text(top, "first_bad", "%s", outcome->path);
        return;
    }
}

static void put_summary(const scan_job *job, file_outcome *outcomes, int file_count) {
    sec_report *report = job->report;
    const int64_t finding_count = report->count[SEC_FINDING];

    char summary[3 * 1024];
    SEC_PRINT(summary, "%" PRId64 " tensor%s scanned", job->tensor_count, job->tensor_count == 1 ? "" : "s");
    if (file_count > 1) SEC_APPEND(summary, " in %d files", file_count);
    SEC_APPEND(summary, ": %" PRId64 " finding%s", finding_count, finding_count == 1 ? "" : "s");
    if (job->warning_count > 0)
        SEC_APPEND(summary, ", %" PRId64 " warning%s", job->warning_count, job->warning_count == 1 ? "" : "s");

    if (file_count > 1) {
        sort_chronologically(outcomes, file_count);
        report_first_bad_file(outcomes, file_count, summary, sizeof summary, &report->top);
    }

    const bool has_results = report->first != NULL;
    if (has_results) sec_put_text(&report->top, "summary", "%s", summary);
}

int sec_run_scan(const sec_scan_settings *settings, const sec_words *paths, sec_report *report) {
    static const char *const qualifiers[] = {"file", NULL};
    file_outcome *outcomes = SEC_NEW(&report->pool, file_outcome, paths->count);
    if (!outcomes) return SEC_FAILED;

    report->brief = true;
    report->qualifiers = paths->count > 1 ? qualifiers : NULL;

    scan_job job = {.settings = settings, .report = report};
    for (int i = 0; i < paths->count; i++) {
        outcomes[i] = (file_outcome){.path = paths->item[i], .argument_index = i};
        job.outcome = &outcomes[i];
        if (scan_file(&job, paths->item[i])) {
            outcomes[i].has_unreadable_part = true;
            sec_report_error(report, sec_message());
        }
        sec_file_close(&job.file);
    }

    put_summary(&job, outcomes, paths->count);
    return 0;
}
