/* The names of a module, in scopes that braces open and close. */
#ifndef SEC_EMU_PTX_SYMBOLS_H
#define SEC_EMU_PTX_SYMBOLS_H

#include "emu/ptx/lexer.h"
#include "emu/ptx/map.h"

typedef enum {
    EMU_REGISTER_SYMBOL, /* `value` is its row, or 0 until it is used */
    EMU_FAMILY_SYMBOL,   /* %r<9>, where `value` is 9 */
    EMU_ADDRESS_SYMBOL,  /* `value` is a fixed address */
    EMU_SHARED_SYMBOL,   /* `value` is its slot */
    EMU_FRAME_SYMBOL,    /* `value` is its offset in the frame */
    EMU_FUNCTION_SYMBOL, /* `value` is its position in the module */
    EMU_LABEL_SYMBOL     /* `value` is the position of its instruction */
} emu_symbol_kind;

typedef struct {
    emu_symbol_kind kind;
    int64_t value;
    int bytes;        /* of a register */
    int misalignment; /* of a shared array, as in emu_variable */
} emu_symbol;

/* It starts as {0}, in the scope of the module. A scope stays known after it is closed, since labels are looked up at
 * the end of their function. */
typedef struct {
    emu_map places; /* 1 + each symbol's position, by its scope and name */
    emu_symbol *symbol;
    int64_t symbols;

    int64_t *parent; /* of scope 1, scope 2, and so on */
    int64_t inner_scopes;
    int64_t scope; /* the current one */
} emu_symbols;

int emu_open_scope(emu_symbols *symbols);

void emu_close_scope(emu_symbols *symbols);

/* Declares a name in the current scope. */
int emu_declare(emu_symbols *symbols, emu_token name, emu_symbol symbol);

/* Gives what a name means in a scope, or NULL. The pointer lasts until the next call. */
int emu_look_up(emu_symbols *symbols, int64_t scope, emu_token name, emu_symbol **symbol);

void emu_symbols_free(emu_symbols *symbols);

#endif
