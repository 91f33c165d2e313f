/* The checksums of the files that Secant writes, which secant-files(5) defines. Each tensor has a checksum of its
 * bytes. The root hash covers all else: it is the sum of a term for each tensor, and one for each attribute but
 * itself. */
#ifndef SEC_STORE_CHECKSUMS_H
#define SEC_STORE_CHECKSUMS_H

#include "store/file.h"

/* The names of the attributes that hold a tensor's checksum and the root hash. */
#define SEC_CHECKSUM_ATTRIBUTE "xxh3"
#define SEC_ROOT_HASH_ATTRIBUTE "secant_hash"

enum {
    SEC_CHECKPOINT_FORMAT = 1, /* the version of the checkpoint format that is written and read */
    SEC_HASH_TEXT_SIZE = 17    /* the size of a hash as text: 16 digits and a zero */
};

/* Writes a hash in hexadecimal, as the attributes hold it. */
void sec_hash_text(uint64_t hash, char text[SEC_HASH_TEXT_SIZE]);

/* Returns a tensor's term in the root hash. */
uint64_t sec_root_hash_of_tensor(const char *name, const char *type, const int64_t *shape, int rank);

/* Returns an attribute's term in the root hash. `owner` is the name of the entry that has the attribute. */
uint64_t sec_root_hash_of_attribute(const char *owner, const char *name, const char *value);

/* Returns whether a file has a root hash, right or wrong. */
bool sec_has_root_hash(sec_file *file);

/* Returns SEC_DAMAGED if the file's contents do not give its root hash. Fails if the file has a newer format. */
int sec_check_root_hash(sec_file *file);

/* Returns SEC_DAMAGED if `hash`, the XXH3 of the bytes that were read from a tensor, is not its stored checksum. */
int sec_check_tensor_checksum(sec_file *file, const sec_entry *entry, uint64_t hash);

#endif
