/* Compares two tensors: their shapes and types, and then their elements. Numbers are held to the tolerance, and all
 * other elements are compared as text. */
#include "run/diff/values.h"

#include "core/text.h"
#include "run/common/entry_result.h"
#include "run/common/tensor_summary.h"
#include "run/diff/explain.h"

#include <math.h>
#include <string.h>

enum { MESSAGE_SIZE = 2048, ELEMENT_TEXT_SIZE = 160 };

/* Larger relative errors, and those that are infinite or NaN because B is all zero, rank as this one. */
static const double MAX_RANKED_ERROR = 1e300;

/* The element that a message quotes: the worst of the numbers, or the first of the texts that differ. */
typedef struct {
    bool exists;
    int64_t position; /* row-major */
    char a_text[ELEMENT_TEXT_SIZE];
    char b_text[ELEMENT_TEXT_SIZE];
} quoted_element;

typedef struct {
    sec_distance distance; /* of texts it has only the count of mismatches */
    bool nan_in_text_differs;
    quoted_element quoted;

    /* If the very first tile has a mismatch, these are tested on the way, which may save reading the tensors again. */
    bool has_started;
    sec_hypotheses hypotheses;
} element_comparison;

static void put_finding(sec_result *result, const char *diagnosis, const char *message) {
    sec_put_text(result, "diagnosis", "%s", diagnosis);
    sec_put_text(result, "message", "%s", message);
}

static bool have_same_shape(const sec_entry *a, const sec_entry *b) {
    if (a->rank != b->rank) return false;

    for (int axis = 0; axis < a->rank; axis++) {
        if (a->shape[axis] != b->shape[axis]) return false;
    }
    return true;
}

/* Numbers of any two dtypes can be compared, unless just one is complex. Other elements must have the same type. */
static bool have_comparable_types(const sec_entry *a, const sec_entry *b) {
    if (a->dtype && b->dtype) return sec_parts(a->dtype) == sec_parts(b->dtype);
    return !a->dtype && !b->dtype && strcmp(a->type, b->type) == 0;
}

static void put_shape_finding(sec_result *result, const sec_diff_pair *pair, const sec_tolerance *tolerance) {
    char message[MESSAGE_SIZE] = "the shapes differ: ";
    sec_append_list(message, sizeof message, pair->a.entry->shape, pair->a.entry->rank);
    SEC_APPEND(message, " against ");
    sec_append_list(message, sizeof message, pair->b.entry->shape, pair->b.entry->rank);

    if (sec_diff_is_transposed(pair, tolerance)) {
        SEC_APPEND(message, "\nlooks like: transposed: it holds the same values, with the axes reversed");
        put_finding(result, "transposed", message);
    } else {
        put_finding(result, "shape", message);
    }
}

static void put_type_finding(sec_result *result, const char *a_type, const char *b_type) {
    char message[MESSAGE_SIZE];
    SEC_PRINT(message, "the types differ: %s against %s", a_type, b_type);
    put_finding(result, "type", message);
}

/* Returns a finding if two tensors differ in a way that makes it pointless to compare their elements. */
static sec_verdict compare_metadata(const sec_diff_pair *pair, const sec_tolerance *tolerance, sec_result *result) {
    const sec_entry *a = pair->a.entry;
    const sec_entry *b = pair->b.entry;

    if (!have_same_shape(a, b)) {
        put_shape_finding(result, pair, tolerance);
        return SEC_FINDING;
    }
    if (!have_comparable_types(a, b)) {
        put_type_finding(result, a->type, b->type);
        return SEC_FINDING;
    }
    if (a->layout && b->layout && strcmp(a->layout, b->layout) != 0) {
        put_type_finding(result, a->layout, b->layout);
        return SEC_FINDING;
    }
    if (a->is_unwritten != b->is_unwritten) {
        const sec_file *file = a->is_unwritten ? pair->a.file : pair->b.file;
        char message[MESSAGE_SIZE];
        SEC_PRINT(message, "it was created but never written in %s", file->path);
        put_finding(result, "unwritten", message);
        return SEC_FINDING;
    }
    return SEC_PASS;
}

static void print_number(char text[ELEMENT_TEXT_SIZE], const void *values, secant_dtype dtype, int64_t index) {
    text[0] = '\0';
    sec_append_element(text, ELEMENT_TEXT_SIZE, (const char *)values + index * sec_dtype(dtype)->size, dtype);
}

static bool compare_numbers(void *context, const sec_tiles *tiles, const void *a, const void *b) {
    element_comparison *comparison = context;
    const int64_t worst_index = sec_distance_add(&comparison->distance, a, b, tiles->box.count);

    const sec_distance *distance = &comparison->distance;
    const bool may_explain =
        distance->mismatches > 0 && distance->sum_b_squared > 0 && sec_parts(distance->a_dtype) == 1;
    if (!comparison->has_started && may_explain) comparison->hypotheses = sec_hypotheses_for(distance);
    comparison->has_started = true;
    sec_test_hypotheses(&comparison->hypotheses, a, b, tiles->box.count);
    if (worst_index < 0) return true;

    quoted_element *quoted = &comparison->quoted;
    quoted->exists = true;
    quoted->position = sec_tiles_position(tiles, worst_index);
    print_number(quoted->a_text, a, comparison->distance.a_dtype, worst_index);
    print_number(quoted->b_text, b, comparison->distance.b_dtype, worst_index);
    return true;
}

static bool texts_match(const char *a, const char *b, bool nan_differs) {
    if (strcmp(a, b) != 0) return false;
    return !nan_differs || !sec_text_holds_nonfinite(a, SEC_NAN);
}

static bool compare_texts(void *context, const sec_tiles *tiles, const void *a_elements, const void *b_elements) {
    element_comparison *comparison = context;
    quoted_element *quoted = &comparison->quoted;
    const char *const *a = a_elements;
    const char *const *b = b_elements;

    for (int64_t i = 0; i < tiles->box.count; i++) {
        if (texts_match(a[i], b[i], comparison->nan_in_text_differs)) continue;

        comparison->distance.mismatches++;
        if (quoted->exists) continue;

        quoted->exists = true;
        quoted->position = sec_tiles_position(tiles, i);
        SEC_PRINT(quoted->a_text, "%s", a[i]);
        SEC_PRINT(quoted->b_text, "%s", b[i]);
    }
    return true;
}

static int compare_in_stretches(const sec_diff_pair *pair, element_comparison *total) {
    element_comparison stretches[SEC_MOST_STRETCHES];
    for (int k = 0; k < SEC_MOST_STRETCHES; k++) stretches[k] = *total;
    SEC_TRY(sec_pair_for_each_tile(pair, compare_numbers, stretches, sizeof *stretches));

    *total = stretches[0];
    for (int k = 1; k < SEC_MOST_STRETCHES && stretches[k].has_started; k++) {
        if (sec_distance_merge(&total->distance, &stretches[k].distance)) total->quoted = stretches[k].quoted;
        sec_merge_hypotheses(&total->hypotheses, &stretches[k].hypotheses);
    }
    return 0;
}

static int compare_elements(const sec_diff_pair *pair, const sec_tolerance *tolerance, element_comparison *comparison) {
    const sec_entry *a = pair->a.entry;
    *comparison = (element_comparison){
        .distance = {.a_dtype = a->dtype, .b_dtype = pair->b.entry->dtype, .tolerance = *tolerance},
        .nan_in_text_differs = a->holds_floats && !tolerance->nan_equal,
    };

    if (a->dtype)
        SEC_TRY(compare_in_stretches(pair, comparison));
    else if (!a->is_unwritten)
        SEC_TRY(sec_pair_for_each_tile(pair, compare_texts, comparison, 0));

    /* Of tensors that were never written only one tile was read. If their fill values differ, every element does. */
    if (a->is_unwritten && comparison->distance.mismatches > 0) comparison->distance.mismatches = a->count;
    return 0;
}

static void put_errors(sec_result *result, const sec_distance *distance) {
    sec_put_real(result, "max_abs", distance->max_abs);
    sec_put_real(result, "rel_l2", sec_distance_relative(distance));

    const double max_ulps = distance->max_ulps;
    const bool fits_int64 = max_ulps < 0x1p63 && max_ulps == floor(max_ulps);
    if (fits_int64)
        sec_put_integer(result, "max_ulps", (int64_t)max_ulps);
    else
        sec_put_real(result, "max_ulps", max_ulps);
}

static void put_figures(sec_result *result, const sec_entry *entry, const element_comparison *comparison) {
    if (entry->is_unwritten) sec_put_text(result, "warning", "it was never written in either file");
    sec_put_integer(result, "mismatches", comparison->distance.mismatches);
    if (entry->dtype) put_errors(result, &comparison->distance);

    if (comparison->quoted.exists)
        sec_put_element_index(result, entry, comparison->quoted.position);
    else
        sec_put_list(result, "index", NULL, 0);
}

/* Says where the elements differ, and in what pattern. */
static void put_mismatch_finding(sec_result *result, const sec_diff_pair *pair, const element_comparison *comparison) {
    const sec_entry *entry = pair->a.entry;
    const quoted_element *quoted = &comparison->quoted;

    char message[MESSAGE_SIZE];
    SEC_PRINT(message, "%s at ", entry->dtype ? "worst" : "first");
    sec_append_element_index(message, sizeof message, entry, quoted->position);
    SEC_APPEND(message, ": %s against %s", quoted->a_text, quoted->b_text);

    const bool differs_only_by_nan = strcmp(quoted->a_text, quoted->b_text) == 0 && strstr(quoted->a_text, "nan");
    if (differs_only_by_nan) SEC_APPEND(message, "; NaN matches NaN only with --nan-equal");

    sec_finding finding = {0};
    if (entry->dtype) sec_diff_explain(pair, &comparison->distance, &comparison->hypotheses, &finding);
    const char *diagnosis = sec_diagnosis_name(finding.diagnosis);
    if (finding.diagnosis != SEC_UNKNOWN) SEC_APPEND(message, "\nlooks like: %s: %s", diagnosis, finding.why);

    put_finding(result, diagnosis, message);
}

static sec_verdict judge_elements(const sec_diff_pair *pair, const element_comparison *comparison, sec_result *result) {
    if (comparison->distance.mismatches > 0) {
        put_mismatch_finding(result, pair, comparison);
        return SEC_FINDING;
    }

    if (pair->a.entry->is_undecoded && !comparison->distance.tolerance.nan_equal) {
        sec_put_text(result, "message",
                     "the bytes are equal, but may hide a NaN; name their type with --opaque, or give --nan-equal");
        return SEC_INCONCLUSIVE;
    }
    return SEC_PASS;
}

/* Counters and ids would swamp the weights, so only floats count. */
static void add_sums(sec_tally *tally, const sec_diff_pair *pair, const sec_distance *distance) {
    if (!sec_is_float(pair->a.entry->dtype) || !sec_is_float(pair->b.entry->dtype)) return;

    tally->sum_error_squared = distance->sum_error_squared;
    tally->sum_b_squared = distance->sum_b_squared;
    tally->sum_error_times_b = distance->sum_error_times_b;
}

sec_ranked_result sec_diff_values(const sec_diff_pair *pair, const sec_tolerance *tolerance, sec_result *result,
                                  sec_tally *tally) {
    sec_ranked_result ranked = {.result = result, .kind = SEC_DIFFERENCE_UNMEASURED};
    ranked.verdict = compare_metadata(pair, tolerance, result);
    if (ranked.verdict != SEC_PASS) return ranked;

    element_comparison comparison;
    const int status = compare_elements(pair, tolerance, &comparison);
    if (status) {
        sec_put_text(result, "message", "%s", sec_message());
        ranked.verdict = status == SEC_UNSUPPORTED ? SEC_INCONCLUSIVE : SEC_ERROR;
        return ranked;
    }

    put_figures(result, pair->a.entry, &comparison);
    add_sums(tally, pair, &comparison.distance);
    ranked.verdict = judge_elements(pair, &comparison, result);
    if (pair->a.entry->dtype && comparison.distance.nonfinite_mismatches == 0) {
        ranked.kind = SEC_DIFFERENCE_MEASURED;
        ranked.relative_error = fmin(sec_distance_relative(&comparison.distance), MAX_RANKED_ERROR);
    }
    return ranked;
}
