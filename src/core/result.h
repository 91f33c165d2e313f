/* What commands produce and the writers print: a report of named results, each with a verdict and typed fields. */
#ifndef SEC_CORE_RESULT_H
#define SEC_CORE_RESULT_H

#include "core/pool.h"

/* From best to worst. SEC_FINDING is printed as "fail". */
typedef enum { SEC_SKIP, SEC_PASS, SEC_INCONCLUSIVE, SEC_FINDING, SEC_ERROR } sec_verdict;

typedef enum { SEC_INTEGER, SEC_UNSIGNED, SEC_REAL, SEC_TEXT, SEC_JSON, SEC_LIST, SEC_NOTHING } sec_field_kind;

/* A key and its value. */
typedef struct sec_field {
    struct sec_field *next;
    const char *key; /* a literal; one that starts with '_' is for people only, and stays out of JSON */
    sec_field_kind kind;
    int length; /* of a list */

    union {
        int64_t integer;     /* SEC_INTEGER */
        uint64_t natural;    /* SEC_UNSIGNED */
        double real;         /* SEC_REAL */
        const char *text;    /* SEC_TEXT and SEC_JSON */
        const int64_t *list; /* SEC_LIST */
    };
} sec_field;

/* What was found about one thing, such as a kernel or a tensor. */
typedef struct sec_result {
    struct sec_result *next;
    sec_pool *pool; /* the report's */
    const char *name;
    sec_verdict verdict;
    sec_field *fields; /* in the order in which they were first put */
} sec_result;

/* The results of one command. Running out of memory while a report is filled makes its verdict an error, so no caller
 * has to test for it. */
typedef struct sec_report {
    sec_pool pool;
    const char *command;
    sec_result top; /* the fields of the whole run; for people, `_lead` opens a table and `summary` closes */

    sec_result *first;
    sec_result *last;
    sec_result spare;             /* what sec_result_begin hands out when memory has run out */
    int64_t count[SEC_ERROR + 1]; /* of the results with each verdict */

    const char *error;             /* why the command could not go on; or NULL */
    bool judges_nothing;           /* the command only informs, so it passes with no results */
    const char *const *qualifiers; /* keys that tell apart results of one name, then NULL */

    /* These shape the text for people. */
    const char *const *columns; /* if set, the results are a table of these keys */
    bool brief;                 /* results that pass are left out */

    /* If set, this is called with `context` and each result as it is added. */
    void (*listener)(void *context, const sec_result *result);
    void *context;
} sec_report;

/* Starts an empty report, which must then stay at its address. */
void sec_report_init(sec_report *report, const char *command);

/* Releases a report with all of its results. */
void sec_report_free(sec_report *report);

/* Records why the command could not go on. Only the earliest such message is kept. */
void sec_report_error(sec_report *report, const char *message);

/* Returns the worst verdict of a report. With no results, or only skipped ones, it is inconclusive. */
sec_verdict sec_report_verdict(const sec_report *report);

/* Returns a new result, never NULL, which is to be given fields and then added. The writers know the keys `message`,
 * `value`, `warning`, `saved` and `replay`, `_covered`, `_further`, `_detail`, which is printed after the name,
 * and `_hidden`, which keeps it out of the text. */
sec_result *sec_result_begin(sec_report *report, const char *name);

/* Adds a result to the report, with its verdict. The earliest result that is an error also becomes the report's. */
void sec_result_add(sec_report *report, sec_result *result, sec_verdict verdict);

/* Sets a field to a signed integer. With any sec_put_ function, a key that is put again keeps its place and takes the
 * new value. */
void sec_put_integer(sec_result *result, const char *key, int64_t value);

/* Sets a field to an unsigned integer, such as a seed. */
void sec_put_unsigned(sec_result *result, const char *key, uint64_t value);

/* Sets a field to a real number. */
void sec_put_real(sec_result *result, const char *key, double value);

/* Sets a field to a formatted text. */
void sec_put_text(sec_result *result, const char *key, const char *format, ...) SEC_PRINTF(3);

/* Sets a field to a copy of `json`, which must be one valid JSON value. */
void sec_put_json(sec_result *result, const char *key, const char *json);

/* Sets a field to a copy of a list of integers. */
void sec_put_list(sec_result *result, const char *key, const int64_t *values, int length);

/* Sets a field to no value, which is null in JSON. */
void sec_put_nothing(sec_result *result, const char *key);

/* Returns the field with that key, or NULL. */
const sec_field *sec_result_field(const sec_result *result, const char *key);

/* Returns the text of the field with that key; NULL if there is none, or if it is not a text. */
const char *sec_result_text(const sec_result *result, const char *key);

/* Returns the word by which reports give a verdict. */
const char *sec_verdict_name(sec_verdict verdict);

#endif
