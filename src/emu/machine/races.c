#include "emu/machine/races.h"

#include "core/text.h"
#include "emu/machine/fault.h"
#include "emu/machine/order.h"
#include "emu/machine/undefined.h"

/* An access in 64 bits, from the top: its time, its site, its thread, its company and its strength. 0 is none. */
typedef uint64_t stamp;

enum { TIME_SHIFT = 32, SITE_SHIFT = 15, THREAD_SHIFT = 5, COMPANY_SHIFT = 3, PAGE_SHIFT = 10 };

_Static_assert(EMU_MOST_SOURCE_LINES == 1 << (TIME_SHIFT - SITE_SHIFT), "a stamp holds any site");

/* Who else may have written the same value. Such a thread may read it back. */
typedef enum { ALONE, WITH_ITS_WARP, WITH_ANYONE } company;

/* A write in flight is later than any barrier. */
static const emu_time NOT_YET = UINT32_MAX;

static const char RACE[] = "race";

typedef struct {
    stamp write;     /* the latest */
    stamp far_write; /* of the atomics that the latest does not follow, one from the most distant thread */
    stamp read;      /* the latest */
    stamp far_read;  /* of those that the latest does not follow, one from the most distant thread */
} cell;

/* A page's cells are as wide as the narrowest access to it so far. */
typedef struct emu_shadow_page {
    int cell_shift;
    cell cell[];
} page;

/* What is the same for all the lanes of a span. */
typedef struct {
    emu_warp *warp;
    emu_region *region;
    bool is_shared;
    int width_shift;
    stamp of_lane_0;
    emu_time own_since;    /* accesses from this time on are this block's */
    emu_time barrier_time; /* and are in order up to this time */
} recorder;

static emu_time time_of(stamp access) {
    return (emu_time)(access >> TIME_SHIFT);
}

static int thread_of(stamp access) {
    return (int)((access >> THREAD_SHIFT) % EMU_MOST_BLOCK_THREADS);
}

static unsigned lane_of(stamp access) {
    return (unsigned)thread_of(access) % EMU_LANES;
}

static company company_of(stamp access) {
    return (company)(access % (1 << THREAD_SHIFT) >> COMPANY_SHIFT);
}

static emu_strength strength_of(stamp access) {
    return (emu_strength)(access % (1 << COMPANY_SHIFT));
}

static bool are_of_one_warp(stamp a, stamp b) {
    return thread_of(a) / EMU_LANES == thread_of(b) / EMU_LANES;
}

static stamp make_stamp(emu_time time, int32_t site, int thread, emu_strength strength) {
    return (stamp)time << TIME_SHIFT | (stamp)site << SITE_SHIFT | (stamp)thread << THREAD_SHIFT | strength;
}

static recorder start_recording(emu_warp *warp, emu_region *region, int bytes, emu_strength strength) {
    emu_launch *launch = warp->launch;
    if (region->shadow_launch != launch->serial) {
        region->shadow = EMU_NEW(launch, page *, (region->end >> PAGE_SHIFT) + 1);
        region->shadow_launch = launch->serial;
    }

    const bool is_shared = emu_window_of(region->base) == EMU_SHARED_WINDOW;
    const emu_time time = strength == EMU_IN_FLIGHT ? NOT_YET : launch->now;
    return (recorder){
        .warp = warp,
        .region = region,
        .is_shared = is_shared,
        .width_shift = __builtin_ctz((unsigned)bytes),
        .of_lane_0 = make_stamp(time, warp->instruction->site, emu_thread_of(warp, 0), strength),
        .own_since = is_shared ? 0 : warp->block->resume_time,
        .barrier_time = warp->block->barrier_time,
    };
}

static page *narrowed_page(emu_launch *launch, const page *wider, int cell_shift) {
    const int cells = 1 << (PAGE_SHIFT - cell_shift);
    page *narrow = emu_allocate(launch, 1, sizeof(page) + (size_t)cells * sizeof(cell));
    narrow->cell_shift = cell_shift;
    for (int c = 0; wider && c < cells; c++) narrow->cell[c] = wider->cell[c >> (wider->cell_shift - cell_shift)];
    return narrow;
}

/* Returns the first cell of an access, and gives their number. */
static inline cell *cells_at(const recorder *record, uint64_t offset, int *count) {
    page **place = &record->region->shadow[offset >> PAGE_SHIFT];
    if (!*place || (*place)->cell_shift > record->width_shift)
        *place = narrowed_page(record->warp->launch, *place, record->width_shift);

    *count = 1 << (record->width_shift - (*place)->cell_shift);
    return &(*place)->cell[(offset & ((1 << PAGE_SHIFT) - 1)) >> (*place)->cell_shift];
}

/* Returns whether an earlier access is plainly in order: there is none, it lies before this block's latest barrier, or
 * it is this thread's own. */
static inline bool is_settled(const recorder *record, stamp earlier, stamp now) {
    const emu_time time = time_of(earlier);
    if (time < record->own_since) return earlier == 0;
    return time < record->barrier_time || (thread_of(earlier) == thread_of(now) && time != NOT_YET);
}

static int64_t block_of(const recorder *record, stamp access) {
    if (time_of(access) >= record->own_since) return record->warp->block->index;
    return emu_block_at(record->warp->launch, time_of(access));
}

static bool is_ordered(const recorder *record, stamp earlier, stamp now) {
    if (time_of(earlier) == NOT_YET) return false;
    return emu_happens_before(block_of(record, earlier), thread_of(earlier), time_of(earlier), record->warp,
                              lane_of(now));
}

static bool is_of_this_block(const recorder *record, stamp access) {
    return block_of(record, access) == record->warp->block->index;
}

static bool do_strong_accesses_race(const recorder *record, stamp earlier, stamp now) {
    const emu_strength first = strength_of(earlier);
    const emu_strength second = strength_of(now);
    if (first == EMU_VOLATILE && second == EMU_VOLATILE) {
        const bool may_be_flag = !are_of_one_warp(earlier, now) && emu_order_has_fences(record->warp->launch);
        return record->is_shared && !may_be_flag;
    }
    return (first == EMU_ATOMIC_IN_BLOCK || second == EMU_ATOMIC_IN_BLOCK) && !is_of_this_block(record, earlier);
}

static bool is_race(const recorder *record, stamp earlier, stamp now) {
    const bool are_strong = emu_is_strong(strength_of(earlier)) && emu_is_strong(strength_of(now));
    if (are_strong && !do_strong_accesses_race(record, earlier, now)) return false;
    return !is_ordered(record, earlier, now);
}

static const char *remedy_for(const recorder *record, stamp earlier, stamp now) {
    if (record->warp->launch->request.has_redundant_threads)
        return "programs run in any order, and so do the elements of one; they need atomics, or places of their own";
    if (strength_of(earlier) == EMU_IN_FLIGHT) return "the thread that began the copy has not waited for it";
    if (strength_of(earlier) == EMU_ATOMIC_IN_BLOCK && !is_of_this_block(record, earlier))
        return "an atomic of a block's scope is not atomic for another block";
    if (!is_of_this_block(record, earlier))
        return "blocks run in any order; they need atomics, or a __threadfence() before the flag that they meet at";
    if (strength_of(earlier) == EMU_VOLATILE && !are_of_one_warp(earlier, now))
        return "volatile orders nothing; data needs a __syncthreads(), and a flag atomics or a __threadfence_block()";
    if (are_of_one_warp(earlier, now))
        return "no __syncwarp() or __syncthreads() stands between the two, and a warp need not run in lock step";
    return "no __syncthreads() stands between the two";
}

static void append_access(const recorder *record, stamp access, bool is_write, sec_emulator_report *report, int which) {
    const emu_launch *launch = record->warp->launch;
    const emu_site site = launch->request.module->site[(uint32_t)access >> SITE_SHIFT];
    const emu_phrase thread = emu_thread_phrase(launch, block_of(record, access), thread_of(access));

    const char *verb = is_write ? "writes it" : "reads it";
    if (strength_of(access) == EMU_IN_FLIGHT) verb = "starts to copy to it";
    SEC_APPEND(report->what, "%s %s at %s", thread.text, verb, emu_site_phrase(launch, site).text);
    emu_report_source(report, which, site);
}

/* The two accesses of a race. */
typedef struct {
    stamp earlier;
    bool is_earlier_a_write;
    stamp now;
    bool is_now_a_write;
    int64_t offset;
} conflict;

static void describe_race(const recorder *record, conflict race, sec_emulator_report *report) {
    emu_start_report(report, SEC_EMULATOR_FOUND, RACE);
    SEC_PRINT(report->what, "has a race on %s: ", emu_place_phrase(record->region, race.offset).text);
    append_access(record, race.earlier, race.is_earlier_a_write, report, 0);
    SEC_APPEND(report->what, ", and ");
    append_access(record, race.now, race.is_now_a_write, report, 1);

    SEC_PRINT(report->why, "%s", remedy_for(record, race.earlier, race.now));
    emu_report_place(report, record->region, race.offset);
}

static _Noreturn void raise_race(const recorder *record, conflict race) {
    describe_race(record, race, record->warp->launch->report);
    emu_raise(record->warp->launch);
}

static bool may_be_redundant(const recorder *record, stamp earlier) {
    return record->warp->launch->request.has_redundant_threads && is_of_this_block(record, earlier);
}

/* Returns the origin of the value if it is undefined. */
static uint8_t check_read(const recorder *record, stamp write, stamp read, int64_t offset) {
    const bool is_from_same_warp = are_of_one_warp(write, read) && is_of_this_block(record, write);
    if (company_of(write) == WITH_ANYONE || (company_of(write) == WITH_ITS_WARP && is_from_same_warp))
        return EMU_DEFINED;
    if (strength_of(write) == EMU_COMPARE_AND_SWAP || !is_race(record, write, read)) return EMU_DEFINED;

    const conflict race = {.earlier = write, .is_earlier_a_write = true, .now = read, .offset = offset};
    if (!may_be_redundant(record, write)) raise_race(record, race);

    sec_emulator_report *report;
    const uint8_t origin = emu_origin_here(record->warp, RACE, &report);
    if (report) describe_race(record, race, report);
    return origin;
}

typedef enum { SETTLED, SAME_WARP, SAME_BLOCK, OTHER_BLOCK } distance;

static inline distance distance_to(const recorder *record, stamp earlier, stamp now) {
    if (is_settled(record, earlier, now)) return SETTLED;
    if (time_of(earlier) < record->own_since) return OTHER_BLOCK;
    return are_of_one_warp(earlier, now) ? SAME_WARP : SAME_BLOCK;
}

/* Makes an access the latest of its kind. One that is in order with that and with the most distant is in order with
 * them all. */
static inline void keep_latest(const recorder *record, stamp *latest, stamp *far, stamp now) {
    const distance to_latest = distance_to(record, *latest, now);
    if (to_latest != SETTLED && to_latest >= distance_to(record, *far, now)) *far = *latest;
    *latest = now;
}

static inline uint8_t check_read_of_cell(const recorder *record, const cell *at, stamp read, int64_t offset) {
    if (!is_settled(record, at->far_write, read) && !emu_is_strong(strength_of(read)))
        check_read(record, at->far_write, read, offset);
    return is_settled(record, at->write, read) ? EMU_DEFINED : check_read(record, at->write, read, offset);
}

emu_lanes emu_record_read(emu_warp *warp, const emu_span *span, uint8_t *origin) {
    const recorder record = start_recording(warp, span->region, span->bytes, span->strength);
    emu_lanes undefined = 0;

    EMU_EACH_LANE (lane, span->lanes) {
        const stamp read = record.of_lane_0 + (lane << THREAD_SHIFT);
        int count;
        cell *first = cells_at(&record, span->offset[lane], &count);

        for (cell *at = first; at < first + count; at++) {
            const uint8_t found = check_read_of_cell(&record, at, read, (int64_t)span->offset[lane]);
            if (found) {
                *origin = found;
                undefined |= emu_only_lane(lane);
            }

            keep_latest(&record, &at->read, &at->far_read, read);
        }
    }
    return undefined;
}

/* This is for a load or an atomic. A plain store may still be on its way. */
static bool is_over_before_meeting(const recorder *record, stamp earlier, stamp write) {
    if (!are_of_one_warp(earlier, write) || !is_of_this_block(record, earlier)) return false;
    return emu_have_met_since(record->warp, lane_of(earlier), lane_of(write), time_of(earlier));
}

static void check_against_read(const recorder *record, stamp read, stamp write, int64_t offset) {
    if (strength_of(write) == EMU_COMPARE_AND_SWAP || may_be_redundant(record, read)) return;
    if (is_over_before_meeting(record, read, write) || !is_race(record, read, write)) return;
    raise_race(record, (conflict){.earlier = read, .now = write, .is_now_a_write = true, .offset = offset});
}

static void check_against_write(const recorder *record, stamp earlier, stamp write, int64_t offset) {
    /* Contraction into fma leaves the threads of a reduction with sums that differ by a rounding. Any of them will do.
     */
    if (record->is_shared && may_be_redundant(record, earlier)) return;
    if (strength_of(earlier) >= EMU_ATOMIC && is_over_before_meeting(record, earlier, write)) return;
    if (!is_race(record, earlier, write)) return;

    const conflict race = {
        .earlier = earlier, .is_earlier_a_write = true, .now = write, .is_now_a_write = true, .offset = offset};
    raise_race(record, race);
}

/* Returns what a cell is to keep of a write that changes nothing. */
static stamp unchanging_write(const recorder *record, stamp earlier, stamp write) {
    const bool is_this_blocks = earlier && time_of(earlier) >= record->own_since;
    const bool is_recent = is_this_blocks && time_of(earlier) >= record->barrier_time;
    if (is_recent && thread_of(earlier) == thread_of(write)) return earlier;

    const bool is_warps_value = is_recent && are_of_one_warp(earlier, write) && company_of(earlier) != WITH_ANYONE;
    return write | (stamp)(is_warps_value ? WITH_ITS_WARP : WITH_ANYONE) << COMPANY_SHIFT;
}

static inline void keep_write(const recorder *record, cell *at, stamp write) {
    if (emu_is_strong(strength_of(write)) && emu_is_strong(strength_of(at->write))) {
        keep_latest(record, &at->write, &at->far_write, write);
    } else {
        at->write = write;
        at->far_write = 0;
    }
}

void emu_record_write(emu_warp *warp, const emu_span *span, emu_lanes unchanging) {
    const recorder record = start_recording(warp, span->region, span->bytes, span->strength);

    EMU_EACH_LANE (lane, span->lanes) {
        const stamp write = record.of_lane_0 + (lane << THREAD_SHIFT);
        const int64_t offset = (int64_t)span->offset[lane];
        int count;
        cell *first = cells_at(&record, span->offset[lane], &count);

        for (cell *at = first; at < first + count; at++) {
            if (unchanging & emu_only_lane(lane)) {
                at->write = unchanging_write(&record, at->write, write);
                continue;
            }

            if (!is_settled(&record, at->write, write)) check_against_write(&record, at->write, write, offset);
            if (!is_settled(&record, at->read, write)) check_against_read(&record, at->read, write, offset);
            if (!is_settled(&record, at->far_read, write)) check_against_read(&record, at->far_read, write, offset);
            keep_write(&record, at, write);
        }
    }
}

void emu_record_arrival(emu_warp *warp, const emu_pending_copy *copy) {
    const recorder record = start_recording(warp, copy->region, copy->bytes, EMU_PLAIN);
    const stamp arrived = make_stamp(warp->launch->now, copy->site, emu_thread_of(warp, copy->lane), EMU_PLAIN);
    int count;
    cell *first = cells_at(&record, (uint64_t)copy->offset, &count);

    for (cell *at = first; at < first + count; at++)
        if (time_of(at->write) == NOT_YET) at->write = arrived | (stamp)company_of(at->write) << COMPANY_SHIFT;
}
