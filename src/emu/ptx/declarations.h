/* The declarations of registers, parameters and variables. */
#ifndef SEC_EMU_PTX_DECLARATIONS_H
#define SEC_EMU_PTX_DECLARATIONS_H

#include "emu/ptx/parser.h"

/* Returns whether a token starts the declaration of a register or a variable, as .shared does. */
bool emu_is_state_space(emu_token token);

/* Reads a declaration from its state space to its semicolon. */
int emu_parse_declaration(emu_parser *parser);

/* Reads one parameter, or the result, in the head of the current function. */
int emu_parse_parameter(emu_parser *parser, emu_parameter *parameter);

/* Gives the address of a symbol that has a fixed one, and returns whether it has. */
bool emu_fixed_address(const emu_symbol *symbol, uint64_t *address);

/* Adds the slots of shared memory that hold no static array. */
int emu_reserve_shared_slots(emu_module *module);

#endif
