/* Settings described by a table, so that flags, help and stored configurations share one definition. */
#ifndef SEC_CORE_OPTION_H
#define SEC_CORE_OPTION_H

#include "core/pool.h"

typedef struct {
    const char **item;
    int count;
} sec_words;

/* The field that each kind fills is named beside it. */
typedef enum {
    SEC_SWITCH, /* bool */
    SEC_WHOLE,  /* int64_t */
    SEC_NUMBER, /* double */
    SEC_CHOICE, /* int, the place in `choices` */
    SEC_DTYPE,  /* secant_dtype */
    SEC_WORD,   /* const char * */
    SEC_REPEATS /* sec_words */
} sec_option_kind;

/* A table has at most 64 rows, and ends with one that has no name. */
typedef struct {
    const char *name, *value, *help;
    sec_option_kind kind;
    size_t offset;
    double min, max;
    const char *const *choices; /* ends with NULL */
    int tag;                    /* for the table's owner */
} sec_option;

/* Parses `text` into the option's field of `settings`. Texts are copied into the pool. */
int sec_option_set(const sec_option *option, void *settings, const char *text, sec_pool *pool);

/* Appends the field's value as sec_option_set reads it; nothing for a word that is not set. */
void sec_option_append(char *text, size_t size, const sec_option *option, const void *settings);

#endif
