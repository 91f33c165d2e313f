/* The formats that are recognised only to be named. */
#ifndef SEC_STORE_UNREAD_H
#define SEC_STORE_UNREAD_H

#include "store/listing.h"

/* Returns what to tell the user of a file, or NULL if it is in none of them. `head` is as a format gets it. */
const char *sec_describe_unread(const sec_file *file, const unsigned char *head);

#endif
