/* Reads the two tensors of a pair side by side, in bounded memory. */
#include "run/diff/pair.h"

int sec_pair_for_each_tile(const sec_diff_pair *pair, sec_tile_visitor visit, void *contexts, size_t context_size) {
    sec_tile_walk walk = {
        .file = {pair->a.file, pair->b.file},
        .entry = {pair->a.entry, pair->b.entry},
        .visit = visit,
        .contexts = contexts,
        .context_size = context_size,
    };

    const int status = sec_walk_tiles(&walk);
    if (status == SEC_UNSUPPORTED) return SEC_STATUS(status, "cannot be compared: %s", sec_message());
    return status ? SEC_FAIL("cannot be read in %s: %s", walk.file[walk.failed_side]->path, sec_message()) : 0;
}
