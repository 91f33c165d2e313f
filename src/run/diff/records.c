#include "run/diff/records.h"

#include "core/compare.h"
#include "core/text.h"
#include "run/common/name_glob.h"
#include "run/diff/values.h"
#include "store/record.h"

#include <inttypes.h>
#include <string.h>

/* The recorded noise is the largest of a few runs that round worse than any real one. Two correct runs stay within this
 * many times the noise of both; tests/python_records.t tries it from both sides. */
static const double NOISE_LIMIT = 3;

/* All that follows the first divergence is likely to diverge too. */
enum { MOST_SHOWN = 3 };

typedef struct {
    const sec_diff_selection *selection;
    sec_report *report;
    int64_t compared;
    int64_t unpaired;
    int64_t diverging;
    double largest_share;
    const char *first; /* the label of the first that diverges */
} record_diff;

static bool is_weight(const char *label) {
    static const char weights[] = "weights/";
    return strncmp(label, weights, strlen(weights)) == 0;
}

static bool have_same_shape(const sec_entry *a, const sec_entry *b) {
    return a->rank == b->rank && (a->rank == 0 || memcmp(a->shape, b->shape, (size_t)a->rank * sizeof *a->shape) == 0);
}

/* Each back end has its own form of a mask. Indices that depend on values, as an expert's do, flip at any tie. */
static bool is_comparable(const sec_diff_pair *pair) {
    const bool are_floats = sec_is_float(pair->a.entry->dtype) && sec_is_float(pair->b.entry->dtype);
    const bool is_given = is_weight(pair->name) || strstr(pair->name, "(the model)/in/") == pair->name;
    if (sec_is_recorded_mask(pair->a.file, pair->a.entry) || sec_is_recorded_mask(pair->b.file, pair->b.entry))
        return false;
    return is_given || (are_floats && have_same_shape(pair->a.entry, pair->b.entry));
}

static int compare_pair(record_diff *job, const sec_diff_pair *pair) {
    sec_tolerance tolerance;
    SEC_TRY(sec_diff_tolerance(job->selection->settings, pair->name, &tolerance));

    sec_tally tally = {0};
    sec_result *result = sec_result_begin(job->report, pair->name);
    sec_verdict verdict = sec_diff_values(pair, &tolerance, result, &tally).verdict;

    const double noise =
        hypot(sec_recorded_noise(pair->a.file, pair->a.entry), sec_recorded_noise(pair->b.file, pair->b.entry));
    const char *diagnosis = sec_result_text(result, "diagnosis");
    const bool is_finite = !diagnosis || strcmp(diagnosis, "nonfinite") != 0;
    if (verdict == SEC_FINDING && is_finite && noise > 0) {
        const double share = (double)sqrtl(tally.sum_error_squared) / (NOISE_LIMIT * noise);
        if (sec_within(share, 1)) {
            verdict = SEC_PASS;
            result = sec_result_begin(job->report, pair->name);
            sec_put_real(result, "rel_l2", sec_tally_distance(&tally));
            job->largest_share = fmax(job->largest_share, share);
        }
        sec_put_real(result, "share", share);
    }

    job->compared++;
    job->diverging += verdict == SEC_FINDING;
    if (verdict == SEC_FINDING && !job->first) job->first = result->name;
    if (verdict == SEC_FINDING && job->diverging > MOST_SHOWN && !job->selection->settings->lists_all)
        sec_put_nothing(result, "_hidden");
    sec_result_add(job->report, result, verdict);
    return 0;
}

static int compare_in_order(record_diff *job, const json_t *position_in_b) {
    const sec_diff_selection *selection = job->selection;
    for (int64_t k = 0; k < selection->a->entries; k++) {
        const sec_entry *entry = &selection->a->entry[k];
        const char *label = sec_record_label(entry);
        if (!label || sec_any_glob_matches(&selection->settings->ignore, label)) continue;
        if (selection->globs->count > 0 && !sec_any_glob_matches(selection->globs, label)) continue;

        const json_t *position = json_object_get(position_in_b, label);
        const sec_diff_pair pair = {
            .name = label,
            .a = {.file = selection->a, .entry = entry},
            .b = {.file = selection->b, .entry = position ? &selection->b->entry[json_integer_value(position)] : NULL},
        };
        if (pair.b.entry && is_comparable(&pair))
            SEC_TRY(compare_pair(job, &pair));
        else
            job->unpaired++;
    }
    return 0;
}

/* A label is MODULE/ROLE/NAME, or weights/MODULE.NAME. */
static void tell_first(const char *label, char *text, size_t size, sec_result *top) {
    const char *slash = strchr(label, '/');
    const char *role = slash ? slash + 1 : "";
    if (is_weight(label)) {
        const char *last_dot = strrchr(role, '.');
        sec_put_text(top, "module", "%.*s", last_dot ? (int)(last_dot - role) : 0, role);
        sec_append(text, size, "\nthe weights differ, first in %s", role);
        return;
    }

    const char *direction = strstr(role, "grad_") == role ? "backward" : "forward";
    const bool was_given = strstr(role, "in/") == role || strstr(role, "grad_out/") == role;
    sec_put_text(top, "module", "%.*s", (int)strcspn(label, "#/"), label);
    sec_put_text(top, "direction", "%s", direction);
    sec_append(text, size, "\nthe first module to diverge is %.*s, %s, in %s", (int)strcspn(label, "/"), label,
               direction, role);
    if (was_given) sec_append(text, size, "; it was given that, so look at the code that calls it");
}

static void put_summary(const record_diff *job) {
    sec_result *top = &job->report->top;
    char text[2048];
    SEC_PRINT(text, "%" PRId64 " of %" PRId64 " tensors diverge by more than their recorded noise explains",
              job->diverging, job->compared);
    if (job->unpaired > 0)
        SEC_APPEND(text, "; %" PRId64 " are masks or indices, or have no counterpart", job->unpaired);

    if (job->first) {
        sec_put_text(top, "first_bad", "%s", job->first);
        tell_first(job->first, text, sizeof text, top);
    } else {
        SEC_APPEND(text, "\nthe furthest uses %.2f of its bound", job->largest_share);
    }
    sec_put_text(top, "summary", "%s", text);
}

int sec_diff_records(const sec_diff_selection *selection, sec_report *report) {
    static const char *const columns[] = {"rel_l2", "share", NULL};
    report->columns = columns;

    json_t *position_in_b = json_object();
    for (int64_t k = 0; k < selection->b->entries; k++) {
        const char *label = sec_record_label(&selection->b->entry[k]);
        if (label) json_object_set_new_nocheck(position_in_b, label, json_integer(k));
    }

    record_diff job = {.selection = selection, .report = report};
    const int status = compare_in_order(&job, position_in_b);
    json_decref(position_in_b);
    if (status) return status;

    /* Weights alone, or a few tensors of two unrelated models, are no agreement. */
    if (job.diverging == 0 && job.unpaired > job.compared)
        return SEC_FAIL("the two records have few tensors in common; secant.compare can map one model to another");
    put_summary(&job);
    return 0;
}
