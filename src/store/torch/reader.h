/* The files of torch.save, zipped or legacy, and plain pickles. */
#ifndef SEC_STORE_TORCH_READER_H
#define SEC_STORE_TORCH_READER_H

#include "store/format.h"
#include "store/raw.h"

/* It recognises those that are not zipped. */
extern const sec_format sec_torch_format;

/* Makes `file` the zipped one that lies in its `size` bytes from `start` on, and lists that. */
int sec_torch_open_zipped(sec_file *file, int64_t start, int64_t size);

/* Does a format's `read`, for an entry of such a file whose bytes are in a source. */
int sec_torch_read(const sec_entry *entry, sec_byte_source source, const sec_box *box, void *values);

#endif
