#include "emu/grid/warp.h"

#include "emu/isa/barrier.h"
#include "emu/isa/collective.h"
#include "emu/isa/decode.h"
#include "emu/isa/matrix.h"
#include "emu/machine/fault.h"
#include "emu/machine/frames.h"
#include "emu/machine/groups.h"
#include "emu/machine/rows.h"
#include "emu/machine/undefined.h"

void emu_start_warp(emu_warp *warp) {
    const emu_function *kernel = warp->launch->request.kernel;
    warp->live = (emu_lanes)emu_low_bits(warp->launch->block_threads - emu_thread_of(warp, 0));
    warp->polls = 0;
    warp->has_polled = false;
    memset(warp->stack_top, 0, sizeof warp->stack_top);
    memset((void *)warp->last_access, 0, sizeof warp->last_access);

    emu_enter_function(warp, kernel, warp->live);
    emu_park_group(warp, (emu_group){.next = kernel->code, .function = kernel, .lanes = warp->live});
}

static void decode(emu_warp *warp, emu_instruction *instruction) {
    emu_form *form = SEC_NEW(&warp->launch->request.module->pool, emu_form, 1);
    emu_require(warp->launch, form ? 0 : SEC_FAILED);

    if (instruction->unknown)
        emu_lack(warp, "the operand %.40s of %.100s", instruction->unknown, instruction->mnemonic);
    if (!emu_decode(instruction, form)) emu_lack(warp, "the instruction %.100s", instruction->mnemonic);
    instruction->form = form;
}

static emu_lanes guarded_lanes(emu_warp *warp, const emu_value *guard) {
    const emu_lanes lanes = warp->running.lanes;
    emu_require_defined_value(warp, guard, lanes, "decides a branch");
    return lanes & emu_true_lanes(warp, guard);
}

/* The group runs until an instruction parks it, or it comes to where another is ready. */
static void run_group(emu_warp *warp) {
    emu_group *group = &warp->running;
    const int threads = __builtin_popcount(group->lanes);

    while (group->lanes && group->next != warp->rendezvous) {
        emu_instruction *instruction = group->next;
        group->next++;
        warp->instruction = instruction;
        warp->launch->thread_instructions += threads;

        const emu_lanes lanes = instruction->has_guard ? guarded_lanes(warp, &instruction->guard) : group->lanes;
        if (!lanes) continue;

        if (!instruction->form) decode(warp, instruction);
        instruction->form->run(warp, instruction, lanes);
    }
    emu_leave_group(warp, 0);
}

static bool let_waiting_lanes_go_on(emu_warp *warp) {
    if (warp->parked_groups == 0) return false;
    return emu_finish_collective(warp) || emu_finish_gathering(warp) || emu_finish_active_masks(warp);
}

bool emu_run_warp(emu_warp *warp) {
    if (warp->has_arrived) return false;
    emu_wake(warp, EMU_POLLING);

    bool has_run = false;
    do {
        while (emu_run_next_group(warp)) {
            run_group(warp);
            has_run = true;
        }
    } while (let_waiting_lanes_go_on(warp));

    emu_arrive_at_barrier(warp);
    return has_run;
}
