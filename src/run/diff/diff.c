/* Compares two files, entry by entry, and reports the worst first. */
#include "run/diff/diff.h"

#include "core/text.h"
#include "run/common/tensor_summary.h"
#include "store/seal.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

typedef struct {
    sec_result *result;
    sec_verdict verdict;
    double severity;
    int64_t place;
} row;

typedef struct {
    const sec_diff_settings *settings;
    sec_report *report;
    sec_file file[2];
    bool is_selective;
    bool has_own; /* one of them is Secant's */
    row *rows;
    int64_t count, tensors, differing, attributes;
    sec_pool pool;
} differ;

static int add_row(differ *d, sec_result *result, sec_verdict verdict, double severity) {
    SEC_TRY(sec_grow(&d->rows, d->count, sizeof *d->rows));
    d->rows[d->count] = (row){result, verdict, severity, d->count};
    d->count++;
    return 0;
}

static int worst_first(const void *first, const void *second) {
    const row *a = first, *b = second;
    if (a->verdict != b->verdict) return a->verdict < b->verdict ? 1 : -1;
    if (a->severity != b->severity) return a->severity < b->severity ? 1 : -1;
    return a->place > b->place ? 1 : -1;
}

/* Checksums follow from the values, and `run` tells how a checkpoint was made, not what it holds. */
static bool is_ignored(const differ *d, const char *full, const char *name) {
    const sec_words *globs = &d->settings->ignore_attributes;
    for (int k = 0; k < globs->count; k++)
        if (fnmatch(globs->item[k], name, 0) == 0 || sec_glob_matches(globs->item[k], full)) return true;
    return d->has_own &&
           (strcmp(name, SEC_CHECKSUM) == 0 || strcmp(full, "@" SEC_ROOT_HASH) == 0 || strcmp(full, "@run") == 0);
}

static int compare_note(differ *d, const sec_pair *pair, const sec_note *a, const sec_note *b, sec_pool *pool) {
    if (!a && !b) return 0;
    enum { LEAD = 30, SHOWN = 100 };
    const char *name = (a ? a : b)->name, *full = sec_pool_print(pool, "%s@%s", pair->name, name);
    if (!full) return SEC_FAILED;
    if ((a && b && strcmp(a->value, b->value) == 0) || is_ignored(d, full, name)) return 0;
    sec_result *result = sec_result_begin(d->report, full);
    int same = 0;
    while (a && b && a->value[same] == b->value[same]) same++;
    const int from = same > SHOWN - LEAD ? same - LEAD : 0;
    sec_put_text(result, "diagnosis", "attribute");
    if (a && b)
        sec_put_text(result, "message", "the attribute differs: %s%.*s against %s%.*s", from ? "..." : "", SHOWN,
                     a->value + from, from ? "..." : "", SHOWN, b->value + from);
    else
        sec_put_text(result, "message", "the attribute is only in %s", d->file[!a].path);
    d->attributes++;
    return add_row(d, result, SEC_FINDING, -1);
}

/* Formats differ in what they can note, so attributes are compared only within one. */
static int compare_notes(differ *d, const sec_pair *pair) {
    sec_pool pool = {0};
    sec_note *notes[2] = {NULL, NULL};
    int64_t count[2] = {0, 0}, a = 0, b = 0;
    int status = 0;
    if (d->file[0].format != d->file[1].format) return 0;
    for (int side = 0; side < 2; side++)
        if (pair->entry[side] && sec_file_attributes(&d->file[side], pair->entry[side], &pool, &notes[side], &count[side])) {
            if (!is_ignored(d, "", "")) sec_report_error(d->report, sec_message());
            a = b = INT64_MAX;
        }
    while (!status && (a < count[0] || b < count[1])) {
        const int order = a == count[0] ? 1 : b == count[1] ? -1 : sec_name_order(notes[0][a].name, notes[1][b].name);
        status = compare_note(d, pair, order <= 0 ? &notes[0][a] : NULL, order >= 0 ? &notes[1][b] : NULL, &pool);
        a += order <= 0;
        b += order >= 0;
    }
    sec_pool_free(&pool);
    return status;
}

static sec_verdict compare_places(const sec_pair *pair, const char *suggestion, sec_result *result) {
    const sec_entry *a = pair->entry[0], *b = pair->entry[1];
    for (int side = 0; side < 2; side++) {
        const sec_entry *entry = pair->entry[side];
        if (entry && entry->problem && !entry->is_external)
            return sec_put_text(result, "message", "cannot be read in %s: %s", pair->file[side].path, entry->problem),
                   SEC_ERROR;
    }
    if (!a || !b) {
        sec_put_text(result, "diagnosis", "missing");
        sec_put_text(result, "message", "it is only in %s%s%s", pair->file[!a].path, suggestion ? "\n" : "",
                     suggestion ? suggestion : "");
        return SEC_FINDING;
    }
    if (a->is_external || b->is_external)
        return sec_put_text(result, "message", "it lies in %s, which only --follow reads",
                            (a->is_external ? a : b)->target),
               SEC_INCONCLUSIVE;
    if (a->kind == b->kind && (a->kind == SEC_TENSOR || strcmp(a->target, b->target) == 0)) return SEC_PASS;
    sec_put_text(result, "diagnosis", "link");
    sec_put_text(result, "message", "%s%s against %s%s", a->kind == SEC_LINK ? "a link to " : "a tensor",
                 a->kind == SEC_LINK ? a->target : "", b->kind == SEC_LINK ? "a link to " : "a tensor",
                 b->kind == SEC_LINK ? b->target : "");
    return SEC_FINDING;
}

static int compare_pair(differ *d, const sec_pair *pair, const char *suggestion) {
    const sec_entry *a = pair->entry[0], *b = pair->entry[1];
    sec_entry shown = *(a ? a : b);
    sec_tolerance tolerance;
    double severity = INFINITY;
    SEC_TRY(sec_diff_tolerance(d->settings, pair->name, &tolerance));
    shown.name = pair->name;
    sec_result *result = sec_entry_result(d->report, &shown);
    if (a && b && a->dtype != b->dtype) sec_put_text(result, "dtype", "%s/%s", a->type, b->type);
    sec_verdict verdict = compare_places(pair, suggestion, result);
    if (verdict == SEC_PASS && shown.kind == SEC_LINK && d->is_selective && !shown.is_dangling) {
        sec_put_text(result, "message", "it links to %s, which is compared only under that name", shown.target);
        verdict = SEC_INCONCLUSIVE;
    }
    if (verdict == SEC_PASS && shown.kind == SEC_TENSOR) verdict = sec_diff_values(pair, &tolerance, result, &severity);
    d->tensors++;
    d->differing += verdict == SEC_FINDING;
    SEC_TRY(add_row(d, result, verdict, severity));
    return a && b ? compare_notes(d, pair) : 0;
}

static void conclude(differ *d) {
    sec_report *report = d->report;
    char text[256];
    if (d->count) qsort(d->rows, (size_t)d->count, sizeof *d->rows, worst_first);
    for (int64_t k = 0; k < d->count; k++) sec_result_add(report, d->rows[k].result, d->rows[k].verdict);
    const int64_t open = report->count[SEC_INCONCLUSIVE] + report->count[SEC_ERROR];
    SEC_PRINT(text, "%" PRId64 " of %" PRId64 " tensor%s differ%s", d->differing, d->tensors,
              d->tensors == 1 ? "" : "s", d->differing == 1 ? "s" : "");
    if (!d->tensors) SEC_PRINT(text, "there are no tensors to compare");
    if (d->attributes) SEC_APPEND(text, ", and %" PRId64 " attribute%s", d->attributes, d->attributes == 1 ? "" : "s");
    if (open) SEC_APPEND(text, "; %" PRId64 " could not be compared", open);
    if (d->file[0].format != d->file[1].format) SEC_APPEND(text, "; attributes are not compared across formats");
    sec_put_text(&report->top, "summary", "%s", text);
}

static int compare_files(differ *d, const char *const *paths, const sec_words *globs) {
    sec_pair *pairs;
    int64_t count;
    SEC_TRY(sec_diff_tolerance(d->settings, "", &(sec_tolerance){0}));
    for (int side = 0; side < 2; side++) {
        SEC_TRY(sec_file_open(&d->file[side], paths[side], &d->settings->read));
        d->has_own |= sec_seal_is_claimed(&d->file[side]);
    }
    d->is_selective = globs->count || d->settings->ignore.count;
    SEC_TRY(sec_diff_pairs(d->settings, globs, d->file, false, &d->pool, &pairs, &count));
    const char **suggestions = SEC_NEW(&d->pool, const char *, count);
    if (!suggestions) return SEC_FAILED;
    SEC_TRY(sec_diff_suggest(pairs, count, &d->pool, suggestions));
    for (int64_t p = 0; p < count; p++) SEC_TRY(compare_pair(d, &pairs[p], suggestions[p]));
    SEC_TRY(sec_diff_pairs(d->settings, globs, d->file, true, &d->pool, &pairs, &count));
    for (int64_t p = 0; p < count; p++) SEC_TRY(compare_notes(d, &pairs[p]));
    conclude(d);
    return 0;
}

int sec_run_diff(const sec_diff_settings *settings, const char *a, const char *b, const sec_words *globs,
                 sec_report *report) {
    static const char *const columns[] = {"dtype", "shape", "mismatches", "max_abs", "max_ulps", "rel_l2", NULL};
    differ d = {.settings = settings, .report = report};
    report->columns = columns;
    report->brief = true;
    int status = compare_files(&d, (const char *[]){a, b}, globs);
    for (int side = 0; side < 2; side++) sec_file_close(&d.file[side]);
    free(d.rows);
    sec_pool_free(&d.pool);
    return status;
}
