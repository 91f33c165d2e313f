/* Parses slices by Python's rules, and reads their elements through a cursor. */
#include "store/slice.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The most elements of the tensor that one read spans, those between the steps included. */
enum { MAX_SPAN = 4096 };

/* Numbers are cut down to this, which exceeds any axis and leaves room to add and subtract without overflow. */
static const int64_t MAX_NUMBER = INT64_MAX / 4;

static const char ELLIPSIS[] = "...";

static const char *skip_whitespace(const char *text) {
    return text + strspn(text, " \t\r\n");
}

static bool ends_slice(char character) {
    return character == ']' || character == '\0';
}

/* Moves past a character if it stands next, and returns whether it did. */
static bool take_character(const char **text, char character) {
    if (**text != character) return false;

    *text += 1;
    return true;
}

/* Moves past whitespace, and past a number if one stands next. Returns whether one did; only then is `value` set. */
static bool take_number(const char **text, int64_t *value) {
    char *end;
    const int64_t number = strtoll(*text, &end, 10);
    const bool is_there = end != *text;
    if (is_there) *value = SEC_MAX(SEC_MIN(number, MAX_NUMBER), -MAX_NUMBER);

    *text = skip_whitespace(end);
    return is_there;
}

/* Returns the start or the stop of a range as Python does: counted from the end if negative, and cut to the axis. */
static int64_t resolve_bound(int64_t bound, int64_t size, int64_t step) {
    if (bound < 0) bound += size;
    if (step > 0) return SEC_MAX(0, SEC_MIN(bound, size));
    return SEC_MAX(-1, SEC_MIN(bound, size - 1));
}

static int select_index(int64_t index, int axis, int64_t size, sec_slice_axis *selected) {
    if (index < -size || index >= size)
        return SEC_FAIL("the index %" PRId64 " is outside axis %d, which has %" PRId64 " places", index, axis, size);

    *selected = (sec_slice_axis){.start = index < 0 ? index + size : index, .step = 1, .count = 1, .is_index = true};
    return 0;
}

/* Parses an index, or a range start:stop:step of which any part may be left out. */
static int parse_axis(const char **text, int axis, int64_t size, sec_slice_axis *selected) {
    int64_t start = 0;
    const bool has_start = take_number(text, &start);
    const bool is_range = take_character(text, ':');
    if (!is_range && !has_start) return SEC_FAIL("expected a number, ':' or '...'");
    if (!is_range) return select_index(start, axis, size, selected);

    int64_t stop = 0;
    int64_t step = 1;
    const bool has_stop = take_number(text, &stop);
    const bool has_second_colon = take_character(text, ':');
    if (has_second_colon) take_number(text, &step);
    if (step == 0) return SEC_FAIL("a step cannot be 0");

    const int64_t default_start = step > 0 ? 0 : size - 1;
    const int64_t default_stop = step > 0 ? size : -1;
    start = has_start ? resolve_bound(start, size, step) : default_start;
    stop = has_stop ? resolve_bound(stop, size, step) : default_stop;

    const int64_t distance = step > 0 ? stop - start : start - stop;
    const int64_t count = distance > 0 ? (distance - 1) / llabs(step) + 1 : 0;
    *selected = (sec_slice_axis){.start = start, .step = step, .count = count};
    return 0;
}

/* Counts the axes that the rest of a slice names: one for each comma but a trailing one. */
static int count_remaining_axes(const char *text) {
    int count = 0;
    for (const char *comma = strchr(text, ','); comma; comma = strchr(comma + 1, ','))
        if (!ends_slice(*skip_whitespace(comma + 1))) count++;
    return count;
}

/* Parses what stands between the brackets, and leaves `text` at its end. */
static int parse_axes(sec_slice *slice, const char **text, const int64_t *shape) {
    bool has_ellipsis = false;
    int axis = 0;

    *text = skip_whitespace(*text);
    while (!ends_slice(**text)) {
        if (!has_ellipsis && strncmp(*text, ELLIPSIS, strlen(ELLIPSIS)) == 0) {
            has_ellipsis = true;
            *text = skip_whitespace(*text + strlen(ELLIPSIS));
            const int remaining = count_remaining_axes(*text);
            axis = SEC_MAX(axis, slice->rank - remaining);
        } else if (axis < slice->rank) {
            SEC_TRY(parse_axis(text, axis, shape[axis], &slice->axis[axis]));
            axis++;
        } else {
            return SEC_FAIL("the tensor has only %d %s", slice->rank, slice->rank == 1 ? "axis" : "axes");
        }

        const bool has_comma = take_character(text, ',');
        if (!has_comma && !ends_slice(**text)) return SEC_FAIL("expected ',' at '%s'", *text);
        *text = skip_whitespace(*text);
    }
    return 0;
}

static int parse_with_brackets(sec_slice *slice, const char *text, const int64_t *shape) {
    text = skip_whitespace(text);
    const bool is_opened = take_character(&text, '[');
    SEC_TRY(parse_axes(slice, &text, shape));

    const bool is_closed = take_character(&text, ']');
    if (is_opened != is_closed || *skip_whitespace(text) != '\0') return SEC_FAIL("its brackets do not match");
    return 0;
}

int sec_slice_parse(sec_slice *slice, const char *text, const int64_t *shape, int rank) {
    *slice = (sec_slice){.rank = rank, .count = 1};
    for (int axis = 0; axis < rank; axis++) slice->axis[axis] = (sec_slice_axis){.step = 1, .count = shape[axis]};

    if (parse_with_brackets(slice, text, shape) != 0) return SEC_FAIL("bad slice %s: %s", text, sec_message());

    for (int axis = 0; axis < rank; axis++) slice->count *= slice->axis[axis].count;
    return 0;
}

/* Consecutive elements of a slice, which lie along one axis of the tensor. */
typedef struct {
    sec_box box; /* spans them and the elements between them */
    int64_t count;
    int64_t step;
} slice_run;

/* Returns the axis along which the slice's rows run: the last that takes several elements. */
static int row_axis(const sec_slice *slice) {
    int axis = slice->rank - 1;
    while (axis > 0 && slice->axis[axis].count == 1) axis--;
    return axis;
}

/* Returns the longest run of at most `wanted` elements that starts at a row-major position in the slice. */
static slice_run run_at(const sec_slice *slice, int64_t position, int64_t wanted) {
    slice_run run = {.box = {.count = 1}, .count = 1, .step = 1};
    if (slice->rank == 0) return run;

    int64_t index[SEC_MAX_FILE_RANK] = {0}; /* of the first element, in the slice */
    for (int axis = slice->rank - 1; axis >= 0; axis--) {
        const sec_slice_axis *selected = &slice->axis[axis];
        index[axis] = position % selected->count;
        position /= selected->count;
        run.box.start[axis] = selected->start + index[axis] * selected->step;
        run.box.size[axis] = 1;
    }

    const int axis = row_axis(slice);
    run.step = slice->axis[axis].step;
    const int64_t left_in_row = slice->axis[axis].count - index[axis];
    const int64_t most_in_span = SEC_MAX(1, MAX_SPAN / llabs(run.step));
    run.count = SEC_MIN(wanted, SEC_MIN(left_in_row, most_in_span));

    run.box.count = (run.count - 1) * llabs(run.step) + 1;
    run.box.size[axis] = run.box.count;
    if (run.step < 0) run.box.start[axis] -= run.box.count - 1;
    return run;
}

int sec_slice_read(const sec_slice *slice, sec_cursor *cursor, int64_t position, int64_t *count, sec_pool *pool,
                   void **values) {
    const slice_run run = run_at(slice, position, *count);
    const size_t size = sec_element_size(cursor->entry);
    char *spanned = sec_pool_alloc(pool, run.box.count, size);
    char *selected = sec_pool_alloc(pool, run.count, size);
    *count = run.count;
    *values = selected;
    if (!spanned || !selected) return SEC_FAILED;

    if (cursor->entry->dtype)
        SEC_TRY(sec_cursor_read(cursor, &run.box, spanned));
    else
        SEC_TRY(sec_cursor_read_texts(cursor, &run.box, pool, (const char **)spanned));

    const int64_t first = run.step < 0 ? run.box.count - 1 : 0;
    for (int64_t i = 0; i < run.count; i++) memcpy(selected + i * size, spanned + (first + i * run.step) * size, size);
    return 0;
}
