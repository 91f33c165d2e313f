/* Writes HDF5 files with the checksums of store/checksums.h. A file is built in memory, so the library never meets a
 * full disk, and the same contents give the same bytes. */
#ifndef SEC_STORE_WRITER_H
#define SEC_STORE_WRITER_H

#include "core/tensor.h"

/* After a failure the calls that follow do nothing, and sec_writer_finish reports it. */
typedef struct {
    int64_t file;       /* HDF5's identifier of the file in memory */
    void *image;        /* the bytes of that file, once it is closed */
    uint64_t root_hash; /* of what has been added so far */
    int status;
} sec_writer;

/* Starts an empty file. The writer must stay at its address until it is finished or abandoned. */
void sec_writer_open(sec_writer *writer);

/* Adds a packed host tensor. The groups on its path are made as needed. */
void sec_writer_tensor(sec_writer *writer, const char *name, secant_tensor tensor);

/* Adds row-major doubles, rounded to the dtype of `tensor`, which gives the shape too and needs no data. */
void sec_writer_doubles(sec_writer *writer, const char *name, secant_tensor tensor, const double *values);

/* Adds a string attribute to the root. */
void sec_writer_text(sec_writer *writer, const char *name, const char *value);

/* Adds a string attribute to a tensor that has been added. */
void sec_writer_tensor_text(sec_writer *writer, const char *tensor_name, const char *name, const char *value);

/* Adds an int64 attribute to the root. */
void sec_writer_integer(sec_writer *writer, const char *name, int64_t value);

/* Adds an f64 attribute to the root. */
void sec_writer_real(sec_writer *writer, const char *name, double value);

/* Releases the writer without writing anything. */
void sec_writer_abandon(sec_writer *writer);

/* Adds the root hash, replaces the file at `path`, and releases the writer. */
int sec_writer_finish(sec_writer *writer, const char *path);

#endif
