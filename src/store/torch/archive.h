/* The zip archive of torch.save. It has one folder, with the pickle data.pkl and a member data/KEY for each storage. */
#ifndef SEC_STORE_TORCH_ARCHIVE_H
#define SEC_STORE_TORCH_ARCHIVE_H

#include "store/listing.h"

/* Returns whether a member's name is that of the pickle. */
bool sec_is_torch_pickle(const char *member_name);

/* Finds the pickle and the storages of the archive that lies in the `size` bytes of a file from `start` on. */
int sec_torch_open_archive(sec_file *file, int64_t start, int64_t size);

#endif
