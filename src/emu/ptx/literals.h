/* The numbers in PTX, and constant expressions on integers. */
#ifndef SEC_EMU_PTX_LITERALS_H
#define SEC_EMU_PTX_LITERALS_H

#include "emu/ptx/lexer.h"
#include "emu/ptx/types.h"

/* Reads a constant, and gives its bits. A float is converted to `type` if that is f32 or f64. */
int emu_parse_constant(emu_lexer *lexer, emu_type type, uint64_t *bits);

/* Reads one integer, which must be from 0 to `most`. `what` is its name in a message. */
int emu_parse_count(emu_lexer *lexer, const char *what, int64_t most, int64_t *count);

/* Reads what may follow a name in an address, as "+ 4" or "+-4" do. It gives 0 if nothing does. */
int emu_parse_offset(emu_lexer *lexer, int64_t *offset);

#endif
