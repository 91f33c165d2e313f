/* The words of a mnemonic. */
#ifndef SEC_EMU_ISA_WORDS_H
#define SEC_EMU_ISA_WORDS_H

#include "emu/isa/form.h"

/* Returns whether a mnemonic has the first word of `name` first and all its other words, and no further ones but some
 * of `words`. The types in `name` must come in that order. What follows :: in a word is left out. */
bool emu_mnemonic_matches(const char *mnemonic, const char *name, const char *words);

/* Fills in what the words of a mnemonic say, and returns the number of its types. */
int emu_read_words(const char *mnemonic, emu_form *form);

#endif
