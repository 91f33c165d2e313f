/* Writes sealed HDF5 files. A file is built in memory, so the library never meets a full disk, and the same contents
 * give the same bytes. */
#ifndef SEC_STORE_WRITER_H
#define SEC_STORE_WRITER_H

#include "core/tensor.h"

/* After a failure the calls that follow do nothing, and sec_writer_finish reports it. */
typedef struct {
    int64_t file;
    void *image;
    uint64_t hash;
    int status;
} sec_writer;

/* A writer must stay at its address. */
void sec_writer_open(sec_writer *writer);

/* A packed host tensor. Groups on its path are made as needed. */
void sec_writer_tensor(sec_writer *writer, const char *name, secant_tensor tensor);

/* The same for row-major doubles, which are rounded to the dtype of a tensor with no data. */
void sec_writer_doubles(sec_writer *writer, const char *name, secant_tensor tensor, const double *values);

/* Attributes of the root. */
void sec_writer_text(sec_writer *writer, const char *name, const char *value);
void sec_writer_integer(sec_writer *writer, const char *name, int64_t value);
void sec_writer_real(sec_writer *writer, const char *name, double value);

/* Both release the writer. The second replaces the file at `path`. */
void sec_writer_abandon(sec_writer *writer);
int sec_writer_finish(sec_writer *writer, const char *path);

#endif
