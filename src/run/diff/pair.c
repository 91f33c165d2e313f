/* Reads the two tensors of a pair side by side, in bounded memory. */
#include "run/diff/pair.h"

typedef struct {
    sec_cursor cursor;
    void *elements; /* of the current tile */
} side_reader;

/* Fails with the current message, and the name of the file before it. */
static int fail_to_read(const sec_file *file) {
    return SEC_FAIL("cannot be read in %s: %s", file->path, sec_message());
}

static int open_side(side_reader *reader, const sec_diff_side *side) {
    if (sec_cursor_open(&reader->cursor, side->file, side->entry)) return fail_to_read(side->file);
    return 0;
}

static int read_tile(side_reader *reader, const sec_box *box, sec_pool *text_pool) {
    sec_cursor *cursor = &reader->cursor;
    const int status = cursor->entry->dtype ? sec_cursor_read(cursor, box, reader->elements)
                                            : sec_cursor_read_texts(cursor, box, text_pool, reader->elements);
    if (status == SEC_UNSUPPORTED) return SEC_STATUS(status, "cannot be compared: %s", sec_message());
    return status ? fail_to_read(cursor->file) : 0;
}

static int visit_tiles(side_reader *a, side_reader *b, sec_pool *pool, sec_pair_visitor visit, void *context) {
    sec_tiles tiles = sec_tiles_of(&a->cursor, &b->cursor);
    a->elements = sec_pool_alloc(pool, tiles.capacity, sec_element_size(a->cursor.entry));
    b->elements = sec_pool_alloc(pool, tiles.capacity, sec_element_size(b->cursor.entry));
    if (pool->failed) return SEC_FAILED;

    const bool are_unwritten = a->cursor.entry->is_unwritten && b->cursor.entry->is_unwritten;
    while (sec_tiles_next(&tiles)) {
        sec_pool text_pool = {0};
        int status = read_tile(a, &tiles.box, &text_pool);
        if (!status) status = read_tile(b, &tiles.box, &text_pool);
        const bool goes_on = !status && visit(context, &tiles, a->elements, b->elements);
        sec_pool_free(&text_pool);

        if (!goes_on || are_unwritten) return status;
    }
    return 0;
}

int sec_pair_for_each_tile(const sec_diff_pair *pair, sec_pair_visitor visit, void *context) {
    side_reader a = {0};
    side_reader b = {0};
    sec_pool pool = {0};

    int status = open_side(&a, &pair->a);
    if (!status) status = open_side(&b, &pair->b);
    if (!status) status = visit_tiles(&a, &b, &pool, visit, context);

    sec_cursor_close(&a.cursor);
    sec_cursor_close(&b.cursor);
    sec_pool_free(&pool);
    return status;
}
