/* Whether a launch fits the GPU. */
#ifndef SEC_EMU_GRID_LIMITS_H
#define SEC_EMU_GRID_LIMITS_H

#include "emu/machine/state.h"

/* Returns how many blocks of a launch fit on one multiprocessor. */
int emu_blocks_per_multiprocessor(const emu_launch_request *request);

/* Returns the most threads that a block of a kernel may have. */
int emu_most_threads(const emu_function *kernel, int registers);

/* The kinds of limit, for which CUDA has different errors. */
typedef enum { EMU_WITHIN_LIMITS, EMU_BAD_SHAPE, EMU_BAD_SIZE, EMU_TOO_MANY_REGISTERS, EMU_TOO_MANY_BLOCKS } emu_limit;

/* Returns the limit that a launch breaks, and then appends what a kernel is launched with, as "2048 threads in a block,
 * and the most is 1024". */
emu_limit emu_broken_limit(const emu_launch_request *request, int64_t most_dynamic_shared_bytes, char *text,
                           size_t size);

#endif
