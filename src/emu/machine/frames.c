#include "emu/machine/frames.h"

#include "emu/machine/fault.h"
#include "emu/machine/rows.h"

enum { FRAME_ALIGNMENT = 16 };

static int64_t aligned(int64_t bytes) {
    return (bytes + FRAME_ALIGNMENT - 1) / FRAME_ALIGNMENT * FRAME_ALIGNMENT;
}

/* The first block's registers start as NaN, so that one which is never set shows in the results. */
emu_row *emu_register_file(emu_warp *warp, const emu_function *function) {
    emu_row **file = &warp->register_file[function->index];
    if (*file) return *file;

    *file = EMU_NEW(warp->launch, emu_row, function->rows);
    memset(*file, EMU_NAN_BYTE, (size_t)function->rows * sizeof(emu_row));
    return *file;
}

void emu_reserve_stack(emu_warp *warp, int64_t bytes) {
    if (bytes <= warp->stack_bytes) return;
    if (bytes > 2 * (int64_t)EMU_MOST_FRAME_BYTES) emu_lack(warp, "room for a stack of over 1 MiB");

    const int64_t stack_bytes = aligned(SEC_MAX(bytes, 2 * (int64_t)warp->stack_bytes));
    const int64_t size = EMU_LANES * stack_bytes;
    uint8_t *memory = EMU_NEW(warp->launch, uint8_t, size);
    uint8_t *origin = EMU_NEW(warp->launch, uint8_t, size);
    memset(memory, EMU_NAN_BYTE, (size_t)size);

    for (unsigned lane = 0; lane < EMU_LANES && warp->stack_bytes > 0; lane++) {
        memcpy(memory + lane * stack_bytes, warp->local.bytes + emu_stack_offset(warp, lane, 0), warp->stack_bytes);
        memcpy(origin + lane * stack_bytes, warp->local.origin + emu_stack_offset(warp, lane, 0), warp->stack_bytes);
    }

    warp->local =
        (emu_region){.base = emu_window_start(EMU_LOCAL_WINDOW), .bytes = memory, .origin = origin, .end = size};
    warp->stack_bytes = (uint32_t)stack_bytes;
}

static uint64_t along_axis(int64_t position, const uint32_t size[3], int axis) {
    for (int inner = 0; inner < axis; inner++) position /= size[inner];
    return (uint64_t)position % size[axis];
}

/* Gives the value of a special register that is the same in all lanes, and returns whether it is such a one. */
static bool uniform_value(const emu_warp *warp, int special, uint64_t *value) {
    const emu_launch *launch = warp->launch;
    const emu_launch_request *request = &launch->request;
    if (special >= EMU_BLOCK_SIZE && special < EMU_LANE) {
        const int axis = special % 3;
        *value = special < EMU_BLOCK_INDEX ? request->block[axis] : request->grid[axis];
        if (special - axis == EMU_BLOCK_INDEX) *value = along_axis(warp->block->index, request->grid, axis);
        return true;
    }

    switch (special) {
    case EMU_WARP_INDEX: *value = (uint64_t)warp->index; return true;
    case EMU_WARPS_OF_MULTIPROCESSOR: *value = EMU_MULTIPROCESSOR_THREADS / EMU_LANES; return true;
    case EMU_MULTIPROCESSOR_INDEX: *value = (uint64_t)warp->block->index % EMU_MULTIPROCESSORS; return true;
    case EMU_MULTIPROCESSOR_COUNT: *value = EMU_MULTIPROCESSORS; return true;
    case EMU_DYNAMIC_SHARED_BYTES: *value = (uint64_t)request->dynamic_shared_bytes; return true;
    case EMU_GRID_WORKSPACE_HIGH: *value = launch->grid_workspace >> 32; return true;
    case EMU_GRID_WORKSPACE_LOW: *value = launch->grid_workspace & UINT32_MAX; return true;
    default: return false;
    }
}

static uint64_t value_in_lane(const emu_warp *warp, int special, unsigned lane) {
    const emu_lanes own = emu_only_lane(lane);
    switch (special) {
    case EMU_LANE: return lane;
    case EMU_LANE_MASK_EQ: return own;
    case EMU_LANE_MASK_LT: return own - 1;
    case EMU_LANE_MASK_LE: return own | (own - 1);
    case EMU_LANE_MASK_GT: return ~(own | (own - 1));
    case EMU_LANE_MASK_GE: return ~(own - 1);
    default: return emu_window_start(EMU_LOCAL_WINDOW) + EMU_STACK_ADDRESS + warp->frame[lane];
    }
}

/* Counts up from the warp's first thread, since a division for each lane would take as long as a short kernel. */
static void thread_indices(const emu_warp *warp, int axis, uint64_t *row) {
    const uint32_t *size = warp->launch->request.block;
    uint64_t index[3];
    for (int a = 0; a < 3; a++) index[a] = along_axis(emu_thread_of(warp, 0), size, a);

    for (int lane = 0; lane < EMU_LANES; lane++) {
        row[lane] = index[axis];
        index[0]++;
        for (int a = 0; a < 2 && index[a] == size[a]; a++) {
            index[a] = 0;
            index[a + 1]++;
        }
    }
}

static void special_values(const emu_warp *warp, int special, uint64_t *row) {
    uint64_t value;
    if (special < EMU_BLOCK_SIZE)
        thread_indices(warp, special - EMU_THREAD_INDEX, row);
    else if (uniform_value(warp, special, &value))
        emu_broadcast(row, value);
    else
        for (unsigned lane = 0; lane < EMU_LANES; lane++) row[lane] = value_in_lane(warp, special, lane);
}

void emu_enter_function(emu_warp *warp, const emu_function *function, emu_lanes lanes) {
    uint32_t highest = 0;
    EMU_EACH_LANE (lane, lanes) {
        warp->frame[lane] = (uint32_t)aligned(warp->stack_top[lane]);
        warp->stack_top[lane] = warp->frame[lane] + (uint32_t)function->frame_bytes;
        highest = SEC_MAX(highest, warp->stack_top[lane]);
    }
    emu_reserve_stack(warp, highest);

    emu_row *registers = emu_register_file(warp, function);
    for (int special = 0; special < EMU_SPECIAL_REGISTERS; special++) {
        if (!function->special_row[special]) continue;

        emu_row values;
        special_values(warp, special, values);
        emu_blend(registers[function->special_row[special]], values, lanes);
    }
}
