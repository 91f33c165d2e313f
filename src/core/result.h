/* What commands produce and the writers print: a report of named results, each with a verdict and typed fields. */
#ifndef SEC_CORE_RESULT_H
#define SEC_CORE_RESULT_H

#include "core/pool.h"

/* From best to worst. */
typedef enum { SEC_SKIP, SEC_PASS, SEC_INCONCLUSIVE, SEC_FINDING, SEC_ERROR } sec_verdict;

typedef struct sec_field {
    struct sec_field *next;
    const char *key; /* a literal; one that starts with '_' is for people only, and stays out of JSON */
    enum { SEC_INTEGER, SEC_UNSIGNED, SEC_REAL, SEC_TEXT, SEC_JSON, SEC_LIST, SEC_NOTHING } kind;
    int length; /* of a list */
    union {
        int64_t integer;
        uint64_t natural;
        double real;
        const char *text;
        const int64_t *list;
    };
} sec_field;

typedef struct sec_result {
    struct sec_result *next;
    sec_pool *pool;
    const char *name;
    sec_verdict verdict;
    sec_field *fields;
} sec_result;

/* Running out of memory while a report is filled makes its verdict an error, so no caller has to test for it. */
typedef struct sec_report {
    sec_pool pool;
    const char *command;
    sec_result top; /* the fields of the whole run; `summary` is the closing line for people */
    sec_result *first, *last, spare;
    int64_t count[SEC_ERROR + 1];
    const char *error;             /* why the command could not go on */
    bool judges_nothing;           /* so it passes with no results */
    const char *const *qualifiers; /* keys that tell apart results of one name, then NULL */
    /* For people: `columns` makes a table of those keys, and `brief` leaves passes out. */
    const char *const *columns;
    bool brief;
    void (*listener)(void *context, const sec_result *result);
    void *context;
} sec_report;

void sec_report_init(sec_report *report, const char *command);
void sec_report_free(sec_report *report);
void sec_report_error(sec_report *report, const char *message);

/* The worst verdict; inconclusive when nothing passed. */
sec_verdict sec_report_verdict(const sec_report *report);

/* A result is begun, given fields, then added with its verdict. The writers know `message`, `value`, `warning`,
 * `saved`, `replay`, and `_detail`, which follows the name. The first result that is an error also becomes the
 * report's. */
sec_result *sec_result_begin(sec_report *report, const char *name);
void sec_result_add(sec_report *report, sec_result *result, sec_verdict verdict);

void sec_put_integer(sec_result *result, const char *key, int64_t value);
void sec_put_unsigned(sec_result *result, const char *key, uint64_t value);
void sec_put_real(sec_result *result, const char *key, double value);
void sec_put_text(sec_result *result, const char *key, const char *format, ...) SEC_PRINTF(3);
void sec_put_json(sec_result *result, const char *key, const char *json); /* one valid JSON value */
void sec_put_list(sec_result *result, const char *key, const int64_t *values, int length);
void sec_put_nothing(sec_result *result, const char *key);

const sec_field *sec_result_field(const sec_result *result, const char *key);

/* NULL if there is no such text field. */
const char *sec_result_text(const sec_result *result, const char *key);

const char *sec_verdict_name(sec_verdict verdict);

#endif
