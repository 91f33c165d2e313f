/* A suite: the entries of a nightly run. secant-nightly(1) describes its file. */
#ifndef SEC_RUN_NIGHTLY_SUITE_H
#define SEC_RUN_NIGHTLY_SUITE_H

#include "run/nightly/words.h"

enum { SEC_MOST_ENTRIES = 4096 };

/* One section of the file, for one of its files, devices and dtypes. After `line` come its keys, which are empty, NULL
 * or 0 where they are not set. */
typedef struct {
    const char *name;
    const char *section;  /* the name in the file */
    sec_word_role *roles; /* of the words of `run` */
    const char *problem;  /* why it cannot run; or NULL */
    int line;             /* of the [NAME] */

    sec_words run;      /* a command, starting with its name */
    double timeout;     /* in seconds, for the whole entry */
    sec_words requires; /* devices that must be present */
    sec_words after;    /* the names of earlier entries that must pass first */
    const char *known;  /* why the entry is known to fail */
    double loss;        /* the validation loss that training must reach */
    sec_words golden;   /* a checkpoint that training must match, and then flags for `diff` */
    int64_t resume;     /* the step at which a second training run is stopped and resumed */
    sec_words build;    /* a command of any program, which runs first */
    sec_words files;
    sec_words devices;
    sec_words dtypes;
} sec_suite_entry;

typedef struct {
    const char *path;
    const char *folder; /* the absolute path of the folder that holds the file */
    sec_suite_entry *entry;
    int64_t entries;
    sec_pool pool;
} sec_suite;

/* Fails, without running anything, if the words are not a command that could run. Otherwise gives each word's role. */
typedef int (*sec_command_validator)(const sec_words *words, sec_word_role *roles);

/* Releases a suite. */
void sec_suite_close(sec_suite *suite);

/* Returns the position of the entry with that name, in upper or lower case, or -1. */
int64_t sec_suite_find(const sec_suite *suite, const char *name);

/* Returns whether one entry's key `after` names another, or its section. */
bool sec_comes_after(const sec_suite_entry *later, const sec_suite_entry *earlier);

/* Returns the value of a flag among a command's words: "" if it has none, and NULL if the flag is not there. */
const char *sec_flag_value(const sec_words *words, const char *flag);

#endif
