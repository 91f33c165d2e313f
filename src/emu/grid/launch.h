/* Runs a kernel on all the blocks of its grid.
 *
 * Blocks run one at a time, and the warps of a block in turn, both in a shuffled order. Only if a block waits for
 * memory to change do further blocks become resident beside it. */
#ifndef SEC_EMU_GRID_LAUNCH_H
#define SEC_EMU_GRID_LAUNCH_H

#include "emu/machine/state.h"

/* What a launch has come to. */
typedef struct {
    sec_emulator_report report;
    sec_emulator_remarks remarks; /* one that has a text already keeps it */
    int64_t thread_instructions;
} emu_launch_outcome;

/* Runs a launch that is within the limits, and returns whether it ended well. `seed` chooses the orders. */
bool emu_run_launch(const emu_launch_request *request, const sec_emulator_watcher *watcher, uint64_t seed,
                    emu_launch_outcome *outcome);

#endif
