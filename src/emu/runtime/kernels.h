/* The runtime's functions that launch kernels, and that ask about them. */
#ifndef SEC_EMU_RUNTIME_KERNELS_H
#define SEC_EMU_RUNTIME_KERNELS_H

/* Returns and forgets the first warning of the launches since the last call. It is empty if there was none. */
const char *emu_take_warning(void);

#endif
