/* Finds the line of host code that has called the runtime. */
#ifndef SEC_EMU_RUNTIME_HOST_LINE_H
#define SEC_EMU_RUNTIME_HOST_LINE_H

#include "emu/ptx/program.h"

/* Returns the user's line for a return address, or for NULL that of the latest call into this module. It names no file
 * if the code has no debugging information, or addr2line is not installed. The name lasts until the next call. */
emu_site emu_host_site(const void *return_address);

#endif
