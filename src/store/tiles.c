#include "store/tiles.h"

/* In elements: a box that stays in cache, and the largest that chunks may ask for. Elements that become text go by
 * bytes. */
enum { USUAL = 1 << 16, MOST = 1 << 22, TEXT_BYTES = 1 << 18 };

static int64_t volume(const sec_tiles *tiles) {
    int64_t count = 1;
    for (int axis = 0; axis < tiles->rank; axis++) count *= tiles->tile[axis];
    return count;
}

static int axis_at(const sec_tiles *tiles, int step) { return tiles->column_major ? step : tiles->rank - 1 - step; }

sec_tiles sec_tiles_of(const sec_cursor *cursor, const sec_cursor *other) {
    const sec_entry *entry = cursor->entry;
    const int64_t most = entry->dtype ? MOST : SEC_MAX(1, TEXT_BYTES / SEC_MAX(entry->item, 64));
    if (!other) other = cursor;
    sec_tiles tiles = {
        .rank = entry->rank, .shape = entry->shape, .column_major = entry->column_major && other->entry->column_major};
    if (!entry->count) return tiles;
    for (int axis = 0; axis < tiles.rank; axis++)
        tiles.tile[axis] = SEC_MIN(SEC_MAX(cursor->grain[axis], other->grain[axis]), entry->shape[axis]);
    while (volume(&tiles) > most) {
        int longest = 0;
        for (int axis = 0; axis < tiles.rank; axis++) longest = tiles.tile[axis] > tiles.tile[longest] ? axis : longest;
        tiles.tile[longest] = (tiles.tile[longest] + 1) / 2;
    }
    for (int step = 0; step < tiles.rank; step++) {
        const int axis = axis_at(&tiles, step);
        const int64_t room = SEC_MAX(1, SEC_MIN(most, USUAL) / volume(&tiles));
        tiles.tile[axis] = SEC_MIN(tiles.tile[axis] * room, entry->shape[axis]);
        if (tiles.tile[axis] < entry->shape[axis]) break;
    }
    tiles.capacity = volume(&tiles);
    return tiles;
}

bool sec_tiles_next(sec_tiles *tiles) {
    sec_box *box = &tiles->box;
    bool moved = !tiles->started && tiles->capacity;
    for (int step = 0; !moved && tiles->capacity && step < tiles->rank; step++) {
        const int axis = axis_at(tiles, step);
        box->start[axis] += tiles->tile[axis];
        moved = box->start[axis] < tiles->shape[axis];
        if (!moved) box->start[axis] = 0;
    }
    tiles->started = true;
    box->count = 1;
    for (int axis = 0; axis < tiles->rank; axis++)
        box->count *= box->size[axis] = SEC_MIN(tiles->tile[axis], tiles->shape[axis] - box->start[axis]);
    return moved;
}

int64_t sec_tiles_position(const sec_tiles *tiles, int64_t i) {
    int64_t position = 0, stride = 1;
    for (int axis = tiles->rank - 1; axis >= 0; i /= tiles->box.size[axis], stride *= tiles->shape[axis], axis--)
        position += (tiles->box.start[axis] + i % tiles->box.size[axis]) * stride;
    return position;
}
