#include "emu/isa/async_copy.h"

#include "emu/isa/atomic.h"
#include "emu/isa/move.h"
#include "emu/machine/fault.h"
#include "emu/machine/rows.h"

enum { DESTINATION, SOURCE, COPY_BYTES, SOURCE_BYTES };

/* A fourth operand is the number of bytes to read, a predicate that says to read none, or a cache policy. */
static int bytes_to_read(emu_warp *warp, const emu_instruction *instruction, unsigned lane, int copy_bytes) {
    const int policies = strstr(instruction->mnemonic, "cache_hint") ? 1 : 0;
    if (instruction->operands - policies <= SOURCE_BYTES) return copy_bytes;

    const emu_value *operand = &instruction->value[SOURCE_BYTES];
    const uint32_t value = (uint32_t)emu_read(warp, operand)[lane];
    if (operand->bytes == 1) return (value & 1) != operand->is_negated ? 0 : copy_bytes;
    if (value <= (uint32_t)copy_bytes) return (int)value;

    emu_describe_fault(warp->launch->report, warp, lane, "overrun", "asks cp.async for %u bytes", value);
    emu_raise_because(warp->launch, "the size of its source may be at most that of the copy, which is %d", copy_bytes);
}

/* What is not read is filled with zeros. */
static void read_source(emu_warp *warp, const emu_instruction *instruction, emu_access *access) {
    const emu_lanes lanes = access->lanes;
    EMU_EACH_LANE (lane, lanes) {
        const int bytes = bytes_to_read(warp, instruction, lane, access->bytes);
        if (bytes == access->bytes) continue;

        access->lanes &= ~emu_only_lane(lane);
        for (int byte = 0; byte < bytes; byte++)
            access->data[byte / 8][lane] |= emu_load_one(warp, lane, access->address[lane] + byte, 1) << 8 * (byte % 8);
    }

    emu_load(warp, access);
    access->lanes = lanes;
}

static void add_pending_copy(emu_warp *warp, emu_pending_copy copy) {
    if (warp->copies == warp->copy_capacity) {
        warp->copy_capacity = 2 * warp->copy_capacity + EMU_LANES;
        emu_pending_copy *larger = EMU_NEW(warp->launch, emu_pending_copy, warp->copy_capacity);
        for (int64_t k = 0; k < warp->copies; k++) larger[k] = warp->copy[k];
        warp->copy = larger;
    }

    warp->copy[warp->copies] = copy;
    warp->copies++;
}

static void note_pending_copies(emu_warp *warp, const emu_access *access) {
    emu_span span = {.bytes = access->bytes};
    for (emu_lanes rest = access->lanes; rest; rest &= ~span.lanes) {
        emu_locate(warp, access->address, rest, "writes", &span);
        EMU_EACH_LANE (lane, span.lanes)
            add_pending_copy(warp, (emu_pending_copy){
                                       .region = span.region,
                                       .offset = (int32_t)span.offset[lane],
                                       .site = warp->instruction->site,
                                       .group = warp->commits[lane],
                                       .lane = (uint8_t)lane,
                                       .bytes = (uint8_t)access->bytes,
                                   });
    }
}

static void start_copy(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    const uint64_t bytes = emu_read(warp, &instruction->value[COPY_BYTES])[emu_first_lane(lanes)];
    if (bytes != 4 && bytes != 8 && bytes != EMU_WIDEST_ACCESS) emu_lack(warp, "a cp.async of that size");

    emu_access access = {.lanes = lanes, .bytes = (int)bytes};
    emu_generic_addresses(warp, &instruction->value[SOURCE], EMU_GLOBAL_SPACE, lanes, access.address);
    read_source(warp, instruction, &access);

    access.strength = EMU_IN_FLIGHT;
    emu_generic_addresses(warp, &instruction->value[DESTINATION], EMU_SHARED_SPACE, lanes, access.address);
    emu_store(warp, &access);
    note_pending_copies(warp, &access);
}

static void commit(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    (void)instruction;
    EMU_EACH_LANE (lane, lanes) warp->commits[lane]++;
}

/* Lets the copies of some lanes arrive that have had at least so many commits after them. */
static void finish_older_copies(emu_warp *warp, emu_lanes lanes, uint64_t least_commits) {
    int64_t kept = 0;
    for (int64_t k = 0; k < warp->copies; k++) {
        const emu_pending_copy *copy = &warp->copy[k];
        const bool is_due =
            (lanes & emu_only_lane(copy->lane)) && warp->commits[copy->lane] - copy->group >= least_commits;
        if (is_due) {
            emu_record_arrival(warp, copy);
            continue;
        }

        warp->copy[kept] = *copy;
        kept++;
    }
    warp->copies = kept;
}

void emu_finish_copies(emu_warp *warp, emu_lanes lanes) {
    finish_older_copies(warp, lanes, 0);
}

static void wait_for_groups(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    const uint32_t may_be_pending = (uint32_t)emu_read(warp, &instruction->value[0])[emu_first_lane(lanes)];
    finish_older_copies(warp, lanes, (uint64_t)may_be_pending + 1);
}

static void wait_for_all(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    commit(warp, instruction, lanes);
    emu_finish_copies(warp, lanes);
}

/* Without .noinc, the arrival is counted first, so that the two cancel. */
static void arrive_after_copies(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    emu_finish_copies(warp, lanes);
    emu_arrive_at_mbarrier(warp, instruction, lanes, instruction->form->flags & EMU_NO_INCREMENT ? 1 : 0);
}

const emu_opcode emu_async_copy_opcodes[] = {
    {"cp async shared global", "aas?ss", 0, "ca cg L2 ", .run = start_copy},
    {"cp async commit_group", "", 0, "", .run = commit},
    {"cp async wait_group", "s", 0, "", .run = wait_for_groups},
    {"cp async wait_all", "", 0, "", .run = wait_for_all},
    {"cp async mbarrier arrive b64", "a", 1, "noinc shared ", .run = arrive_after_copies},
    {0},
};
