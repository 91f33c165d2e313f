/* Where the bytes of a torch.save file lie: its pickle, and the storages of which its tensors are views. */
#ifndef SEC_STORE_TORCH_STORAGE_H
#define SEC_STORE_TORCH_STORAGE_H

#include "store/listing.h"
#include "store/zip/member.h"

#include <jansson.h>

enum { SEC_NOT_COMPRESSED = -1 };

/* The `origin` of an entry. */
typedef struct {
    int64_t member; /* its index in the archive if it is compressed there; otherwise SEC_NOT_COMPRESSED */
    int64_t start;  /* in that member, or else in the file */
    int64_t size;
    bool is_in_latin1;

    uint32_t crc; /* 0 if there is none, as when PyTorch was told not to compute them */
    bool is_verified;
    bool is_damaged;
} sec_torch_storage;

/* A file's `format_state`. */
typedef struct {
    sec_torch_storage pickle;
    bool is_byte_swapped;
    zip_t *archive; /* is kept open only if a member is compressed */

    json_t *position_of_key; /* a hash table, while the file is being listed */
    sec_torch_storage **storage;
    int64_t storages;
} sec_torch_state;

/* Gives a file a new state. */
int sec_torch_start(sec_file *file);

/* Releases that, and may be called again. */
void sec_torch_close(sec_file *file);

int sec_torch_add_storage(sec_file *file, const char *key, sec_torch_storage storage);

/* Returns the storage of a key, or NULL. */
sec_torch_storage *sec_torch_find_storage(const sec_file *file, const char *key);

/* Gives the source in which a storage has its `start`. `member` is to be closed even if this fails. */
int sec_torch_open_source(sec_file *file, const sec_torch_storage *storage, sec_zip_member *member,
                          sec_byte_source *source);

/* Returns SEC_DAMAGED if a storage does not match its CRC. Each is read only once for that. */
int sec_torch_verify_storage(sec_file *file, sec_torch_storage *storage);

#endif
