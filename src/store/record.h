/* A record of a model's run, which secant-files(5) describes. Python has the command write and read it, over a pipe on
 * which each tensor is a line of JSON and then its bytes. */
#ifndef SEC_STORE_RECORD_H
#define SEC_STORE_RECORD_H

#include "store/file.h"

#include <stdio.h>

/* Writes the tensors from a pipe to a file, provided that the last of them comes. */
int sec_write_record(FILE *pipe, const char *path);

/* Sends all tensors of a record, each of which must match its checksum. */
int sec_read_record(const char *path, FILE *pipe);

bool sec_is_record(sec_file *file);

/* Returns the name of a tensor without the position that it starts with; or NULL if it is not one of the run. */
const char *sec_record_label(const sec_entry *entry);

/* Returns whether a tensor of a record is a mask, whose most negative values mean only that. */
bool sec_is_recorded_mask(sec_file *file, const sec_entry *entry);

/* Returns the L2 norm by which rounding moves a tensor of a record; 0 for a weight. */
double sec_recorded_noise(sec_file *file, const sec_entry *entry);

#endif
