/* The fields of a result that is about an entry of a file, as `ls`, `scan`, `show` and `diff` report them. */
#ifndef SEC_RUN_COMMON_ENTRY_RESULT_H
#define SEC_RUN_COMMON_ENTRY_RESULT_H

#include "core/result.h"
#include "store/file.h"
#include "verify/compare/stats.h"

/* Begins a result with an entry's name, type and shape, and the target if it has one. */
sec_result *sec_begin_entry_result(sec_report *report, const sec_entry *entry);

/* Puts a tensor's counts of NaN and Inf into a result, and if its elements are numbers the other statistics too. */
void sec_put_stats(sec_result *result, const sec_entry *entry, const sec_stats *stats);

/* Puts the index of the element at a row-major position into a result, as the field `index`. */
void sec_put_element_index(sec_result *result, const sec_entry *entry, int64_t position);

/* Appends the index of the element at a row-major position to a text, as in "[2, 3]". */
void sec_append_element_index(char *text, size_t size, const sec_entry *entry, int64_t position);

#endif
