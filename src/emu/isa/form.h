/* The meaning of an instruction: a row in a table of opcodes, and what the words of its mnemonic add to that. */
#ifndef SEC_EMU_ISA_FORM_H
#define SEC_EMU_ISA_FORM_H

#include "emu/machine/locate.h"

typedef enum {
    EMU_FTZ = 1 << 0,
    EMU_SAT = 1 << 1,
    EMU_SATFINITE = 1 << 2,
    EMU_RELU = 1 << 3,
    EMU_KEEPS_NAN = 1 << 4,
    EMU_TO_INTEGER = 1 << 5, /* the rounding is .rni or its like */
    EMU_SETS_CARRY = 1 << 6,
    EMU_WRAP = 1 << 7,
    EMU_RELEASE = 1 << 8,
    EMU_IN_BLOCK = 1 << 9, /* the scope is .cta */
    EMU_ALIGNED = 1 << 10,
    EMU_TRANSPOSED = 1 << 11,
    EMU_SHIFT_AMOUNT = 1 << 12,
    EMU_NO_INCREMENT = 1 << 13,
    EMU_PARITY = 1 << 14
} emu_flag;

/* A comparison is the set of the relations for which it is true. */
typedef enum { EMU_LESS = 1, EMU_EQUAL = 2, EMU_GREATER = 4, EMU_UNORDERED = 8 } emu_relation;

typedef enum {
    EMU_NO_OPERATION,
    EMU_AND,
    EMU_OR,
    EMU_XOR,
    EMU_ADD,
    EMU_MIN,
    EMU_MAX,
    EMU_INCREMENT,
    EMU_DECREMENT,
    EMU_EXCHANGE,
    EMU_CAS,
    EMU_COUNT
} emu_operation;

/* How an arithmetic instruction passes on undefined bytes. */
typedef enum {
    EMU_MIXES,    /* any of them spoils the whole result, or that half of a packed pair */
    EMU_BYTEWISE, /* each spoils the same byte of the result, unless the other operand decides that */
    EMU_PACKS,    /* each of its two sources spoils one half of the result */
    EMU_MOVES,    /* its last operand says where the bytes of the others go */
    EMU_SHIFTS    /* the same, if the shift is by whole bytes */
} emu_flow;

typedef struct emu_form emu_form;

/* Carries an instruction out for the lanes whose guard is true, of which there is at least one. */
typedef void (*emu_handler)(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes);

/* Return one lane's result from its sources, in order. */
typedef uint64_t (*emu_bits_function)(const emu_form *form, const uint64_t *x);
typedef double (*emu_real_function)(const emu_form *form, const double *x);

/* Computes all the lanes at once. `d` may be one of the sources. */
typedef void (*emu_row_function)(uint64_t *d, const uint64_t *a, const uint64_t *b, const uint64_t *c);

/* A row of a table of opcodes. It has either `run` or `compute`. */
typedef struct {
    const char *name; /* the first word of the mnemonic, and others that it must have */

    /* A letter for each operand: d for a register, p for that or a pair, D for that or a vector of them; s for a
     * register or a constant, m for that or a frame variable, S for that or a vector of them; a for an address, l for a
     * label, and ( for arguments. Those after a ? may be left out. */
    const char *operands;

    int types;         /* how many the mnemonic has */
    const char *words; /* the types and modifiers that it may have */

    emu_bits_function compute;
    emu_real_function real; /* for emu_compute_real to call */
    emu_flow flow;
    emu_handler run;
    bool is_coarse; /* in f32, it is far less exact than that type */
    int variant;    /* tells apart the rows that share a function */

    /* If set, this completes a form, and returns whether the instruction is valid. */
    bool (*complete)(emu_form *form, const emu_instruction *instruction);
} emu_opcode;

enum { EMU_MOST_TYPES = 4 };

struct emu_form {
    emu_handler run;
    emu_row_function fast; /* or NULL */
    const emu_opcode *opcode;

    emu_type type[EMU_MOST_TYPES];
    unsigned flags;
    emu_rounding rounding;
    unsigned comparison;
    emu_operation operation;
    emu_space space;
    emu_strength strength;
    int vector; /* the number in .v2 or .x4; or 1 */

    /* Of a matrix instruction. */
    int m;
    int n;
    int k;
    bool is_column_major[2];
};

/* Lists of words, for the rows. Each word has a space after it. */
#define EMU_BIT_TYPES "b16 b32 b64 "
#define EMU_INTEGER_TYPES "u16 u32 u64 s16 s32 s64 "
#define EMU_HALF_TYPES "f16 f16x2 bf16 bf16x2 "
#define EMU_FLOAT_TYPES "f32 f64 "
#define EMU_WORD_TYPES EMU_BIT_TYPES EMU_INTEGER_TYPES EMU_FLOAT_TYPES
#define EMU_ROUNDINGS "rn rz rm rp "
#define EMU_SCOPES "cta gpu sys "
#define EMU_CACHE_HINTS "ca cg cs lu cv nc wb wt L1 L2 "

#endif
