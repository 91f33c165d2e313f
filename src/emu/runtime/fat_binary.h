/* Finds the PTX, and what ptxas made of it, in the container that nvcc embeds in a library. */
#ifndef SEC_EMU_RUNTIME_FAT_BINARY_H
#define SEC_EMU_RUNTIME_FAT_BINARY_H

#include <stddef.h>

typedef struct {
    const char *ptx; /* for the architecture that is nearest to the emulator's; NULL if there is none */
    size_t ptx_bytes;
    const char *machine_code; /* an ELF file for sm_80, or NULL */
} emu_fat_binary;

/* Reads what __cudaRegisterFatBinary is given. Code that is compressed is left out. */
emu_fat_binary emu_read_fat_binary(const void *wrapper);

/* Returns the registers that each thread of a kernel has on an sm_80, or 0 if that is not known. */
int emu_registers_of(const emu_fat_binary *binary, const char *kernel);

#endif
