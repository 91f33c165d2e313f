/* A suite: the entries of a nightly run, as secant-nightly(1) describes its file. */
#ifndef SEC_RUN_NIGHTLY_SUITE_H
#define SEC_RUN_NIGHTLY_SUITE_H

#include "core/option.h"

/* What is not set is empty, or 0. */
typedef struct {
    const char *name;
    int line;
    sec_words run, golden, requires, after;
    const char *known;
    double timeout, loss;
    int64_t resume;
} sec_entry_of_suite;

typedef struct {
    const char *path, *folder; /* the second is absolute */
    sec_entry_of_suite *entry;
    int64_t entries;
    sec_pool pool;
} sec_suite;

/* Fails, without running anything, if the words are not a command that could run. */
typedef int (*sec_vet)(const sec_words *words);

/* A message names the file, the line and the cause. A suite is closed even if opening it failed. */
int sec_suite_open(sec_suite *suite, const char *path, sec_vet vet);

/* The same for text that is already in memory, which is cut up. */
int sec_suite_parse(sec_suite *suite, char *text, sec_vet vet);
void sec_suite_close(sec_suite *suite);

/* The place of an entry, or -1. Case does not count. */
int64_t sec_suite_find(const sec_suite *suite, const char *name);

/* The value of a flag among a command's words: "" if it has none, and NULL if the flag is not there. */
const char *sec_flag_value(const sec_words *words, const char *flag);

#endif
