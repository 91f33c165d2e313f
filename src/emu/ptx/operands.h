/* The operands of an instruction. */
#ifndef SEC_EMU_PTX_OPERANDS_H
#define SEC_EMU_PTX_OPERANDS_H

#include "emu/ptx/parser.h"

typedef struct {
    emu_operand operand[EMU_MOST_OPERANDS];
    int operands;
    emu_value value[EMU_MOST_VALUES];
    int values;

    emu_type type;     /* that a float among them is converted to */
    emu_token label;   /* the name among them that is no register or variable, if there is one */
    emu_token unknown; /* where reading stopped, if it gave SEC_UNSUPPORTED */
} emu_operand_list;

/* Reads operands up to the semicolon, which it leaves. The list must be empty but for its `type`. Returns
 * SEC_UNSUPPORTED at one that may be valid, but is of a kind that the emulator lacks. */
int emu_parse_operands(emu_parser *parser, emu_operand_list *list);

/* Reads what follows the @ of a guard. */
int emu_parse_guard(emu_parser *parser, emu_value *guard);

/* Gives the row of a constant, which is added to the module's if it is new. */
int emu_constant_row(emu_parser *parser, uint64_t bits, int32_t *row);

#endif
