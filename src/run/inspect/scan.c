/* Looks for NaN, Inf and damage in files, and in a series of them for where the trouble starts. */
#include "core/tensor.h"
#include "core/text.h"
#include "run/inspect/inspect.h"
#include "run/common/tensor_summary.h"
#include "store/seal.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

static const double F16_OVERFLOW = 65520; /* the least size that rounds to infinity */

typedef struct {
    const char *path;
    int place;
    int64_t step;            /* -1 if it has none */
    int64_t bad;             /* results */
    char names[512];         /* of the first of them */
    bool is_unread, is_open; /* a part of it could not be read, or not be judged */
} member;

typedef struct {
    const sec_scan_settings *settings;
    sec_report *report;
    sec_file file;
    member *member;
    bool is_sealed;
    int64_t tensors, warnings;
} scanner;

static void add(scanner *s, sec_result *result, sec_verdict verdict) {
    enum { NAMED = 8 };
    sec_put_text(result, "file", "%s", s->file.path);
    if (verdict == SEC_FINDING && s->member->bad++ <= NAMED)
        SEC_APPEND(s->member->names, "%s%s", *s->member->names ? ", " : "",
                   s->member->bad > NAMED ? "..." : result->name);
    s->member->is_unread |= verdict == SEC_ERROR;
    s->member->is_open |= verdict == SEC_INCONCLUSIVE;
    s->warnings += sec_result_text(result, "warning") != NULL;
    sec_result_add(s->report, result, verdict);
}

static void warn(const sec_entry *entry, const sec_stats *stats, sec_result *result) {
    const double size = (double)fmaxl(-stats->min, stats->max);
    if (entry->is_unwritten)
        sec_put_text(result, "warning", "it was created but never written");
    else if (!sec_is_float(entry->dtype))
        return;
    else if (entry->count && stats->zeros == entry->count)
        sec_put_text(result, "warning", "it is all zero");
    else if (size >= F16_OVERFLOW)
        sec_put_text(result, "warning", "values up to %.4g would overflow f16", size);
}

/* Appends what is not finite and not allowed, and returns its first position; INT64_MAX if there is none. */
static int64_t describe(const scanner *s, const sec_entry *entry, const sec_survey *survey, char *text, size_t size) {
    static const char *const names[] = {"NaN", "+Inf", "-Inf"};
    const bool any = sec_globs_match(&s->settings->allow_inf, entry->name);
    const bool allowed[] = {false, any, any || sec_globs_match(&s->settings->allow_neginf, entry->name)};
    int64_t first = INT64_MAX, index[SEC_MAX_FILE_RANK];
    for (int kind = 0; kind < SEC_NONFINITE_KINDS; kind++) {
        if (!survey->stats.nonfinite[kind] || allowed[kind]) continue;
        sec_append(text, size, "%s%" PRId64 " %s, first at ", *text ? "; " : "", survey->stats.nonfinite[kind],
                   names[kind]);
        sec_unravel(survey->first[kind], entry->shape, entry->rank, index);
        sec_append_list(text, size, index, entry->rank);
        first = SEC_MIN(first, survey->first[kind]);
    }
    return first;
}

static sec_verdict judge(scanner *s, const sec_entry *entry, sec_result *result) {
    char text[4096] = "";
    sec_survey survey;
    if (entry->is_external) {
        sec_put_text(result, "message", "it lies in %s, which only --follow reads", entry->target);
        return SEC_INCONCLUSIVE;
    }
    if (entry->is_dangling)
        return sec_put_text(result, "warning", "it links to %s, which is not there", entry->target), SEC_SKIP;
    if (entry->is_undecoded) {
        sec_put_text(result, "message",
                     "its elements are raw bytes; if they are floats, name their type with --opaque");
        return SEC_INCONCLUSIVE;
    }
    if (!entry->dtype && !entry->problem && (!entry->holds_floats || entry->is_unwritten))
        return sec_put_text(result, "message", "it holds no floats"), SEC_SKIP;
    const int status = sec_survey_tensor(&s->file, entry, s->is_sealed, &survey);
    if (status && status != SEC_DAMAGED)
        return sec_put_text(result, "message", "cannot be read: %s", sec_message()), SEC_ERROR;
    s->tensors++;
    sec_put_stats(result, entry, &survey.stats);
    warn(entry, &survey.stats, result);
    const int64_t first = describe(s, entry, &survey, text, sizeof text);
    if (first < INT64_MAX) sec_put_position(result, "index", entry, first);
    if (status) SEC_APPEND(text, "%s%s", *text ? "\n" : "", sec_message());
    if (!*text) return SEC_PASS;
    sec_put_text(result, "tensor", "%s", entry->name);
    sec_put_text(result, "diagnosis", first < INT64_MAX ? "nonfinite" : "checksum");
    sec_put_text(result, "message", "%s", text);
    return SEC_FINDING;
}

static int scan_file(scanner *s) {
    const char *step = NULL;
    SEC_TRY(sec_file_open(&s->file, s->member->path, &s->settings->read));
    int status = sec_file_attribute(&s->file, s->file.entry, "step", &s->file.pool, &step);
    if (step && !sec_parse_integer(step, &s->member->step)) s->member->step = -1;
    s->is_sealed = sec_seal_is_claimed(&s->file);
    if (s->is_sealed) status = sec_seal_check_root(&s->file);
    if (status == SEC_DAMAGED) {
        sec_result *result = sec_entry_result(s->report, s->file.entry);
        sec_put_text(result, "diagnosis", "checksum");
        sec_put_text(result, "message", "%s", sec_message());
        add(s, result, SEC_FINDING);
    } else if (status) {
        s->is_sealed = false;
        sec_report_error(s->report, sec_message());
    }
    for (const sec_entry *entry = s->file.entry; entry < s->file.entry + s->file.entries; entry++) {
        if (entry->kind != SEC_TENSOR && !entry->problem && !entry->is_external && !entry->is_dangling) continue;
        sec_result *result = sec_entry_result(s->report, entry);
        add(s, result, judge(s, entry, result));
    }
    return 0;
}

static int by_step(const void *first, const void *second) {
    const member *a = first, *b = second;
    return a->step != b->step ? (a->step > b->step ? 1 : -1) : a->place - b->place;
}

static int by_path(const void *a, const void *b) {
    return sec_name_order(((const member *)a)->path, ((const member *)b)->path);
}

static bool differ_in_numbers_only(const char *a, const char *b) {
    for (;; a++, b++) {
        a += strspn(a, "0123456789");
        b += strspn(b, "0123456789");
        if (*a != *b || !*a) return *a == *b;
    }
}

/* A shell lists 100 before 20, so the order is that of the steps, or of the numbers in the names, where they tell. */
static void put_in_order(member *members, int count) {
    bool have_steps = true, are_numbered = true;
    for (int k = 0; k < count; k++)
        have_steps &= members[k].step >= 0, are_numbered &= differ_in_numbers_only(members[0].path, members[k].path);
    if (have_steps || are_numbered) qsort(members, (size_t)count, sizeof *members, have_steps ? by_step : by_path);
}

static void summarise(const scanner *s, member *members, int count) {
    sec_result *top = &s->report->top;
    const int64_t failed = s->report->count[SEC_FINDING];
    char text[3 * 1024];
    SEC_PRINT(text, "%" PRId64 " tensor%s scanned", s->tensors, s->tensors == 1 ? "" : "s");
    if (count > 1) SEC_APPEND(text, " in %d files", count);
    SEC_APPEND(text, ": %" PRId64 " finding%s", failed, failed == 1 ? "" : "s");
    if (s->warnings) SEC_APPEND(text, ", %" PRId64 " warning%s", s->warnings, s->warnings == 1 ? "" : "s");
    put_in_order(members, count);
    const member *bad = members;
    while (bad < members + count && !bad->bad && !bad->is_unread) bad++;
    if (count > 1 && bad < members + count) {
        SEC_APPEND(text, "\nthe first bad file is %s: %s", bad->path, bad->bad ? bad->names : "it cannot be read");
        if (bad > members && !bad[-1].is_open) SEC_APPEND(text, "\nthe last good one before it is %s", bad[-1].path);
        sec_put_text(top, "first_bad", "%s", bad->path);
    }
    if (s->report->first) sec_put_text(top, "summary", "%s", text);
}

int sec_run_scan(const sec_scan_settings *settings, const sec_words *paths, sec_report *report) {
    static const char *const qualifiers[] = {"file", NULL};
    member *members = SEC_NEW(&report->pool, member, paths->count);
    scanner s = {.settings = settings, .report = report};
    if (!members) return SEC_FAILED;
    report->brief = true;
    report->qualifiers = paths->count > 1 ? qualifiers : NULL;
    for (int k = 0; k < paths->count; k++) {
        *(s.member = &members[k]) = (member){.path = paths->item[k], .place = k, .step = -1};
        if (scan_file(&s)) s.member->is_unread = true, sec_report_error(report, sec_message());
        sec_file_close(&s.file);
    }
    summarise(&s, members, paths->count);
    return 0;
}
