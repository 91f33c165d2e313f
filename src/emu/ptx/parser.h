/* The state that the parts of the parser share. */
#ifndef SEC_EMU_PTX_PARSER_H
#define SEC_EMU_PTX_PARSER_H

#include "emu/ptx/lines.h"
#include "emu/ptx/symbols.h"

/* Gives a variable its `address` in global memory, and gives the host's pointer to those bytes, which are zeros. */
typedef int (*emu_variable_placer)(void *context, emu_variable *variable, uint8_t **bytes);

/* An instruction that names a label, which may come later. */
typedef struct {
    emu_token label;
    int64_t scope;
    int64_t instruction;
} emu_label_use;

typedef struct {
    emu_lexer lexer;
    emu_module *module;
    emu_symbols symbols;
    emu_lines lines;
    emu_map constant_rows; /* 1 + the row of each constant */

    emu_variable_placer place;
    void *placer_context;

    /* The function that is being read, or NULL between functions. */
    emu_function *function;
    int64_t frame_top;  /* the bytes of its frame that the open scopes use */
    int64_t shared_top; /* the bytes of the shared arrays that it has declared */
    emu_label_use *label_use;
    int64_t label_uses;
} emu_parser;

#endif
