/* The checksums of the files that Secant writes. secant-files(5) has the definition. */
#ifndef SEC_STORE_SEAL_H
#define SEC_STORE_SEAL_H

#include "store/file.h"

#define SEC_CHECKSUM "xxh3"
#define SEC_ROOT_HASH "secant_hash"

enum { SEC_CHECKPOINT_FORMAT = 1, SEC_HASH_TEXT = 17 };

void sec_hash_text(uint64_t hash, char text[SEC_HASH_TEXT]);

/* The root hash is the sum of these terms, over all tensors and all attributes but itself. */
uint64_t sec_seal_tensor(const char *name, const char *type, const int64_t *shape, int rank);
uint64_t sec_seal_note(const char *owner, const char *name, const char *value);

/* Whether a file has a root hash. */
bool sec_seal_is_claimed(sec_file *file);

/* SEC_DAMAGED if the file's contents no longer give its root hash. A newer format is refused. */
int sec_seal_check_root(sec_file *file);

/* SEC_DAMAGED if a tensor's bytes, whose XXH3 this is, do not match its checksum. */
int sec_seal_check_tensor(sec_file *file, const sec_entry *entry, uint64_t hash);

#endif
