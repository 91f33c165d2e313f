/* What one pass over a tensor in a file tells about it. The tensor is read tile by tile, so it may be of any size. */
#ifndef SEC_RUN_COMMON_TENSOR_SUMMARY_H
#define SEC_RUN_COMMON_TENSOR_SUMMARY_H

#include "store/file.h"
#include "verify/compare/stats.h"

typedef struct {
    sec_stats stats;
    /* The row-major position of the first value of each non-finite kind. It is set only for kinds that occur. */
    int64_t first_nonfinite[SEC_NONFINITE_KINDS];
} sec_tensor_summary;

/* Reads a tensor and summarises it. If its elements are records or lists, the summary has only the counts of those
 * that hold a NaN or Inf. With `verify_checksum` it returns SEC_DAMAGED if the tensor does not match its checksum, and
 * the summary is then still complete. */
int sec_summarise_tensor(sec_file *file, const sec_entry *entry, bool verify_checksum, sec_tensor_summary *summary);

/* Reads a tensor of numbers again, and counts its finite values in `bin_count` equal bins from the minimum of `stats`
 * to its maximum. */
int sec_tensor_histogram(sec_file *file, const sec_entry *entry, const sec_stats *stats, int bin_count,
                         double *histogram);

/* Whether a record or a list, in the text form of sec_cursor_read_texts, holds a non-finite float of one kind. */
bool sec_text_holds_nonfinite(const char *text, sec_nonfinite_kind kind);

#endif
