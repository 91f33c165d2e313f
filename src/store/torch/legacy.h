/* The format of torch.save before PyTorch 1.6. Five pickles follow each other: a magic number, a version, facts about
 * the machine, the saved value, and the keys of its storages. Then comes each storage, after its number of elements. */
#ifndef SEC_STORE_TORCH_LEGACY_H
#define SEC_STORE_TORCH_LEGACY_H

#include "store/listing.h"
#include "store/pickle/parser.h"

/* Returns whether the first pickle of a file is the magic number. */
bool sec_is_legacy_magic(sec_py_value value);

/* Reads on from behind the magic number. It gives the saved value, and adds the storages to the file's state. */
int sec_torch_read_legacy(sec_file *file, sec_stream_reader *stream, sec_pool *pool, sec_pickle *saved);

#endif
