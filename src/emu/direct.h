/* Runs PTX at once on the caller's own memory, with no streams. The Python package runs Triton's kernels through this,
 * and mirrors these types. They are no promised interface, and change with Secant's version. */
#ifndef SEC_EMU_DIRECT_H
#define SEC_EMU_DIRECT_H

#include "device/emulator.h"
#include "emu/runtime/cuda.h"

typedef struct {
    const char *kernel;
    uint32_t grid[3];
    uint32_t block[3];
    int64_t shared_bytes;
    int32_t is_cooperative;
    int32_t has_redundant_threads; /* as in emu_launch_request */
    double block_seconds;          /* as in sec_emulator_watcher */

    /* For the kernel's first parameters, none of which is over 8 bytes; any others are zeros. A pointer is the host's,
     * and has the position of its tensor. Any other argument has -1. */
    const uint64_t *argument;
    const int32_t *tensor_of_argument;
    int64_t arguments;

    /* All the memory that the kernel may reach. The tensors must not overlap. */
    const sec_emulated_tensor *tensor;
    int64_t tensors;

    /* The launch sets these. */
    int64_t thread_instructions;
    sec_emulator_remarks remarks;
} secant_emu_launch;

/* Returns a module, or NULL with a report. */
EMU_EXPORT void *secant_emu_load(const char *ptx, sec_emulator_report *report);

EMU_EXPORT void secant_emu_unload(void *module);

/* Runs a kernel of a module, and returns the outcome in its report. */
EMU_EXPORT int32_t secant_emu_run(void *module, secant_emu_launch *launch, sec_emulator_report *report);

#endif
