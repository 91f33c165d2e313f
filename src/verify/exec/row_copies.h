/* A large tensor whose rows repeat those of a small one. A "row" is a slice along one axis, which need not be the
 * first. The work is on the tensors' own bytes, and is shared out among threads. */
#ifndef SEC_VERIFY_EXEC_ROW_COPIES_H
#define SEC_VERIFY_EXEC_ROW_COPIES_H

#include "core/tensor.h"

/* Which row of a small tensor each row of a large one repeats: row i repeats row i % period. */
typedef struct {
    int64_t rows;   /* of the large tensor */
    int64_t period; /* an odd prime, so that rows differ if they lie a power of two apart */

    /* A stretch of whole periods, which may be empty, that repeats the small tensor's second period instead. Arguments
     * are zero there, and pages of zeros that are only read take no memory. */
    int64_t blank_begin;
    int64_t blank_end;
} sec_row_pattern;

enum { SEC_NO_ROW_AXIS = -1 };

/* Two packed tensors of one dtype. With no row axis they have the same shape, and count as one row. */
typedef struct {
    const sec_row_pattern *pattern;
    secant_tensor small;
    secant_tensor large;
    int axis;
} sec_row_copies;

/* Fills the large tensor. It writes to a blank row only if that holds something else. */
void sec_repeat_rows(const sec_row_copies *copies);

/* Fills the large tensor with zeros and one copy of each row. Those are spread over the tensor, up to its last row. */
void sec_scatter_rows(const sec_row_copies *copies);

/* Fills the large tensor with pairs of periods that cancel, and zeros after the last whole pair. In each pair one
 * period, at random, comes from `negated`, which has the small tensor's elements with the other sign. No row may be
 * blank. */
void sec_cancel_rows(const sec_row_copies *copies, const void *negated);

/* Compares each element of the large tensor with its original. If it is farther from that than `farthest` is, it takes
 * that one's place, and its position goes to `origin`. Both arrays go with the small tensor's elements, as `original`
 * does, which has their values. */
void sec_find_farthest_copies(const sec_row_copies *copies, const double *original, double *farthest, int64_t *origin);

#endif
