#include "emu/isa/decode.h"

#include "emu/isa/approximate.h"
#include "emu/isa/async_copy.h"
#include "emu/isa/atomic.h"
#include "emu/isa/barrier.h"
#include "emu/isa/bits.h"
#include "emu/isa/collective.h"
#include "emu/isa/compare.h"
#include "emu/isa/compute.h"
#include "emu/isa/control.h"
#include "emu/isa/convert.h"
#include "emu/isa/fast.h"
#include "emu/isa/integer.h"
#include "emu/isa/matrix.h"
#include "emu/isa/move.h"
#include "emu/isa/real.h"
#include "emu/isa/words.h"

/* A new family of instructions is one row here. */
static const emu_opcode *const families[] = {
    emu_move_opcodes,       emu_integer_opcodes,    emu_bit_opcodes,     emu_real_opcodes,   emu_approximate_opcodes,
    emu_comparison_opcodes, emu_conversion_opcodes, emu_control_opcodes, emu_atomic_opcodes, emu_collective_opcodes,
    emu_barrier_opcodes,    emu_async_copy_opcodes, emu_matrix_opcodes,
};

const emu_opcode *emu_opcode_at(int position) {
    for (int f = 0; f < SEC_COUNT(families); f++)
        for (const emu_opcode *opcode = families[f]; opcode->name; opcode++, position--)
            if (position == 0) return opcode;
    return NULL;
}

static bool fits_letter(emu_operand_kind kind, char letter) {
    static const char *const letters_for[] = {
        [EMU_REGISTER] = "dpDsmS", [EMU_CONSTANT] = "smS", [EMU_FRAME_VARIABLE] = "m",
        [EMU_ADDRESS] = "a",       [EMU_REGISTERS] = "DS", [EMU_VECTOR] = "S",
        [EMU_PAIR] = "p",          [EMU_ARGUMENTS] = "(",  [EMU_LABEL] = "l",
    };
    return letter && strchr(letters_for[kind], letter);
}

static bool has_operands(const emu_instruction *instruction, const char *letters) {
    bool may_end = false;
    for (int k = 0;; k++, letters++) {
        if (*letters == '?') {
            may_end = true;
            letters++;
        }
        if (k == instruction->operands) return may_end || !*letters;
        if (!fits_letter(instruction->operand[k].kind, *letters)) return false;
    }
}

static bool decode_as(const emu_opcode *opcode, const emu_instruction *instruction, emu_form *form) {
    if (!emu_mnemonic_matches(instruction->mnemonic, opcode->name, opcode->words)) return false;

    *form = (emu_form){.opcode = opcode, .run = opcode->run};
    if (emu_read_words(instruction->mnemonic, form) != opcode->types) return false;
    if (!has_operands(instruction, opcode->operands)) return false;
    if (opcode->complete && !opcode->complete(form, instruction)) return false;
    if (!opcode->compute) return true;

    form->fast = emu_fast_function(instruction);
    form->run = emu_computing_handler(form);
    return true;
}

bool emu_decode(const emu_instruction *instruction, emu_form *form) {
    if (instruction->unknown) return false;

    for (int f = 0; f < SEC_COUNT(families); f++)
        for (const emu_opcode *opcode = families[f]; opcode->name; opcode++)
            if (decode_as(opcode, instruction, form)) return true;
    return false;
}
