/* Reads tensors of four-bit floats, two to a byte and the first in its lower half. */
#ifndef SEC_STORE_NIBBLES_H
#define SEC_STORE_NIBBLES_H

#include "store/raw.h"

/* Does what sec_raw_read does, and gives each element a byte of its own. */
int sec_nibbles_read(const sec_entry *entry, sec_byte_source source, const sec_box *box, void *values);

#endif
