/* Compares the values of two entries. */
#include "core/text.h"
#include "run/diff/diff.h"
#include "run/common/tensor_summary.h"

#include <inttypes.h>
#include <math.h>

static int read_side(sec_cursor *cursor, const sec_box *box, sec_pool *texts, void *values) {
    const int status =
        cursor->entry->dtype ? sec_cursor_read(cursor, box, values) : sec_cursor_texts(cursor, box, texts, values);
    if (status == SEC_UNSUPPORTED) return SEC_STATUS(status, "cannot be compared: %s", sec_message());
    return status ? SEC_FAIL("cannot be read in %s: %s", cursor->file->path, sec_message()) : 0;
}

int sec_pair_walk(const sec_pair *pair, sec_pair_visitor visit, void *context) {
    sec_cursor cursor[2] = {0};
    sec_pool pool = {0};
    void *values[2];
    int status = 0;
    for (int side = 0; !status && side < 2; side++)
        if (sec_cursor_open(&cursor[side], &pair->file[side], pair->entry[side]))
            status = SEC_FAIL("cannot be read in %s: %s", pair->file[side].path, sec_message());
    sec_tiles tiles = status ? (sec_tiles){0} : sec_tiles_of(&cursor[0], &cursor[1]);
    for (int side = 0; side < 2; side++)
        values[side] = sec_pool_alloc(&pool, tiles.capacity, sec_element_size(pair->entry[side]));
    if (pool.failed) status = SEC_FAILED;
    for (bool goes_on = true; !status && goes_on && sec_tiles_next(&tiles);) {
        sec_pool texts = {0};
        for (int side = 0; !status && side < 2; side++)
            status = read_side(&cursor[side], &tiles.box, &texts, values[side]);
        goes_on = !status && visit(context, &tiles, values[0], values[1]) &&
                  !(pair->entry[0]->is_unwritten && pair->entry[1]->is_unwritten);
        sec_pool_free(&texts);
    }
    for (int side = 0; side < 2; side++) sec_cursor_close(&cursor[side]);
    sec_pool_free(&pool);
    return status;
}

typedef struct {
    sec_distance distance;
    bool holds_floats;
    int64_t position; /* of the worst element */
    char shown[2][160];
} comparison;

static bool compare_numbers(void *context, const sec_tiles *tiles, const void *a, const void *b) {
    comparison *c = context;
    const int64_t worst = sec_distance_add(&c->distance, a, b, tiles->box.count);
    if (worst >= 0) c->position = sec_tiles_position(tiles, worst);
    for (int side = 0; worst >= 0 && side < 2; side++) {
        const secant_dtype dtype = c->distance.dtype[side];
        *c->shown[side] = 0;
        sec_append_element(c->shown[side], sizeof c->shown[side],
                           (const char *)(side ? b : a) + worst * sec_dtype(dtype)->size, dtype);
    }
    return true;
}

static bool compare_texts(void *context, const sec_tiles *tiles, const void *first, const void *second) {
    comparison *c = context;
    const char *const *a = first, *const *b = second;
    for (int64_t i = 0; i < tiles->box.count; i++) {
        const bool has_nan =
            c->holds_floats && !c->distance.tolerance.nan_equal && sec_text_nonfinite(a[i]) >> SEC_NAN & 1;
        if ((strcmp(a[i], b[i]) == 0 && !has_nan) || c->distance.mismatches++) continue;
        c->position = sec_tiles_position(tiles, i);
        SEC_PRINT(c->shown[0], "%s", a[i]);
        SEC_PRINT(c->shown[1], "%s", b[i]);
    }
    return true;
}

static sec_verdict differ(sec_result *result, const char *diagnosis, const char *text) {
    sec_put_text(result, "diagnosis", "%s", diagnosis);
    sec_put_text(result, "message", "%s", text);
    return SEC_FINDING;
}

static sec_verdict compare_kinds(const sec_pair *pair, const sec_tolerance *tolerance, sec_result *result) {
    const sec_entry *a = pair->entry[0], *b = pair->entry[1];
    char text[2048] = "the shapes differ: ";
    if (a->rank != b->rank || (a->rank && memcmp(a->shape, b->shape, (size_t)a->rank * sizeof *a->shape) != 0)) {
        const bool is_transposed = sec_diff_is_transposed(pair, tolerance);
        sec_append_list(text, sizeof text, a->shape, a->rank);
        SEC_APPEND(text, " against ");
        sec_append_list(text, sizeof text, b->shape, b->rank);
        if (is_transposed)
            SEC_APPEND(text, "\nlooks like: transposed: it holds the same values, with the axes reversed");
        return differ(result, is_transposed ? "transposed" : "shape", text);
    }
    if (!a->dtype != !b->dtype || sec_parts(a->dtype) != sec_parts(b->dtype) ||
        (!a->dtype && strcmp(a->type, b->type) != 0)) {
        SEC_PRINT(text, "the types differ: %s against %s", a->type, b->type);
        return differ(result, "type", text);
    }
    if (a->layout && b->layout && strcmp(a->layout, b->layout) != 0) {
        SEC_PRINT(text, "the types differ: %s against %s", a->layout, b->layout);
        return differ(result, "type", text);
    }
    if (a->is_unwritten == b->is_unwritten) return SEC_PASS;
    SEC_PRINT(text, "it was created but never written in %s", pair->file[b->is_unwritten].path);
    return differ(result, "unwritten", text);
}

static sec_verdict describe(const sec_pair *pair, const comparison *c, sec_result *result) {
    const sec_entry *entry = pair->entry[0];
    sec_finding finding = {0};
    int64_t index[SEC_MAX_FILE_RANK];
    char text[2048];
    SEC_PRINT(text, "%s at ", entry->dtype ? "worst" : "first");
    sec_unravel(c->position, entry->shape, entry->rank, index);
    sec_append_list(text, sizeof text, index, entry->rank);
    SEC_APPEND(text, ": %s against %s", c->shown[0], c->shown[1]);
    if (entry->dtype) sec_diff_explain(pair, &c->distance, &finding);
    if (strcmp(c->shown[0], c->shown[1]) == 0 && strstr(c->shown[0], "nan"))
        SEC_APPEND(text, "; NaN matches NaN only with --nan-equal");
    if (finding.diagnosis) SEC_APPEND(text, "\nlooks like: %s: %s", sec_diagnosis_name(finding.diagnosis), finding.why);
    return differ(result, sec_diagnosis_name(finding.diagnosis), text);
}

sec_verdict sec_diff_values(const sec_pair *pair, const sec_tolerance *tolerance, sec_result *result,
                            double *severity) {
    const sec_entry *a = pair->entry[0], *b = pair->entry[1];
    comparison c = {
        .distance = {{a->dtype, b->dtype}, *tolerance, .worst = 0}, .holds_floats = a->holds_floats, .position = -1};
    sec_distance *d = &c.distance;
    *severity = INFINITY;
    if (compare_kinds(pair, tolerance, result) != SEC_PASS) return SEC_FINDING;
    const int status =
        a->is_unwritten && !a->dtype ? 0 : sec_pair_walk(pair, a->dtype ? compare_numbers : compare_texts, &c);
    if (status) sec_put_text(result, "message", "%s", sec_message());
    if (status) return status == SEC_UNSUPPORTED ? SEC_INCONCLUSIVE : SEC_ERROR;
    if (a->is_unwritten) sec_put_text(result, "warning", "it was never written in either file");
    if (a->is_unwritten && d->mismatches) d->mismatches = a->count;
    sec_put_integer(result, "mismatches", d->mismatches);
    if (a->dtype) {
        sec_put_real(result, "max_abs", d->max_abs);
        sec_put_real(result, "rel_l2", sec_distance_relative(d));
        if (d->max_ulps < 0x1p63 && d->max_ulps == floor(d->max_ulps))
            sec_put_integer(result, "max_ulps", (int64_t)d->max_ulps);
        else
            sec_put_real(result, "max_ulps", d->max_ulps);
        if (!d->nonfinite) *severity = fmin(sec_distance_relative(d), 1e300);
    }
    if (c.position >= 0)
        sec_put_position(result, "index", a, c.position);
    else
        sec_put_list(result, "index", NULL, 0);
    if (d->mismatches) return describe(pair, &c, result);
    if (!a->is_undecoded || tolerance->nan_equal) return SEC_PASS;
    sec_put_text(result, "message",
                 "the bytes are equal, but may hide a NaN; name their type with --opaque, or give --nan-equal");
    return SEC_INCONCLUSIVE;
}
