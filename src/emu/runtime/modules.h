/* The device code that libraries register when they are loaded. Each GPU parses it at its first use, and has variables
 * of its own. */
#ifndef SEC_EMU_RUNTIME_MODULES_H
#define SEC_EMU_RUNTIME_MODULES_H

#include "emu/machine/state.h"
#include "emu/runtime/cuda.h"

/* A kernel on one GPU. */
typedef struct {
    emu_module *module;
    emu_function *function;
    int registers;
    int64_t most_dynamic_shared_bytes;
} emu_kernel;

/* Parses PTX for a GPU. The module is to be unloaded even if this failed. */
int emu_load_module(emu_module *module, const char *ptx, int gpu);

void emu_unload_module(emu_module *module);

/* Gives the current GPU's kernel for the address of its stub on the host. */
emu_error emu_find_registered_kernel(const void *stub, emu_kernel **kernel);

#endif
