/* The emulated GPUs. SECANT_EMU_GPUS says how many there are, and SECANT_EMU_MEMORY how many MiB each has. */
#ifndef SEC_EMU_RUNTIME_DEVICES_H
#define SEC_EMU_RUNTIME_DEVICES_H

#include "emu/runtime/cuda.h"

#define EMU_GPU_NAME "an emulated sm_80 GPU"

int emu_gpu_count(void);

/* Returns the GPU that cudaSetDevice chose. */
int emu_current_gpu(void);

size_t emu_gpu_bytes(void);

/* Returns 64 random bits, for the order in which work runs. SECANT_EMU_SEED chooses the sequence. */
uint64_t emu_random(void);

EMU_EXPORT emu_error cudaSetDevice(int gpu);

#endif
