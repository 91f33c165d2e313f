#include "emu/machine/locate.h"

#include "core/text.h"
#include "emu/machine/fault.h"
#include "emu/machine/rows.h"
#include "emu/machine/undefined.h"

#include <inttypes.h>

/* An address below this is taken for a null pointer with an offset. */
static const uint64_t NEAR_NULL = UINT64_C(1) << 19;

/* One lane's access. */
typedef struct {
    emu_warp *warp;
    unsigned lane;
    uint64_t address;
    int bytes;
    const char *verb;
} attempt;

static void require_global_pointers(emu_warp *warp, const uint64_t *address, emu_lanes lanes) {
    const unsigned lane = emu_first_lane(lanes);
    const emu_window window = emu_window_of(address[lane]);
    if (window != EMU_SHARED_WINDOW && window != EMU_LOCAL_WINDOW) return;

    emu_describe_fault(warp->launch->report, warp, lane, "crash", "takes a pointer to %s memory for a global one",
                       window == EMU_SHARED_WINDOW ? "shared" : "local");
    emu_raise_because(warp->launch, "an instruction for global memory cannot reach it");
}

void emu_generic_addresses(emu_warp *warp, const emu_value *operand, emu_space space, emu_lanes lanes,
                           uint64_t *address) {
    emu_require_defined_value(warp, operand, lanes, "decides an address");

    const uint64_t *base = emu_read(warp, operand);
    if (space == EMU_GENERIC_SPACE || space == EMU_GLOBAL_SPACE) {
        emu_shift_and_add(address, base, 0, (uint64_t)operand->offset);
        if (space == EMU_GLOBAL_SPACE) require_global_pointers(warp, address, lanes);
        return;
    }

    const uint64_t window = emu_window_start(space == EMU_SHARED_SPACE ? EMU_SHARED_WINDOW : EMU_LOCAL_WINDOW);
    const uint64_t offset = (uint64_t)operand->offset;
#pragma omp simd
    for (int lane = 0; lane < EMU_LANES; lane++) address[lane] = window | ((base[lane] + offset) & UINT32_MAX);
}

static void clear_shared_array(const emu_region *array) {
    memset(array->bytes, EMU_NAN_BYTE, (size_t)array->end);

    /* Cooperative groups sets only its own bits of the words there. */
    const bool is_reserved = (uint32_t)array->base >> EMU_SHARED_SLOT_BITS == EMU_RESERVED_SHARED_SLOT;
    memset(array->origin, is_reserved ? EMU_DEFINED : EMU_NEVER_WRITTEN, (size_t)array->end);
}

void emu_clear_shared_memory(const emu_launch *launch, const emu_block *block) {
    for (int64_t slot = 0; slot < launch->request.module->shared_slots; slot++)
        if (block->shared[slot]) clear_shared_array(block->shared[slot]);
}

static void describe_shared_slot(const emu_launch *launch, int64_t slot, emu_region *array) {
    const emu_variable *variable = &launch->request.module->shared[slot];
    if (slot == EMU_DYNAMIC_SHARED_SLOT) {
        array->end = launch->request.dynamic_shared_bytes;
        SEC_PRINT(array->name, "the dynamic shared memory");
    } else if (slot == EMU_RESERVED_SHARED_SLOT) {
        array->end = EMU_RESERVED_SHARED_BYTES;
        SEC_PRINT(array->name, "the shared memory of cooperative groups");
    } else {
        array->begin = variable->misalignment;
        array->end = array->begin + variable->bytes;
        emu_region_name_variable(array, "the shared array", variable->name);
    }
}

static emu_region *new_shared_array(emu_launch *launch, int64_t slot) {
    emu_region *array = EMU_NEW(launch, emu_region, 1);
    describe_shared_slot(launch, slot, array);

    array->base = emu_window_start(EMU_SHARED_WINDOW) + emu_slot_address(slot, EMU_SHARED_SLOT_BITS);
    array->bytes = EMU_NEW(launch, uint8_t, array->end);
    array->origin = EMU_NEW(launch, uint8_t, array->end);
    array->tag = SEC_NO_TAG;
    clear_shared_array(array);
    return array;
}

static emu_region *shared_array_near(emu_warp *warp, uint64_t address) {
    const int64_t slot = (int64_t)((address - emu_window_start(EMU_SHARED_WINDOW)) >> EMU_SHARED_SLOT_BITS);
    if (slot == 0 || slot >= warp->launch->request.module->shared_slots) return NULL;

    emu_region **array = &warp->block->shared[slot];
    if (!*array) *array = new_shared_array(warp->launch, slot);
    return *array;
}

static _Noreturn void raise_wild_access(attempt access) {
    emu_launch *launch = access.warp->launch;
    const emu_window window = emu_window_of(access.address);
    const char *pointer = "a wild pointer";
    const char *why = "the address lies in no allocation; an index may have overflowed, or never have been set";

    if (window == EMU_SHARED_WINDOW) why = "the address lies in no shared array";
    if (window == EMU_HOST_WINDOW) {
        pointer = access.address < NEAR_NULL ? "a null pointer" : "a pointer that is not the GPU's";
        why = "device code cannot reach the host's memory, or use a pointer that was cut to 32 bits";
    }
    if (access.address < NEAR_NULL) why = "a tensor with no gradient has no data, and neither has an empty workspace";

    emu_describe_fault(launch->report, access.warp, access.lane, "crash", "%s through %s", access.verb, pointer);
    emu_raise_because(launch, "%s", why);
}

static void require_usable(attempt access, const emu_region *region) {
    emu_launch *launch = access.warp->launch;
    const bool is_foreign = region->gpu != EMU_ANY_GPU && region->gpu != launch->request.gpu;
    if (region->kind != EMU_FREED && !is_foreign) return;

    emu_describe_fault(launch->report, access.warp, access.lane, "crash", "%s %s", access.verb, region->name);
    if (region->kind == EMU_FREED)
        emu_raise_because(launch, "that memory has been freed, or was a tensor of an earlier call");
    emu_raise_because(launch, "that memory is on another GPU");
}

static emu_region *region_for(attempt access) {
    const emu_window window = emu_window_of(access.address);
    if (window == EMU_PARAMETER_WINDOW) return &access.warp->launch->parameters;

    const bool is_shared = window == EMU_SHARED_WINDOW;
    emu_region *region = is_shared ? shared_array_near(access.warp, access.address) : emu_region_near(access.address);
    if (!region) raise_wild_access(access);

    if (!is_shared) require_usable(access, region);
    return region;
}

static _Noreturn void raise_overrun(attempt access, const emu_region *region, int64_t offset) {
    const bool is_before = offset < region->begin;
    const int64_t unit = SEC_MAX(region->item_bytes, 1);
    const int64_t gap = is_before ? region->begin - 1 - offset : SEC_MAX(offset - region->end, 0);
    const int64_t distance = gap / unit + 1;

    emu_launch *launch = access.warp->launch;
    emu_describe_fault(launch->report, access.warp, access.lane, "overrun", "%s %" PRId64 " %s%s %s of %s", access.verb,
                       distance, region->item_bytes ? "element" : "byte", distance == 1 ? "" : "s",
                       is_before ? "before the start" : "past the end", region->name);
    emu_report_place(launch->report, region, is_before ? offset : region->end);
    emu_raise_because(launch, "it %s %d byte%s from byte %" PRId64 " on, and there are %" PRId64, access.verb,
                      access.bytes, access.bytes == 1 ? "" : "s", offset - region->begin, region->end - region->begin);
}

static _Noreturn void raise_misaligned(attempt access, const emu_region *region, int64_t offset) {
    emu_launch *launch = access.warp->launch;
    emu_describe_fault(launch->report, access.warp, access.lane, "alignment",
                       "%s %d bytes from %s, which is misaligned,", access.verb, access.bytes,
                       emu_place_phrase(region, offset).text);
    emu_report_place(launch->report, region, offset);
    emu_raise_because(launch, "the address must be a multiple of %d, and is %d more than one", access.bytes,
                      (int)(access.address % (uint64_t)access.bytes));
}

/* A thread may reach all of its stack, since the compiler merges the local arrays of a function into one. */
static void locate_in_stacks(attempt access, const uint64_t *address, emu_lanes lanes, emu_span *span) {
    emu_warp *warp = access.warp;
    span->region = &warp->local;
    span->lanes = 0;

    EMU_EACH_LANE (lane, lanes) {
        if (emu_window_of(address[lane]) != EMU_LOCAL_WINDOW) continue;
        access.lane = lane;
        access.address = address[lane];

        const int64_t offset = (int64_t)(int32_t)address[lane] - EMU_STACK_ADDRESS;
        const bool is_inside = offset >= 0 && offset + access.bytes <= warp->stack_top[lane];
        if (!is_inside || offset % access.bytes != 0) {
            const emu_region stack = {.end = warp->stack_top[lane], .name = "its local memory", .tag = SEC_NO_TAG};
            if (!is_inside) raise_overrun(access, &stack, offset);
            raise_misaligned(access, &stack, offset);
        }

        span->offset[lane] = (uint64_t)lane * warp->stack_bytes + (uint64_t)offset;
        span->lanes |= emu_only_lane(lane);
    }
}

void emu_locate(emu_warp *warp, const uint64_t *address, emu_lanes lanes, const char *verb, emu_span *span) {
    const unsigned first = emu_first_lane(lanes);
    attempt access = {.warp = warp, .lane = first, .address = address[first], .bytes = span->bytes, .verb = verb};
    if (emu_window_of(access.address) == EMU_LOCAL_WINDOW) {
        locate_in_stacks(access, address, lanes, span);
        return;
    }

    emu_region *region = region_for(access);
    const int64_t offset = emu_region_offset(region, access.address);
    if (offset < region->begin || offset > region->end - span->bytes) raise_overrun(access, region, offset);

    emu_row from_begin;
    emu_shift_and_add(span->offset, address, 0, (uint64_t)offset - access.address);
    emu_shift_and_add(from_begin, span->offset, 0, 0 - (uint64_t)region->begin);
    span->region = region;
    span->lanes = lanes & emu_lanes_at_most(from_begin, (uint64_t)(region->end - region->begin - span->bytes));

    const emu_lanes misaligned = span->lanes & emu_lanes_with_bits(address, (uint64_t)span->bytes - 1);
    if (!misaligned) return;

    access.lane = emu_first_lane(misaligned);
    access.address = address[access.lane];
    raise_misaligned(access, region, (int64_t)span->offset[access.lane]);
}
