/* Comparing the attributes of two entries. */
#ifndef SEC_RUN_DIFF_ATTRIBUTES_H
#define SEC_RUN_DIFF_ATTRIBUTES_H

#include "core/option.h"
#include "run/diff/pair.h"
#include "run/diff/ranking.h"

/* The comparison of all the attributes of two files. */
typedef struct {
    const sec_words *ignored; /* globs, each for NAME or for OWNER@NAME */
    bool has_secant_file;     /* then the attributes that Secant writes for its own bookkeeping are ignored too */
    sec_report *report;
    sec_diff_ranking *ranking;
    int64_t difference_count;
} sec_attribute_diff;

/* Adds a finding to the ranking for each attribute of a pair that differs, or that only one side has. It compares
 * nothing if the files have different formats, since those differ in what attributes they can hold. Attributes that
 * cannot be read make the report an error, and the comparison goes on. */
int sec_diff_attributes(sec_attribute_diff *diff, const sec_diff_pair *pair);

#endif
