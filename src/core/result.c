/* Builds reports. Everything in one lies in its pool. */
#include "core/result.h"

#include "core/shortage.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void sec_report_init(sec_report *report, const char *command) {
    *report = (sec_report){.command = command, .top.pool = &report->pool};
}

void sec_report_free(sec_report *report) {
    sec_pool_free(&report->pool);
}

void sec_report_error(sec_report *report, const char *message) {
    if (report->error) return;

    const char *copy = sec_pool_print(&report->pool, "%s", message);
    report->error = copy ? copy : "out of memory";
}

sec_verdict sec_report_verdict(const sec_report *report) {
    if (report->error || report->pool.failed) return SEC_ERROR;

    for (int verdict = SEC_ERROR; verdict > SEC_SKIP; verdict--)
        if (report->count[verdict] > 0) return (sec_verdict)verdict;
    return report->judges_nothing ? SEC_PASS : SEC_INCONCLUSIVE;
}

sec_result *sec_result_begin(sec_report *report, const char *name) {
    const char *name_copy = sec_pool_print(&report->pool, "%s", name);
    sec_result *result = name_copy ? SEC_NEW(&report->pool, sec_result, 1) : NULL;
    if (!result) result = &report->spare;

    *result = (sec_result){.pool = &report->pool, .name = name_copy};
    return result;
}

static void append_result(sec_report *report, sec_result *result) {
    if (report->last) {
        report->last->next = result;
    } else {
        report->first = result;
    }
    report->last = result;
}

void sec_result_add(sec_report *report, sec_result *result, sec_verdict verdict) {
    if (report->pool.failed || (verdict == SEC_FINDING && sec_shortages() > 0)) {
        sec_report_error(report, "out of memory");
        return;
    }

    if (verdict == SEC_ERROR && !report->error)
        report->error = sec_pool_print(&report->pool, "%s: %s", result->name, sec_result_text(result, "message"));

    result->verdict = verdict;
    report->count[verdict]++;
    append_result(report, result);

    if (report->listener) report->listener(report->context, result);
}

/* Returns the field with that key, which is appended if the result lacks it; NULL if memory has run out. */
static sec_field *find_or_add_field(sec_result *result, const char *key) {
    sec_field **link = &result->fields;
    while (*link && strcmp((*link)->key, key) != 0) link = &(*link)->next;

    if (!*link) *link = SEC_NEW(result->pool, sec_field, 1);
    return *link;
}

static void put_field(sec_result *result, sec_field value) {
    if (result->pool->failed) return;

    sec_field *field = find_or_add_field(result, value.key);
    if (!field) return;

    value.next = field->next;
    *field = value;
}

void sec_put_integer(sec_result *result, const char *key, int64_t value) {
    put_field(result, (sec_field){.key = key, .kind = SEC_INTEGER, .integer = value});
}

void sec_put_unsigned(sec_result *result, const char *key, uint64_t value) {
    put_field(result, (sec_field){.key = key, .kind = SEC_UNSIGNED, .natural = value});
}

void sec_put_real(sec_result *result, const char *key, double value) {
    put_field(result, (sec_field){.key = key, .kind = SEC_REAL, .real = value});
}

void sec_put_nothing(sec_result *result, const char *key) {
    put_field(result, (sec_field){.key = key, .kind = SEC_NOTHING});
}

void sec_put_text(sec_result *result, const char *key, const char *format, ...) {
    char *text;
    va_list args;
    va_start(args, format);
    const int length = vasprintf(&text, format, args);
    va_end(args);
    if (length < 0) {
        result->pool->failed = true;
        return;
    }

    const char *copy = sec_pool_print(result->pool, "%s", text);
    free(text);
    put_field(result, (sec_field){.key = key, .kind = SEC_TEXT, .text = copy});
}

void sec_put_json(sec_result *result, const char *key, const char *json) {
    const char *copy = sec_pool_print(result->pool, "%s", json);
    put_field(result, (sec_field){.key = key, .kind = SEC_JSON, .text = copy});
}

void sec_put_list(sec_result *result, const char *key, const int64_t *values, int length) {
    int64_t *copy = SEC_NEW(result->pool, int64_t, length);
    if (!copy) return;

    for (int k = 0; k < length; k++) copy[k] = values[k];
    put_field(result, (sec_field){.key = key, .kind = SEC_LIST, .length = length, .list = copy});
}

const sec_field *sec_result_field(const sec_result *result, const char *key) {
    const sec_field *field = result->fields;
    while (field && strcmp(field->key, key) != 0) field = field->next;
    return field;
}

const char *sec_result_text(const sec_result *result, const char *key) {
    const sec_field *field = sec_result_field(result, key);
    return field && field->kind == SEC_TEXT ? field->text : NULL;
}

const char *sec_verdict_name(sec_verdict verdict) {
    static const char *const names[] = {
        [SEC_SKIP] = "skip",    [SEC_PASS] = "pass",   [SEC_INCONCLUSIVE] = "inconclusive",
        [SEC_FINDING] = "fail", [SEC_ERROR] = "error",
    };
    return names[verdict];
}
