/* Settings described by a table, so that flags, help and stored configurations share one definition. */
#ifndef SEC_CORE_OPTION_H
#define SEC_CORE_OPTION_H

#include "core/pool.h"

/* A list of strings. */
typedef struct {
    const char **item;
    int count;
} sec_words;

/* Beside each kind of option stands the type of the field that it fills. */
typedef enum {
    SEC_SWITCH, /* bool */
    SEC_WHOLE,  /* int64_t */
    SEC_NUMBER, /* double */
    SEC_CHOICE, /* int, the position in `choices` */
    SEC_DTYPE,  /* secant_dtype */
    SEC_WORD,   /* const char * */
    SEC_REPEATS /* sec_words, to which each use of the option adds one */
} sec_option_kind;

/* One row of a table. A table has at most 64 rows, so that a uint64_t can tell which were given, and ends with a row
 * that has no name. */
typedef struct {
    const char *name;  /* without the "--" */
    const char *value; /* what stands for the value in the help, such as "FILE"; or NULL */
    const char *help;
    sec_option_kind kind;
    size_t offset; /* of the field in the settings */
    double min;    /* the range of SEC_WHOLE and SEC_NUMBER, with both ends included */
    double max;
    const char *const *choices; /* of SEC_CHOICE, or for the help of a SEC_WORD; ends with NULL */
    int tag;                    /* for the table's owner to use */
} sec_option;

/* Parses `text` into the option's field of `settings`. Texts are copied into the pool. */
int sec_option_set(const sec_option *option, void *settings, const char *text, sec_pool *pool);

/* Appends the value of the option's field, in a form that sec_option_set reads. Appends nothing for a SEC_WORD that is
 * not set, or for SEC_REPEATS. */
void sec_option_append(char *text, size_t size, const sec_option *option, const void *settings);

#endif
