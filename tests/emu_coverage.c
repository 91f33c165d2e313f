/* usage: emu_coverage FILE.ptx...
 * Prints each row of the emulator's tables of opcodes that no instruction in the files uses. */
#include "emu/isa/decode.h"
#include "emu/runtime/modules.h"

#include <stdio.h>
#include <stdlib.h>

enum { MOST_OPCODES = 1024, MOST_FILE_BYTES = 1 << 16 };

static bool is_used[MOST_OPCODES];

static void mark_opcode_of(const emu_instruction *instruction) {
    emu_form form;
    if (!emu_decode(instruction, &form)) return;

    for (int position = 0; emu_opcode_at(position); position++)
        if (emu_opcode_at(position) == form.opcode) is_used[position] = true;
}

static void mark_opcodes_in(const emu_module *module) {
    for (int64_t f = 0; f < module->functions; f++) {
        const emu_function *function = module->function[f];
        for (int64_t k = 0; k < function->instructions; k++) mark_opcode_of(&function->code[k]);
    }
}

static bool read_text(const char *path, char *text, size_t capacity) {
    FILE *file = fopen(path, "re");
    if (!file) return false;

    const size_t size = fread(text, 1, capacity - 1, file);
    text[size] = 0;
    fclose(file);
    return true;
}

int main(int argc, char **argv) {
    static char text[MOST_FILE_BYTES];

    for (int k = 1; k < argc; k++) {
        emu_module module = {0};
        if (!read_text(argv[k], text, sizeof text) || emu_load_module(&module, text, EMU_ANY_GPU)) return EXIT_FAILURE;

        mark_opcodes_in(&module);
        emu_unload_module(&module);
    }

    for (int position = 0; emu_opcode_at(position); position++)
        if (!is_used[position]) puts(emu_opcode_at(position)->name);
    return EXIT_SUCCESS;
}
