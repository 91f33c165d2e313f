#include "emu/isa/control.h"

#include "core/clock.h"
#include "emu/isa/async_copy.h"
#include "emu/isa/builtins.h"
#include "emu/machine/fault.h"
#include "emu/machine/frames.h"
#include "emu/machine/groups.h"
#include "emu/machine/undefined.h"
#include "emu/ptx/body.h"

enum {
    POLLS_BEFORE_GIVING_WAY = 8,
    LOOPS_BETWEEN_CLOCKS = 1 << 10,
};

/* The variants of a call, by the operand that names the function. */
enum { WITHOUT_RESULT, WITH_RESULT };

static void check_time(emu_warp *warp, emu_lanes lanes) {
    emu_launch *launch = warp->launch;
    if (launch->block_seconds == 0 || sec_now() - launch->progress_time < launch->block_seconds) return;

    emu_describe_fault(launch->report, warp, emu_first_lane(lanes), "timeout", "is still in a loop after %.3g s",
                       launch->block_seconds);
    emu_raise_because(launch, "an endless loop, or a wait for something that never comes; if one block is only slow, "
                              "raise --timeout");
}

static void jump(emu_warp *warp, emu_instruction *target, emu_lanes lanes) {
    emu_group_state state = EMU_READY;
    if (target <= warp->instruction) {
        warp->launch->loops++;
        const bool is_clock_due = warp->launch->loops % LOOPS_BETWEEN_CLOCKS == 0;
        if (is_clock_due) check_time(warp, lanes);

        /* A loop may wait for a flag and change other memory meanwhile. */
        if (warp->polls >= POLLS_BEFORE_GIVING_WAY || (is_clock_due && warp->has_polled)) state = EMU_POLLING;
    }

    /* A jump that stays behind the other groups keeps the turn. */
    const bool passes_others = warp->rendezvous && target > warp->rendezvous;
    if (lanes == warp->running.lanes && state == EMU_READY && !passes_others) {
        warp->running.next = target;
        return;
    }

    if (state == EMU_POLLING) warp->polls = 0;
    emu_park(warp, lanes, target, state);
}

static void branch(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    jump(warp, warp->running.function->code + instruction->target, lanes);
}

/* Returns the lanes in which an operand is what it is in the first of them. The others are to come again. */
static emu_lanes lanes_that_agree(emu_warp *warp, const emu_value *value, uint64_t own_bits, emu_lanes lanes) {
    emu_require_defined_value(warp, value, lanes, "decides a branch");

    const uint64_t *row = emu_read(warp, value);
    emu_group others = warp->running;
    others.next = warp->instruction;
    others.lanes = 0;
    EMU_EACH_LANE (lane, lanes)
        if ((row[lane] ^ row[emu_first_lane(lanes)]) & own_bits) others.lanes |= emu_only_lane(lane);

    emu_park_group(warp, others);
    warp->running.lanes &= ~others.lanes;
    return lanes & ~others.lanes;
}

static void branch_by_table(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    lanes = lanes_that_agree(warp, &instruction->value[0], UINT32_MAX, lanes);
    const uint32_t index = (uint32_t)emu_read(warp, &instruction->value[0])[emu_first_lane(lanes)];
    emu_instruction *table = warp->running.function->code + instruction->target;

    for (uint32_t entry = 0; strcmp(table[entry].mnemonic, EMU_TABLE_JUMP) == 0; entry++) {
        if (entry != index) continue;
        emu_park(warp, lanes, &table[entry], EMU_READY);
        return;
    }

    emu_describe_fault(warp->launch->report, warp, emu_first_lane(lanes), "crash", "jumps past a table of branches");
    emu_raise_because(warp->launch, "a switch has got a value that the compiler was told it cannot have");
}

static void exit_threads(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    (void)instruction;
    emu_finish_copies(warp, lanes);
    warp->live &= ~lanes;
    emu_leave_group(warp, lanes);
}

static void trap(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    (void)instruction;
    emu_describe_fault(warp->launch->report, warp, emu_first_lane(lanes), "crash", "runs into a trap");
    emu_raise_because(warp->launch,
                      "it has called __trap(), or cooperative groups has met a launch that it cannot serve");
}

static void give_way(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    (void)instruction;
    (void)lanes;
    warp->polls = POLLS_BEFORE_GIVING_WAY;
}

static void copy_in_stack(emu_warp *warp, unsigned lane, int64_t to, int64_t from, int64_t bytes) {
    if (bytes == 0) return;
    if (SEC_MIN(to, from) < 0 || SEC_MAX(to, from) > warp->stack_top[lane] - bytes)
        emu_lack(warp, "a call whose arguments do not match its function");

    const emu_region *local = &warp->local;
    memmove(local->bytes + emu_stack_offset(warp, lane, to), local->bytes + emu_stack_offset(warp, lane, from), bytes);
    memmove(local->origin + emu_stack_offset(warp, lane, to), local->origin + emu_stack_offset(warp, lane, from),
            bytes);
}

static bool is_on_call_stack(const emu_warp *warp, unsigned lane, const emu_function *function) {
    for (int depth = 0; depth < warp->running.depth; depth++)
        if (warp->call_stack[depth][lane].caller == function) return true;
    return warp->running.function == function;
}

/* Exchanges a lane's registers with a place on its stack. */
static void swap_registers(emu_warp *warp, const emu_function *function, unsigned lane, uint32_t place) {
    emu_row *files[] = {emu_register_file(warp, function), emu_origin_file(warp, function)};
    uint8_t *memories[] = {warp->local.bytes, warp->local.origin};

    for (int f = 0; f < (emu_tracks_origins(warp) ? 2 : 1); f++) {
        uint8_t *saved = memories[f] + emu_stack_offset(warp, lane, place);
        for (int32_t row = 0; row < function->rows; row++, saved += sizeof(uint64_t)) {
            const uint64_t value = files[f][row][lane];
            memcpy(&files[f][row][lane], saved, sizeof value);
            memcpy(saved, &value, sizeof value);
        }
    }
}

/* A warp has one set of registers for each function, so a recursive call saves them. */
static void push_return_point(emu_warp *warp, const emu_function *callee, unsigned lane) {
    emu_return_point *point = &warp->call_stack[warp->running.depth][lane];
    *point = (emu_return_point){
        .call = warp->instruction,
        .caller = warp->running.function,
        .callers_frame = warp->frame[lane],
        .callers_top = warp->stack_top[lane],
        .has_saved_registers = is_on_call_stack(warp, lane, callee),
    };
    if (!point->has_saved_registers) return;

    warp->stack_top[lane] += (uint32_t)(callee->rows * sizeof(uint64_t));
    emu_reserve_stack(warp, warp->stack_top[lane]);
    swap_registers(warp, callee, lane, point->callers_top);
}

/* Hands a lane's result to its caller, and gives that its frame again. */
static void pop_return_point(emu_warp *warp, const emu_function *callee, unsigned lane, int depth) {
    const emu_return_point *point = &warp->call_stack[depth][lane];
    const emu_instruction *call = point->call;
    if (call->form->opcode->variant == WITH_RESULT && call->operand[0].count == 1)
        copy_in_stack(warp, lane, point->callers_frame + call->value[0].offset,
                      warp->frame[lane] + callee->result.offset, callee->result.bytes);

    if (point->has_saved_registers) swap_registers(warp, callee, lane, point->callers_top);
    warp->frame[lane] = point->callers_frame;
    warp->stack_top[lane] = point->callers_top;
}

static const emu_function *function_at(emu_warp *warp, uint64_t address, unsigned lane) {
    const emu_module *module = warp->launch->request.module;
    const uint64_t index = address - emu_window_start(EMU_CODE_WINDOW);
    if (index < (uint64_t)module->functions && !module->function[index]->is_kernel) return module->function[index];

    emu_describe_fault(warp->launch->report, warp, lane, "crash", "calls something that is no device function");
    emu_raise_because(warp->launch, "a pointer to a function, or an object with virtual ones, has come from the host");
}

static void pass_arguments(emu_warp *warp, const emu_instruction *instruction, const emu_function *callee,
                           emu_lanes lanes) {
    const int operand = instruction->form->opcode->variant + 1;
    const int arguments = operand < instruction->operands ? instruction->operand[operand].count : 0;
    if (arguments != callee->parameters) emu_lack(warp, "a call whose arguments do not match its function");

    EMU_EACH_LANE (lane, lanes) {
        const uint32_t callers_frame = warp->call_stack[warp->running.depth][lane].callers_frame;
        for (int k = 0; k < arguments; k++)
            copy_in_stack(warp, lane, warp->frame[lane] + callee->parameter[k].offset,
                          callers_frame + emu_operand_values(instruction, operand)[k].offset,
                          callee->parameter[k].bytes);
    }
}

static void call(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    const emu_value *address = emu_operand_values(instruction, instruction->form->opcode->variant);
    lanes = lanes_that_agree(warp, address, UINT64_MAX, lanes);
    const unsigned first = emu_first_lane(lanes);
    const emu_function *callee = function_at(warp, emu_read(warp, address)[first], first);

    const int depth = warp->running.depth;
    if (depth == EMU_MOST_CALL_DEPTH) emu_lack(warp, "room for calls that are over %d deep", EMU_MOST_CALL_DEPTH);
    if (!warp->call_stack) warp->call_stack = emu_allocate(warp->launch, EMU_MOST_CALL_DEPTH, sizeof *warp->call_stack);

    EMU_EACH_LANE (lane, lanes) push_return_point(warp, callee, lane);
    emu_enter_function(warp, callee, lanes);
    pass_arguments(warp, instruction, callee, lanes);

    if (callee->code) {
        emu_park_group(warp, (emu_group){.next = callee->code, .function = callee, .depth = depth + 1, .lanes = lanes});
        emu_leave_group(warp, lanes);
        return;
    }

    EMU_EACH_LANE (lane, lanes) {
        emu_call_builtin(warp, callee, lane);
        pop_return_point(warp, callee, lane, depth);
    }
    emu_leave_group(warp, 0);
}

static void return_to_caller(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    const int depth = warp->running.depth - 1;
    if (depth < 0) {
        exit_threads(warp, instruction, lanes);
        return;
    }

    EMU_EACH_LANE (lane, lanes) {
        const emu_return_point *point = &warp->call_stack[depth][lane];
        pop_return_point(warp, warp->running.function, lane, depth);
        emu_park_group(warp, (emu_group){point->call + 1, point->caller, depth, emu_only_lane(lane), EMU_READY});
    }
    emu_leave_group(warp, lanes);
}

const emu_opcode emu_control_opcodes[] = {
    {"bra", "l", 0, "uni table ", .run = branch},
    {"brx idx", "sl", 0, "uni ", .run = branch_by_table},
    {"call", "s?(l", 0, "uni ", .run = call, .variant = WITHOUT_RESULT},
    {"call", "(s?(l", 0, "uni ", .run = call, .variant = WITH_RESULT},
    {"ret", "", 0, "uni ", .run = return_to_caller},
    {"exit", "", 0, "", .run = exit_threads},
    {"trap", "", 0, "", .run = trap},
    {"nanosleep u32", "s", 1, "", .run = give_way},
    {0},
};
