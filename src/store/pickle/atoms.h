/* The opcodes of a pickle that push a number, a string or a name. Each takes a detail from the table of opcodes. */
#ifndef SEC_STORE_PICKLE_ATOMS_H
#define SEC_STORE_PICKLE_ATOMS_H

#include "store/pickle/machine.h"

/* As the size of a field: it is a line of text instead. */
enum { SEC_PICKLE_LINE = -1 };

/* Reads a key of the memo, which has so many bytes. */
int sec_pickle_read_key(sec_pickle_machine *machine, int size, uint64_t *key);

int sec_pickle_none(sec_pickle_machine *machine, int unused);
int sec_pickle_bool(sec_pickle_machine *machine, int value);
int sec_pickle_int(sec_pickle_machine *machine, int size);
int sec_pickle_float(sec_pickle_machine *machine, int size);

/* These take the size of the field that gives their length. */
int sec_pickle_long(sec_pickle_machine *machine, int size);
int sec_pickle_text(sec_pickle_machine *machine, int size);
int sec_pickle_bytes(sec_pickle_machine *machine, int size);

/* The module and the name come from the next two lines, or with a size of 0 from the stack. */
int sec_pickle_global(sec_pickle_machine *machine, int size);

#endif
