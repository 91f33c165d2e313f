/* Runs one warp for as long as it can go on. */
#ifndef SEC_EMU_GRID_WARP_H
#define SEC_EMU_GRID_WARP_H

#include "emu/machine/state.h"

/* Makes a warp's threads stand at the start of the kernel. */
void emu_start_warp(emu_warp *warp);

/* Runs a warp until each lane has exited, waits for another warp, or polls. Returns whether any instruction ran. */
bool emu_run_warp(emu_warp *warp);

#endif
