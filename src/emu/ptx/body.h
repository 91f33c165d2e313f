/* The statements of a function. */
#ifndef SEC_EMU_PTX_BODY_H
#define SEC_EMU_PTX_BODY_H

#include "emu/ptx/parser.h"

/* The mnemonics of two instructions that the parser makes up. A label of .branchtargets names a run of jumps, one for
 * each target. A read of a clock is not a `mov`, since other special registers are fixed when a function starts. */
#define EMU_TABLE_JUMP "bra.table"
#define EMU_READ_CLOCK "clock"

/* Reads the body of the current function, after its opening brace. */
int emu_parse_body(emu_parser *parser);

#endif
