/* Chooses the size of a tile, and steps from box to box. */
#include "store/tiles.h"

enum {
    PREFERRED_ELEMENTS = 1 << 16, /* a tile of this many stays in cache */
    MAX_ELEMENTS = 1 << 22,       /* the largest tile that chunks may ask for */
    MAX_TEXT_BYTES = 1 << 18,     /* the limit for elements that are read as text, which may be of any size */
    MIN_TEXT_SIZE = 64            /* the bytes that such an element is taken to need at least */
};

static int64_t tile_elements(const sec_tiles *tiles) {
    int64_t count = 1;
    for (int axis = 0; axis < tiles->rank; axis++) count *= tiles->tile[axis];
    return count;
}

static int64_t max_tile_elements(const sec_entry *entry) {
    if (entry->dtype) return MAX_ELEMENTS;

    const int64_t text_size = SEC_MAX(entry->stored_size, MIN_TEXT_SIZE);
    return SEC_MAX(1, MAX_TEXT_BYTES / text_size);
}

/* Halves the tile's longest axis until it has at most `limit` elements. */
static void shrink_tile(sec_tiles *tiles, int64_t limit) {
    while (tile_elements(tiles) > limit) {
        int longest = 0;
        for (int axis = 1; axis < tiles->rank; axis++)
            if (tiles->tile[axis] > tiles->tile[longest]) longest = axis;

        tiles->tile[longest] = (tiles->tile[longest] + 1) / 2;
    }
}

/* Grows the tile towards `limit` elements by whole multiples, so that it stays aligned with the chunks. An axis grows
 * only once those that vary faster are whole. */
static void grow_tile(sec_tiles *tiles, int64_t limit) {
    for (int place = 0; place < tiles->rank; place++) {
        const int axis = sec_axis_in_storage_order(tiles->rank, tiles->is_column_major, place);
        const int64_t elements = tile_elements(tiles);
        const int64_t factor = SEC_MAX(1, limit / elements);

        tiles->tile[axis] = SEC_MIN(tiles->tile[axis] * factor, tiles->shape[axis]);
        if (tiles->tile[axis] < tiles->shape[axis]) break;
    }
}

sec_tiles sec_tiles_of(const sec_cursor *cursor, const sec_cursor *other) {
    if (!other) other = cursor;
    const sec_entry *entry = cursor->entry;
    sec_tiles tiles = {
        .rank = entry->rank,
        .shape = entry->shape,
        .is_column_major = entry->is_column_major && other->entry->is_column_major,
    };
    if (entry->count == 0) return tiles;

    for (int axis = 0; axis < tiles.rank; axis++) {
        const int64_t grain = SEC_MAX(cursor->grain[axis], other->grain[axis]);
        tiles.tile[axis] = SEC_MIN(grain, entry->shape[axis]);
    }

    const int64_t limit = max_tile_elements(entry);
    shrink_tile(&tiles, limit);
    grow_tile(&tiles, SEC_MIN(limit, PREFERRED_ELEMENTS));
    tiles.capacity = tile_elements(&tiles);
    return tiles;
}

static int64_t tiles_along(const sec_tiles *tiles, int axis) {
    return (tiles->shape[axis] - 1) / tiles->tile[axis] + 1;
}

int64_t sec_tiles_count(const sec_tiles *tiles) {
    int64_t count = tiles->capacity > 0;
    for (int axis = 0; axis < tiles->rank && count > 0; axis++) count *= tiles_along(tiles, axis);
    return count;
}

void sec_tiles_skip(sec_tiles *tiles, int64_t position) {
    for (int place = 0; place < tiles->rank && position > 0; place++) {
        const int axis = sec_axis_in_storage_order(tiles->rank, tiles->is_column_major, place);
        tiles->box.start[axis] = position % tiles_along(tiles, axis) * tiles->tile[axis];
        position /= tiles_along(tiles, axis);
    }
}

/* Moves the start of the box on by one tile. Returns false if the box was the last. */
static bool advance_box(sec_tiles *tiles) {
    for (int place = 0; place < tiles->rank; place++) {
        const int axis = sec_axis_in_storage_order(tiles->rank, tiles->is_column_major, place);
        tiles->box.start[axis] += tiles->tile[axis];
        if (tiles->box.start[axis] < tiles->shape[axis]) return true;

        tiles->box.start[axis] = 0;
    }
    return false;
}

bool sec_tiles_next(sec_tiles *tiles) {
    if (tiles->capacity == 0) return false;

    const bool has_box = tiles->has_started ? advance_box(tiles) : true;
    tiles->has_started = true;

    sec_box *box = &tiles->box;
    box->count = 1;
    for (int axis = 0; axis < tiles->rank; axis++) {
        box->size[axis] = SEC_MIN(tiles->tile[axis], tiles->shape[axis] - box->start[axis]);
        box->count *= box->size[axis];
    }
    return has_box;
}

int64_t sec_tiles_position(const sec_tiles *tiles, int64_t position_in_box) {
    const sec_box *box = &tiles->box;
    int64_t position = 0;
    int64_t stride = 1;

    for (int axis = tiles->rank - 1; axis >= 0; axis--) {
        position += (box->start[axis] + position_in_box % box->size[axis]) * stride;
        position_in_box /= box->size[axis];
        stride *= tiles->shape[axis];
    }
    return position;
}
