#include "store/slice.h"

#include "core/text.h"

#include <inttypes.h>
#include <stdlib.h>

static const char SPACE[] = " \t\r\n";

/* Whether a number stands next; one too large for any axis is cut down. */
static bool number(const char **text, int64_t *value) {
    char *end;
    const int64_t read = strtoll(*text, &end, 10);
    const bool is_there = end != *text;
    if (is_there) *value = SEC_MAX(SEC_MIN(read, INT64_MAX / 4), -INT64_MAX / 4);
    *text = end + strspn(end, SPACE);
    return is_there;
}

static int64_t clamped(int64_t index, int64_t size, int64_t step) {
    if (index < 0) index += size;
    return step > 0 ? SEC_MAX(0, SEC_MIN(index, size)) : SEC_MAX(-1, SEC_MIN(index, size - 1));
}

static int parse_axis(const char **text, int axis, int64_t size, struct sec_stretch *to) {
    int64_t start = 0, stop = 0, step = 1;
    const bool has_start = number(text, &start);
    if (**text != ':') {
        if (!has_start) return SEC_FAIL("expected a number, ':' or '...'");
        if (start < -size || start >= size)
            return SEC_FAIL("the index %" PRId64 " is outside axis %d, which has %" PRId64 " places", start, axis,
                            size);
        return *to = (struct sec_stretch){start < 0 ? start + size : start, 1, 1, true}, 0;
    }
    ++*text;
    const bool has_stop = number(text, &stop);
    if (**text == ':') ++*text, number(text, &step);
    if (!step) return SEC_FAIL("a step cannot be 0");
    start = has_start ? clamped(start, size, step) : step > 0 ? 0 : size - 1;
    stop = has_stop ? clamped(stop, size, step) : step > 0 ? size : -1;
    const int64_t span = step > 0 ? stop - start : start - stop;
    *to = (struct sec_stretch){start, step, span > 0 ? (span - 1) / llabs(step) + 1 : 0, false};
    return 0;
}

static int parse(sec_slice *slice, const char *text, const int64_t *shape) {
    bool has_dots = false;
    text += strspn(text, SPACE);
    const bool has_brackets = *text == '[';
    text += has_brackets;
    for (int axis = 0; *(text += strspn(text, SPACE)) && *text != ']'; text += *text == ',') {
        if (strncmp(text, "...", 3) == 0 && !has_dots) {
            int later = 0;
            has_dots = true;
            text += 3 + strspn(text + 3, SPACE);
            for (const char *c = text; (c = strchr(c, ',')); c++) later += !strchr("]", c[1 + strspn(c + 1, SPACE)]);
            axis = SEC_MAX(axis, slice->rank - later);
        } else if (axis == slice->rank) {
            return SEC_FAIL("the tensor has only %d ax%ss", slice->rank, slice->rank == 1 ? "i" : "e");
        } else {
            SEC_TRY(parse_axis(&text, axis, shape[axis], &slice->axis[axis]));
            axis++;
        }
        if (!strchr(",]", *text)) return SEC_FAIL("expected ',' at '%s'", text);
    }
    return has_brackets != (*text == ']') || (*text && text[1 + strspn(text + 1, SPACE)])
               ? SEC_FAIL("its brackets do not match")
               : 0;
}

int sec_slice_parse(sec_slice *slice, const char *text, const int64_t *shape, int rank) {
    *slice = (sec_slice){.rank = rank, .count = 1};
    for (int axis = 0; axis < rank; axis++) slice->axis[axis] = (struct sec_stretch){0, 1, shape[axis], false};
    if (parse(slice, text, shape)) return SEC_FAIL("bad slice %s: %s", text, sec_message());
    for (int axis = 0; axis < rank; axis++) slice->count *= slice->axis[axis].count;
    return 0;
}

int sec_slice_read(const sec_slice *slice, sec_cursor *cursor, int64_t position, int64_t *count, sec_pool *pool,
                   void **values) {
    const size_t item = sec_element_size(cursor->entry);
    int64_t step = 1;
    sec_box box = {.count = 1};
    int along = slice->rank - 1;
    while (along > 0 && slice->axis[along].count == 1) along--;
    if (along < 0) *count = 1;
    for (int axis = slice->rank - 1; axis >= 0; position /= slice->axis[axis--].count) {
        const struct sec_stretch *s = &slice->axis[axis];
        box.start[axis] = s->start + position % s->count * s->step;
        box.size[axis] = 1;
        if (axis != along) continue;
        step = s->step;
        *count = SEC_MIN(SEC_MIN(*count, s->count - position % s->count), SEC_MAX(1, SEC_SLICE_RUN / llabs(step)));
        box.count = box.size[axis] = (*count - 1) * llabs(step) + 1;
        if (step < 0) box.start[axis] -= box.count - 1;
    }
    char *run = sec_pool_alloc(pool, box.count + *count, item), *taken = *values = run ? run + box.count * item : NULL;
    if (!run) return SEC_FAILED;
    SEC_TRY(cursor->entry->dtype ? sec_cursor_read(cursor, &box, run)
                                 : sec_cursor_texts(cursor, &box, pool, (void *)run));
    for (int64_t i = 0; i < *count; i++)
        memcpy(taken + i * item, run + (step < 0 ? box.count - 1 + i * step : i * step) * item, item);
    return 0;
}
