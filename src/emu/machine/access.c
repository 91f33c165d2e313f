#include "emu/machine/access.h"

#include "core/text.h"
#include "emu/machine/fault.h"
#include "emu/machine/order.h"
#include "emu/machine/rows.h"
#include "emu/machine/undefined.h"

static const char UNWRITTEN[] = "unwritten";

static const emu_row defined[2];

static bool is_shared(const emu_region *region) {
    return emu_window_of(region->base) == EMU_SHARED_WINDOW;
}

static bool is_local(const emu_region *region) {
    return emu_window_of(region->base) == EMU_LOCAL_WINDOW;
}

/* The compiler makes a loop of this for each size. */
static inline void gather_sized(uint64_t *to, const uint8_t *from, const emu_span *span, size_t bytes) {
    EMU_EACH_LANE (lane, span->lanes) {
        uint64_t value = 0;
        memcpy(&value, from + span->offset[lane], bytes);
        to[lane] = value;
    }
}

/* Copies each lane's bytes from a region's memory, or from its origins. */
static void gather(emu_row *to, const uint8_t *from, const emu_span *span) {
    switch (span->bytes) {
    case 1: gather_sized(to[0], from, span, 1); break;
    case 2: gather_sized(to[0], from, span, 2); break;
    case 4: gather_sized(to[0], from, span, 4); break;
    default: gather_sized(to[0], from, span, 8);
    }
    if (span->bytes == EMU_WIDEST_ACCESS) gather_sized(to[1], from + 8, span, 8);
}

static inline emu_lanes scatter_sized(uint8_t *to, const uint64_t *from, const emu_span *span, size_t bytes) {
    emu_lanes changed = 0;
    EMU_EACH_LANE (lane, span->lanes) {
        uint8_t *place = to + span->offset[lane];
        changed |= (emu_lanes)(memcmp(place, &from[lane], bytes) != 0) << lane;
        memcpy(place, &from[lane], bytes);
    }
    return changed;
}

/* Copies each lane's bytes to a region's memory, or to its origins. Returns the lanes that changed something. */
static emu_lanes scatter(uint8_t *to, const emu_row *from, const emu_span *span) {
    switch (span->bytes) {
    case 1: return scatter_sized(to, from[0], span, 1);
    case 2: return scatter_sized(to, from[0], span, 2);
    case 4: return scatter_sized(to, from[0], span, 4);
    case 8: return scatter_sized(to, from[0], span, 8);
    default: return scatter_sized(to, from[0], span, 8) | scatter_sized(to + 8, from[1], span, 8);
    }
}

static int rows_of(const emu_span *span) {
    return span->bytes == EMU_WIDEST_ACCESS ? 2 : 1;
}

static uint8_t origin_of_unwritten(emu_warp *warp, const emu_span *span, unsigned lane, int byte) {
    sec_emulator_report *report;
    const uint8_t origin = emu_origin_here(warp, UNWRITTEN, &report);
    if (!report) return origin;

    const emu_phrase place = emu_place_phrase(span->region, (int64_t)span->offset[lane] + byte);
    emu_describe_fault(report, warp, lane, UNWRITTEN, "reads %s, which has not been written,", place.text);
    SEC_PRINT(report->why, "shared memory starts out with whatever an earlier block left there, so a write or a "
                           "barrier is missing");
    return origin;
}

/* Gives the bytes that were never written an origin that names this read. */
static void blame_unwritten(emu_warp *warp, const emu_span *span, emu_row *origin) {
    for (int row = 0; row < rows_of(span); row++) {
        EMU_EACH_LANE (lane, span->lanes & emu_lanes_with_bits(origin[row], UINT64_MAX)) {
            uint8_t *of_byte = (uint8_t *)&origin[row][lane];
            for (int byte = 0; byte < 8; byte++)
                if (of_byte[byte] == EMU_NEVER_WRITTEN)
                    of_byte[byte] = origin_of_unwritten(warp, span, lane, 8 * row + byte);
        }
    }
}

static void load_origins(emu_warp *warp, const emu_span *span, emu_row *origin) {
    const bool may_be_undefined = is_shared(span->region) || (is_local(span->region) && emu_tracks_origins(warp));
    if (!may_be_undefined) return;

    gather(origin, span->region->origin, span);
    blame_unwritten(warp, span, origin);
}

static void note_access(emu_warp *warp, emu_lanes lanes) {
    if (lanes == EMU_ALL_LANES)
        for (int lane = 0; lane < EMU_LANES; lane++) warp->last_access[lane] = warp->instruction;
    else
        EMU_EACH_LANE (lane, lanes) warp->last_access[lane] = warp->instruction;
}

static uint64_t address_in(const emu_span *span, unsigned lane) {
    return span->region->base + span->offset[lane];
}

static void acquire(emu_warp *warp, const emu_span *span) {
    warp->polls++;
    warp->has_polled = true;
    if (!emu_order_has_fences(warp->launch)) return;
    EMU_EACH_LANE (lane, span->lanes) emu_order_acquire(warp, lane, address_in(span, lane));
}

static void publish(emu_warp *warp, const emu_span *span) {
    if (!emu_order_has_fences(warp->launch)) return;
    EMU_EACH_LANE (lane, span->lanes) emu_order_publish(warp, lane, address_in(span, lane));
}

static void record_read(emu_warp *warp, const emu_span *span, emu_row *origin) {
    if (emu_is_strong(span->strength)) acquire(warp, span);

    uint8_t racy_origin = EMU_DEFINED;
    const emu_lanes racy = emu_record_read(warp, span, &racy_origin);
    for (int row = 0; row < rows_of(span); row++)
        EMU_EACH_LANE (lane, racy) origin[row][lane] = emu_spread_origin(racy_origin, SEC_MIN(span->bytes, 8));
}

static void start_span(emu_span *span, const emu_access *access) {
    span->bytes = access->bytes;
    span->strength = access->strength;
}

void emu_load(emu_warp *warp, emu_access *access) {
    emu_span span;
    start_span(&span, access);
    for (int row = 0; row < rows_of(&span); row++) emu_broadcast(access->origin[row], EMU_DEFINED);

    for (emu_lanes rest = access->lanes; rest; rest &= ~span.lanes) {
        emu_locate(warp, access->address, rest, "reads", &span);
        gather(access->data, span.region->bytes, &span);
        load_origins(warp, &span, access->origin);
        if (is_local(span.region) || span.region->is_read_only) continue;

        record_read(warp, &span, access->origin);
        note_access(warp, span.lanes);
    }
}

static _Noreturn void raise_modified(emu_warp *warp, const emu_span *span, unsigned lane) {
    emu_launch *launch = warp->launch;
    const int64_t offset = (int64_t)span->offset[lane];
    emu_describe_fault(launch->report, warp, lane, "input-modified", "changes %s, which it may only read,",
                       emu_place_phrase(span->region, offset).text);
    emu_report_place(launch->report, span->region, offset);
    emu_raise_because(launch, "if that is by design, name it in mutates");
}

/* Returns the lanes that have changed whether their bytes are defined. */
static emu_lanes store_origins(emu_warp *warp, const emu_span *span, const emu_row *origin) {
    const bool is_tracked = emu_tracks_origins(warp);
    if (is_shared(span->region) || (is_local(span->region) && is_tracked))
        return scatter(span->region->origin, is_tracked ? origin : defined, span);

    /* Memory with no type may hold structs, whose padding is never written. */
    const bool holds_numbers = span->region->item_bytes > 0;
    for (int row = 0; is_tracked && holds_numbers && row < rows_of(span); row++)
        emu_require_defined(warp, origin[row], span->lanes, "is stored to global memory");
    return 0;
}

static void record_write(emu_warp *warp, const emu_span *span, emu_lanes changed) {
    if (span->region->is_read_only && changed) raise_modified(warp, span, emu_first_lane(changed));
    if (is_local(span->region) || span->region->is_read_only) return;

    emu_record_write(warp, span, span->lanes & ~changed);
    if (emu_is_strong(span->strength)) publish(warp, span);
    note_access(warp, span->lanes);
    if (!changed) return;

    warp->polls = 0;
    warp->launch->memory_changes++;
}

void emu_store(emu_warp *warp, const emu_access *access) {
    emu_span span;
    start_span(&span, access);

    for (emu_lanes rest = access->lanes; rest; rest &= ~span.lanes) {
        emu_locate(warp, access->address, rest, "writes", &span);
        const emu_lanes with_new_origins = store_origins(warp, &span, access->origin);
        const emu_lanes with_new_bytes = scatter(span.region->bytes, access->data, &span);
        record_write(warp, &span, with_new_origins | with_new_bytes);
    }
}

/* An atomic that changes nothing, such as a failed compare-and-swap, counts as a read. */
static void update_one_lane(emu_warp *warp, emu_access *access, const emu_span *span, uint64_t updated) {
    const unsigned lane = emu_first_lane(span->lanes);
    const uint64_t old = access->data[0][lane];
    const bool is_changed = ((old ^ updated) & emu_low_bits(8 * span->bytes)) != 0;
    if (!is_changed) {
        record_read(warp, span, access->origin);
        if (span->strength != EMU_COMPARE_AND_SWAP) publish(warp, span);
        return;
    }

    acquire(warp, span);
    memcpy(span->region->bytes + span->offset[lane], &updated, (size_t)span->bytes);
    record_write(warp, span, span->lanes);
}

void emu_update(emu_warp *warp, emu_access *access, emu_update_function update, const void *context) {
    emu_span span;
    start_span(&span, access);
    emu_broadcast(access->origin[0], EMU_DEFINED);

    for (emu_lanes rest = access->lanes; rest;) {
        emu_locate(warp, access->address, rest, "updates", &span);
        const emu_lanes in_region = span.lanes;
        rest &= ~in_region;

        EMU_EACH_LANE (lane, in_region) {
            span.lanes = emu_only_lane(lane);
            gather(access->data, span.region->bytes, &span);
            load_origins(warp, &span, access->origin);
            if (access->origin[0][lane])
                scatter(span.region->origin, access->replaces ? defined : (const emu_row *)access->origin, &span);
            update_one_lane(warp, access, &span, update(context, lane, access->data[0][lane], !is_shared(span.region)));
        }
    }
}

uint64_t emu_load_one(emu_warp *warp, unsigned lane, uint64_t address, int bytes) {
    emu_access access = {.lanes = emu_only_lane(lane), .bytes = bytes};
    access.address[lane] = address;
    emu_load(warp, &access);
    return access.data[0][lane];
}

void emu_load_string(emu_warp *warp, unsigned lane, uint64_t address, char *text, size_t size) {
    for (size_t k = 0; k < size; k++) {
        text[k] = k + 1 < size ? (char)emu_load_one(warp, lane, address + k, 1) : '\0';
        if (text[k] == '\0') return;
    }
}
