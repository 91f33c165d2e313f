/* A module of PTX after parsing. Names have become numbers, but no instruction has been given a meaning yet. */
#ifndef SEC_EMU_PTX_PROGRAM_H
#define SEC_EMU_PTX_PROGRAM_H

#include "core/pool.h"
#include "emu/ptx/types.h"

enum { EMU_LANES = 32 };

/* The limits of the parser, which secant-limits(7) states. */
enum {
    EMU_MOST_PTX_BYTES = 1 << 28,
    EMU_MOST_FUNCTIONS = 1 << 16,
    EMU_MOST_REGISTERS = 1 << 17, /* that one function uses */
    EMU_MOST_CONSTANTS = 1 << 18,
    EMU_MOST_SOURCE_LINES = 1 << 17,
    EMU_MOST_NESTING = 64, /* of braces, and of parentheses */
    EMU_MOST_OPERANDS = 8,
    EMU_MOST_VALUES = 256, /* in all the operands of an instruction */
    EMU_MOST_FRAME_BYTES = 1 << 19,
    EMU_MOST_SHARED_ARRAY_BYTES = 1 << 18,
    EMU_MOST_VARIABLE_BYTES = 1 << 30
};

/* One register in each thread of a warp. */
typedef uint64_t emu_row[EMU_LANES];

/* A register or a constant among the operands. */
typedef struct {
    int32_t row;     /* of the function's registers; or if negative, ~row of the module's constants */
    uint8_t bytes;   /* of the register */
    bool is_negated; /* a predicate that is written !p */
    int64_t offset;  /* is added to an address */
} emu_value;

/* The constant 0 has this row. An instruction has at least EMU_LEAST_VALUES values, of which the spare ones are 0. */
enum { EMU_ZERO_ROW = ~0, EMU_LEAST_VALUES = 5 };

typedef enum {
    EMU_REGISTER,       /* %r1 */
    EMU_CONSTANT,       /* 4, or the address of a variable outside the frame */
    EMU_FRAME_VARIABLE, /* the address of a local variable, as a register and an offset */
    EMU_ADDRESS,        /* [%r1 + 4] */
    EMU_REGISTERS,      /* {%r1, %r2} */
    EMU_VECTOR,         /* {%r1, 0} */
    EMU_PAIR,           /* %r1|%p1 */
    EMU_ARGUMENTS,      /* (param0, param1), which are frame variables */
    EMU_LABEL
} emu_operand_kind;

typedef struct {
    emu_operand_kind kind;
    uint16_t first; /* among the instruction's values */
    uint16_t count;
} emu_operand;

struct emu_form;

typedef struct {
    const struct emu_form *form; /* its meaning; NULL until it first runs */
    const emu_value *value;      /* of all its operands, in order */
    bool has_guard;
    emu_value guard;
    int32_t target; /* the instruction that its label names */
    int32_t site;   /* its line, among the module's sites */

    const char *mnemonic;
    const char *unknown; /* the part of it that could not be read, or NULL */
    const emu_operand *operand;
    int operands;
} emu_instruction;

/* A line of the source. */
typedef struct {
    const char *file; /* "" if the PTX names none */
    int line;
    int32_t caller; /* if its function was inlined: the site in the outermost one; otherwise 0 */
} emu_site;

/* The registers that hold a value when a function starts. */
typedef enum {
    EMU_THREAD_INDEX,
    EMU_BLOCK_SIZE = EMU_THREAD_INDEX + 3,
    EMU_BLOCK_INDEX = EMU_BLOCK_SIZE + 3,
    EMU_GRID_SIZE = EMU_BLOCK_INDEX + 3,
    EMU_LANE = EMU_GRID_SIZE + 3,
    EMU_LANE_MASK_EQ,
    EMU_LANE_MASK_LT,
    EMU_LANE_MASK_LE,
    EMU_LANE_MASK_GT,
    EMU_LANE_MASK_GE,
    EMU_WARP_INDEX,
    EMU_WARPS_OF_MULTIPROCESSOR,
    EMU_MULTIPROCESSOR_INDEX,
    EMU_MULTIPROCESSOR_COUNT,
    EMU_DYNAMIC_SHARED_BYTES,
    EMU_GRID_WORKSPACE_HIGH,
    EMU_GRID_WORKSPACE_LOW,
    EMU_FRAME_ADDRESS,
    EMU_SPECIAL_REGISTERS
} emu_special_register;

/* In every function, row 0 takes what is written to `_`, and row 1 is the carry flag. */
enum { EMU_SINK_ROW, EMU_CARRY_ROW, EMU_RESERVED_ROWS };

typedef struct {
    int64_t offset; /* in a kernel's parameters, or in another function's frame */
    int64_t bytes;
} emu_parameter;

typedef struct {
    const char *name;
    int index; /* in its module */
    bool is_kernel;
    int32_t site; /* of its first line */

    emu_instruction *code; /* NULL if the function is only declared */
    int64_t instructions;

    int32_t rows;
    int32_t special_row[EMU_SPECIAL_REGISTERS]; /* 0 for one that it does not read */

    emu_parameter *parameter;
    int64_t parameters;
    emu_parameter result;
    int64_t parameter_bytes; /* of a kernel */
    int64_t frame_bytes;
    int64_t shared_bytes; /* of the static arrays that it names */

    int64_t most_threads;        /* from .maxntid; or 0 */
    int64_t required_threads[3]; /* from .reqntid; or zeros */
} emu_function;

/* A variable in global, constant or shared memory. */
typedef struct {
    const char *name;
    int64_t bytes;
    uint64_t address;
    int misalignment;                /* of a shared array: how far it lies behind a multiple of the widest access */
    const emu_function *latest_user; /* so that each function counts a shared array once */
} emu_variable;

/* It starts as {0}. */
typedef struct {
    emu_function **function;
    int64_t functions;

    emu_variable *global;
    int64_t globals;
    emu_variable *shared; /* by slot */
    int64_t shared_slots;

    emu_row *constant;
    int64_t constants;
    emu_site *site;
    int64_t sites;

    sec_pool pool;
} emu_module;

/* Returns the values of an operand. */
static inline const emu_value *emu_operand_values(const emu_instruction *instruction, int operand) {
    return &instruction->value[instruction->operand[operand].first];
}

#endif
