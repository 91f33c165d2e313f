/* Catches a plug-in's calls of the CUDA functions that the emulator lacks, cuBLAS's among them.
 *
 * A file often has such calls in code that its kernels never reach, as in a main() that compares with cuBLAS. So the
 * plug-in is loaded all the same, and each such function is bound to one that reports the call. */
#ifndef SEC_EMU_RUNTIME_IMPORTS_H
#define SEC_EMU_RUNTIME_IMPORTS_H

/* Takes an address in a library that was loaded with lazy binding. Fails if it does not call the emulator's runtime. */
int emu_bind_imports(const void *address);

#endif
