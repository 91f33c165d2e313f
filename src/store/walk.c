#include "store/walk.h"

#include "core/text.h"
#include "core/threads.h"

#include <stdatomic.h>

enum { LEAST_TILES_OF_STRETCH = 2 };

typedef struct {
    int status;
    int failed_side;
    char message[SEC_MESSAGE_SIZE];
} stretch_outcome;

typedef struct {
    sec_tile_walk *walk;
    int sides;
    sec_cursor cursor[2];
    sec_tiles tiles; /* before the first */
    int64_t tile_count;

    int stretches;
    int threads;
    void *elements[SEC_MOST_STRETCHES][2]; /* by thread and side */
    stretch_outcome outcome[SEC_MOST_STRETCHES];
    atomic_int_fast64_t elements_read;
} walker;

static int read_tile(walker *job, int thread, const sec_box *box, sec_pool *text_pool, int *failed_side) {
    for (int side = 0; side < job->sides; side++) {
        sec_cursor *cursor = &job->cursor[side];
        void *elements = job->elements[thread][side];
        *failed_side = side;
        SEC_TRY(cursor->entry->dtype ? sec_cursor_read(cursor, box, elements)
                                     : sec_cursor_read_texts(cursor, box, text_pool, elements));
    }
    return 0;
}

/* Thread 0 is the caller's. */
static void note_progress(walker *job, int thread, int64_t elements) {
    const int64_t of_tensor = atomic_fetch_add(&job->elements_read, elements) + elements;
    const sec_file *file = job->walk->file[0];
    if (thread == 0 && file->options.on_progress)
        file->options.on_progress(file->path, (file->elements_read + (double)of_tensor) / file->elements);
}

static int walk_stretch(walker *job, int thread, int stretch) {
    const sec_tile_walk *walk = job->walk;
    void *context = (char *)walk->contexts + (size_t)stretch * walk->context_size;
    const int64_t first = job->tile_count / job->stretches * stretch;
    const int64_t end = stretch + 1 == job->stretches ? job->tile_count : first + job->tile_count / job->stretches;

    sec_tiles tiles = job->tiles;
    sec_tiles_skip(&tiles, first);
    bool goes_on = true;
    for (int64_t k = first; k < end && goes_on && sec_tiles_next(&tiles); k++) {
        sec_pool text_pool = {0};
        const int status = read_tile(job, thread, &tiles.box, &text_pool, &job->outcome[stretch].failed_side);
        if (!status) goes_on = walk->visit(context, &tiles, job->elements[thread][0], job->elements[thread][1]);
        sec_pool_free(&text_pool);

        SEC_TRY(status);
        note_progress(job, thread, tiles.box.count);
    }
    return 0;
}

static void walk_on_thread(void *context, int thread) {
    walker *job = context;
    for (int stretch = thread; stretch < job->stretches; stretch += job->threads) {
        stretch_outcome *outcome = &job->outcome[stretch];
        outcome->status = walk_stretch(job, thread, stretch);
        if (outcome->status) SEC_PRINT(outcome->message, "%s", sec_message());
    }
}

static void plan_stretches(walker *job) {
    const sec_cursor *last = &job->cursor[job->sides - 1];
    job->tiles = sec_tiles_of(&job->cursor[0], last);
    job->tile_count = sec_tiles_count(&job->tiles);
    if (job->cursor[0].entry->is_unwritten && last->entry->is_unwritten) job->tile_count = SEC_MIN(job->tile_count, 1);

    const bool may_share = job->walk->context_size > 0 && job->cursor[0].is_concurrent && last->is_concurrent;
    job->stretches = may_share ? SEC_MOST_STRETCHES : 1;
    while (job->stretches > 1 && job->tile_count / job->stretches < LEAST_TILES_OF_STRETCH) job->stretches /= 2;
    job->threads = job->stretches > 1 ? SEC_MIN(job->stretches, sec_count_cores()) : 1;
}

static int allocate_tiles(walker *job, sec_pool *pool) {
    for (int thread = 0; thread < job->threads; thread++) {
        job->elements[thread][1] = NULL;
        for (int side = 0; side < job->sides; side++) {
            const int64_t bytes = job->tiles.capacity * (int64_t)sec_element_size(job->cursor[side].entry);
            job->elements[thread][side] = sec_pool_alloc_aligned(pool, bytes);
            if (!job->elements[thread][side]) return SEC_FAILED;
        }
    }
    return 0;
}

static int open_and_walk(walker *job, sec_pool *pool) {
    sec_tile_walk *walk = job->walk;
    for (int side = 0; side < job->sides; side++) {
        walk->failed_side = side;
        SEC_TRY(sec_cursor_open(&job->cursor[side], walk->file[side], walk->entry[side]));
    }

    plan_stretches(job);
    SEC_TRY(allocate_tiles(job, pool));
    sec_run_in_parallel(job->threads, walk_on_thread, job);
    walk->file[0]->elements_read += (double)job->elements_read;

    for (int stretch = 0; stretch < job->stretches; stretch++) {
        const stretch_outcome *outcome = &job->outcome[stretch];
        walk->failed_side = outcome->failed_side;
        if (outcome->status) return SEC_STATUS(outcome->status, "%s", outcome->message);
    }
    return 0;
}

int sec_walk_tiles(sec_tile_walk *walk) {
    walker job = {.walk = walk, .sides = walk->file[1] ? 2 : 1};
    sec_pool pool = {0};
    const int status = open_and_walk(&job, &pool);

    sec_cursor_close(&job.cursor[0]);
    sec_cursor_close(&job.cursor[1]);
    sec_pool_free(&pool);
    return status;
}
