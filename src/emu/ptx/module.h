/* Reads a whole module of PTX. */
#ifndef SEC_EMU_PTX_MODULE_H
#define SEC_EMU_PTX_MODULE_H

#include "emu/ptx/parser.h"

/* Parses a text that ends with a zero byte. `place` is called with `context` for each variable in global or constant
 * memory. The module does not point into the text, and is to be closed even if this failed. */
int emu_parse_module(emu_module *module, const char *text, emu_variable_placer place, void *context);

void emu_module_close(emu_module *module);

/* Returns the kernel with a name, or NULL. */
emu_function *emu_find_kernel(const emu_module *module, const char *name);

#endif
