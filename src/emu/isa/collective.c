#include "emu/isa/collective.h"

#include "core/text.h"
#include "emu/isa/bypass.h"
#include "emu/isa/compute.h"
#include "emu/isa/integer.h"
#include "emu/machine/fault.h"
#include "emu/machine/groups.h"
#include "emu/machine/order.h"
#include "emu/machine/rows.h"
#include "emu/machine/undefined.h"

typedef enum {
    UP,
    DOWN,
    BUTTERFLY,
    BY_INDEX,
    ALL,
    ANY,
    UNIFORM,
    BALLOT,
    MATCH_ANY,
    MATCH_ALL,
    REDUCE,
    SYNCHRONISE
} collective_kind;

static const char MASK[] = "mask";

/* What the lanes of one collective have brought to it. */
typedef struct {
    emu_lanes members; /* that have not exited */
    emu_row value;
    emu_row origin;
} exchange;

/* A lane's result, the predicate that some instructions give with it, and its origin. */
typedef struct {
    emu_row value;
    emu_row predicate;
    emu_row origin;
} results;

static collective_kind kind_of(const emu_instruction *instruction) {
    return (collective_kind)instruction->form->opcode->variant;
}

/* Returns the lane from which a lane takes its value, or -1 for one beyond its part of the warp. */
static int source_lane(collective_kind kind, int lane, uint64_t b, uint64_t c) {
    const int distance = b % EMU_LANES;
    const int segment = (c >> 8) % EMU_LANES;
    const int first = lane & segment;
    const int bound = first | ((int)(c % EMU_LANES) & ~segment);
    if (kind == UP) return lane - distance >= bound ? lane - distance : -1;

    int source = first | (distance & ~segment);
    if (kind == DOWN) source = lane + distance;
    if (kind == BUTTERFLY) source = lane ^ distance;
    return source <= bound ? source : -1;
}

static uint8_t origin_of_absent_lane(emu_warp *warp, unsigned lane, int source) {
    sec_emulator_report *report;
    const uint8_t origin = emu_origin_here(warp, MASK, &report);
    if (!report) return origin;

    const char *cause = "is not in the mask";
    if (!(warp->live & emu_only_lane((unsigned)source)))
        cause = emu_exited_lanes(warp) & emu_only_lane((unsigned)source) ? "has exited" : "lies beyond the block";
    emu_describe_fault(report, warp, lane, MASK, "shuffles from lane %d, which %s,", source, cause);
    SEC_PRINT(report->why, "a lane that takes no part gives an undefined value");
    return origin;
}

static void shuffle(emu_warp *warp, emu_lanes lanes, const exchange *given, results *got) {
    const emu_instruction *instruction = warp->instruction;
    const emu_value *steering = emu_operand_values(instruction, 2);
    const uint64_t *b = emu_read(warp, &steering[0]);
    const uint64_t *c = emu_read(warp, &steering[1]);
    const collective_kind kind = kind_of(instruction);
    emu_require_defined_value(warp, &steering[0], lanes, "chooses a lane");
    emu_require_defined_value(warp, &steering[1], lanes, "chooses a lane");

    EMU_EACH_LANE (lane, lanes) {
        const int found = source_lane(kind, (int)lane, b[lane], c[lane]);
        const int source = found < 0 ? (int)lane : found;
        const bool is_there = given->members & emu_only_lane((unsigned)source);

        got->predicate[lane] = found >= 0;
        got->value[lane] = is_there ? given->value[source] : UINT64_MAX;
        got->origin[lane] =
            is_there ? given->origin[source] : emu_spread_origin(origin_of_absent_lane(warp, lane, source), 4);
    }
}

static emu_lanes lanes_with_value(const exchange *given, uint64_t value, emu_type type) {
    emu_lanes lanes = 0;
    EMU_EACH_LANE (lane, given->members)
        if (emu_extend(given->value[lane] ^ value, type) == 0) lanes |= emu_only_lane(lane);
    return lanes;
}

static uint64_t reduction_of(const emu_form *form, const exchange *given) {
    const unsigned first = emu_first_lane(given->members);
    uint64_t total = given->value[first];
    EMU_EACH_LANE (lane, given->members & ~emu_only_lane(first))
        total = emu_combine(form->operation, form->type[0], total, given->value[lane]);
    return total;
}

/* Returns the result that all the lanes get. */
static uint64_t common_result(const emu_instruction *instruction, const exchange *given) {
    const emu_lanes members = given->members;
    const emu_lanes votes = members & emu_lanes_with_bits(given->value, 1);
    const uint64_t first_value = given->value[emu_first_lane(members)];

    switch (kind_of(instruction)) {
    case ALL: return votes == members;
    case ANY: return votes != 0;
    case UNIFORM: return votes == 0 || votes == members;
    case BALLOT: return votes;
    case MATCH_ALL: return lanes_with_value(given, first_value, instruction->form->type[0]) == members ? members : 0;
    case REDUCE: return reduction_of(instruction->form, given);
    default: return 0;
    }
}

static void vote_or_reduce(const emu_instruction *instruction, emu_lanes lanes, const exchange *given, results *got) {
    const emu_lanes undefined = given->members & emu_lanes_with_bits(given->origin, UINT64_MAX);
    const uint8_t origin = undefined ? emu_any_origin(given->origin[emu_first_lane(undefined)]) : EMU_DEFINED;
    const uint64_t common = common_result(instruction, given);

    emu_broadcast(got->value, common);
    emu_broadcast(got->predicate, common != 0);
    emu_broadcast(got->origin, emu_spread_origin(origin, 4));
    if (kind_of(instruction) != MATCH_ANY) return;

    EMU_EACH_LANE (lane, lanes)
        got->value[lane] = lanes_with_value(given, given->value[lane], instruction->form->type[0]);
}

/* Adds what some lanes of the running group bring to the current instruction. */
static void bring(emu_warp *warp, emu_lanes lanes, exchange *given) {
    if (kind_of(warp->instruction) == SYNCHRONISE) return;

    const emu_value *source = emu_operand_values(warp->instruction, 1);
    emu_row value;
    emu_shift_and_add(value, emu_read(warp, source), 0, source->is_negated);
    emu_blend(given->value, value, lanes);
    emu_blend(given->origin, emu_read_origins(warp, source), lanes);
}

static void take_results(emu_warp *warp, emu_lanes lanes, const exchange *given) {
    const emu_instruction *instruction = warp->instruction;
    if (kind_of(instruction) == SYNCHRONISE) return;

    results got;
    const bool is_shuffle = kind_of(instruction) <= BY_INDEX;
    if (is_shuffle)
        shuffle(warp, lanes, given, &got);
    else
        vote_or_reduce(instruction, lanes, given, &got);

    emu_write_result(warp, &instruction->value[0], got.value, got.origin, lanes);
    if (instruction->operand[0].kind == EMU_PAIR)
        emu_write_result(warp, &instruction->value[1], got.predicate, NULL, lanes);
}

/* In a loop, a part of a warp may well be done before the rest. */
static void require_no_bypass(emu_warp *warp, emu_lanes mask) {
    emu_launch *launch = warp->launch;
    const emu_instruction *collective = warp->instruction;

    EMU_EACH_LANE (lane, mask & emu_exited_lanes(warp)) {
        const emu_instruction *access = warp->last_access[lane];
        if (!emu_can_reach(launch, collective, access) || emu_can_reach(launch, access, collective)) continue;

        emu_describe_fault(launch->report, warp, emu_first_lane(mask & warp->live), MASK,
                           "names lane %u, which goes round it, in the mask 0x%08x of %s", lane, mask,
                           collective->mnemonic);
        emu_raise_because(launch, "all the lanes in a mask must take part, but that one goes on to %s without doing so",
                          emu_site_phrase(warp->launch, emu_site_of(warp, access)).text);
    }
}

static emu_lanes lanes_with_mask(const emu_warp *warp, emu_lanes lanes, emu_lanes mask) {
    emu_lanes found = 0;
    for (unsigned lane = 0; lane < EMU_LANES; lane++) found |= (emu_lanes)(warp->members[lane] == mask) << lane;
    return found & lanes;
}

static void read_masks(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    const emu_value *operand = emu_operand_values(instruction, instruction->operands - 1);
    const uint64_t *mask = emu_read(warp, operand);
    emu_require_defined_value(warp, operand, lanes, "is a mask");

    EMU_EACH_LANE (lane, lanes) {
        warp->members[lane] = (emu_lanes)mask[lane];
        if (warp->members[lane] & emu_only_lane(lane)) continue;

        emu_describe_fault(warp->launch->report, warp, lane, MASK,
                           "runs %s in lane %u, which the mask 0x%08x leaves out,", instruction->mnemonic, lane,
                           warp->members[lane]);
        emu_raise_because(warp->launch, "each lane that takes part must be in its own mask");
    }
}

/* Only __syncwarp() orders memory. */
static void order_after(emu_warp *warp, emu_lanes lanes) {
    if (kind_of(warp->instruction) == SYNCHRONISE)
        emu_order_lanes(warp, lanes);
    else
        emu_order_meeting(warp, lanes);
}

static void arrive(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    read_masks(warp, instruction, lanes);

    emu_lanes waiting = 0;
    for (emu_lanes rest = lanes; rest;) {
        const emu_lanes mask = warp->members[emu_first_lane(rest)];
        const emu_lanes here = lanes_with_mask(warp, rest, mask);
        rest &= ~here;
        if (here != (mask & warp->live)) {
            waiting |= here;
            continue;
        }

        exchange given = {.members = here};
        require_no_bypass(warp, mask);
        bring(warp, here, &given);
        take_results(warp, here, &given);
        order_after(warp, here);
    }
    if (waiting) emu_park(warp, waiting, warp->instruction, EMU_AT_COLLECTIVE);
}

/* The lanes may stand at different instructions, as in the two arms of a branch. */
static void finish_with(emu_warp *warp, emu_lanes mask) {
    exchange given = {.members = mask & warp->live};
    for (emu_lanes rest = given.members; rest;) {
        const emu_lanes here = emu_resume(warp, rest);
        require_no_bypass(warp, mask);
        bring(warp, here, &given);
        emu_park(warp, here, warp->instruction, EMU_AT_COLLECTIVE);
        rest &= ~here;
    }

    for (emu_lanes rest = given.members; rest;) {
        const emu_lanes here = emu_resume(warp, rest);
        take_results(warp, here, &given);
        emu_park(warp, here, warp->instruction + 1, EMU_READY);
        rest &= ~here;
    }
    order_after(warp, given.members);
}

/* Returns the lanes that a waiting lane needs, and that do not wait at the same kind of collective with its mask. */
static emu_lanes missing_lanes(const emu_warp *warp, unsigned lane) {
    const emu_opcode *opcode = emu_group_of(warp, lane)->next->form->opcode;
    emu_lanes alike = 0;
    for (int g = 0; g < warp->parked_groups; g++) {
        const emu_group *group = &warp->parked[g];
        if (group->state == EMU_AT_COLLECTIVE && group->next->form->opcode == opcode) alike |= group->lanes;
    }

    const emu_lanes mask = warp->members[lane];
    return mask & warp->live & ~lanes_with_mask(warp, alike, mask);
}

bool emu_finish_collective(emu_warp *warp) {
    EMU_EACH_LANE (lane, emu_lanes_in_state(warp, EMU_AT_COLLECTIVE)) {
        if (missing_lanes(warp, lane)) continue;

        finish_with(warp, warp->members[lane]);
        return true;
    }
    return false;
}

void emu_raise_stuck_collective(emu_warp *warp) {
    const unsigned lane = emu_first_lane(emu_lanes_in_state(warp, EMU_AT_COLLECTIVE));
    const unsigned missing = emu_first_lane(missing_lanes(warp, lane));
    const emu_group *other = emu_group_of(warp, missing);
    const emu_site where = emu_site_of(warp, other->next);

    sec_emulator_report *report = warp->launch->report;
    warp->instruction = emu_group_of(warp, lane)->next;
    emu_describe_fault(report, warp, lane, MASK, "waits for ever for lane %u, which is in the mask 0x%08x of %s",
                       missing, warp->members[lane], warp->instruction->mnemonic);
    emu_report_source(report, 1, where);

    if (other->state == EMU_AT_COLLECTIVE)
        emu_raise_because(warp->launch, "that lane waits at %s, in %s with the mask 0x%08x",
                          emu_site_phrase(warp->launch, where).text, other->next->mnemonic, warp->members[missing]);
    emu_raise_because(warp->launch, "that lane has gone on to %s", emu_site_phrase(warp->launch, where).text);
}

static void write_active_mask(emu_warp *warp, emu_lanes lanes) {
    emu_row mask;
    emu_broadcast(mask, lanes);
    emu_write_result(warp, &warp->instruction->value[0], mask, NULL, lanes);
}

/* Hardware reconverges as early as it can, and code that reads this mask counts on that. */
static void ask_for_active_mask(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    (void)instruction;
    if (lanes == warp->live)
        write_active_mask(warp, lanes);
    else
        emu_park(warp, lanes, warp->instruction, EMU_AT_ACTIVE_MASK);
}

/* The group that lags most goes first, since it may yet join one of the others. */
bool emu_finish_active_masks(emu_warp *warp) {
    const emu_group *first = NULL;
    for (int g = 0; g < warp->parked_groups; g++) {
        const emu_group *group = &warp->parked[g];
        if (group->state == EMU_AT_ACTIVE_MASK && (!first || emu_lags(group, first))) first = group;
    }
    if (!first) return false;

    const emu_lanes lanes = emu_resume(warp, first->lanes);
    write_active_mask(warp, lanes);
    emu_park(warp, lanes, warp->instruction + 1, EMU_READY);
    return true;
}

const emu_opcode emu_collective_opcodes[] = {
    {"shfl sync up b32", "pssss", 1, "", .run = arrive, .variant = UP},
    {"shfl sync down b32", "pssss", 1, "", .run = arrive, .variant = DOWN},
    {"shfl sync bfly b32", "pssss", 1, "", .run = arrive, .variant = BUTTERFLY},
    {"shfl sync idx b32", "pssss", 1, "", .run = arrive, .variant = BY_INDEX},
    {"vote sync all pred", "dss", 1, "", .run = arrive, .variant = ALL},
    {"vote sync any pred", "dss", 1, "", .run = arrive, .variant = ANY},
    {"vote sync uni pred", "dss", 1, "", .run = arrive, .variant = UNIFORM},
    {"vote sync ballot b32", "dss", 1, "", .run = arrive, .variant = BALLOT},
    {"match sync any", "dss", 1, "b32 b64 ", .run = arrive, .variant = MATCH_ANY},
    {"match sync all", "pss", 1, "b32 b64 ", .run = arrive, .variant = MATCH_ALL},
    {"redux sync", "dss", 1, "u32 s32 b32 add min max and or xor ", .run = arrive, .variant = REDUCE},
    {"bar warp sync", "s", 0, "", .run = arrive, .variant = SYNCHRONISE},
    {"activemask b32", "d", 1, "", .run = ask_for_active_mask},
    {0},
};
