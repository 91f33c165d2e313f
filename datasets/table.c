/* A table of labelled texts, whose separator, header and columns are worked out from what it holds. */
#include "core/text.h"
#include "datasets/labelled.h"

#include <csv.h>
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

enum { MOST_COLUMNS = 64, MOST_CLASSES = 256, HEADING = 24 /* bytes at most */ };

typedef struct {
    char **field;
    int fields, filled; /* all, and those that are not empty */
    int64_t line;
    bool is_too_wide;
} record;

typedef struct {
    record *records, current;
    char *fields[MOST_COLUMNS];
    int64_t count, line, open_quote;
    int width;      /* the commonest number of fields, from 2 up */
    int64_t agreed; /* the records that have it */
    sec_pool pool;
} table;

static void on_field(void *text, size_t size, void *context) {
    table *t = context;
    const char *start = text ? text : "";
    while (size && isspace((unsigned char)*start)) start++, size--;
    while (size && isspace((unsigned char)start[size - 1])) size--;
    if (t->current.fields < MOST_COLUMNS)
        t->fields[t->current.fields++] = sec_pool_print(&t->pool, "%.*s", (int)size, start);
    else
        t->current.is_too_wide |= size > 0;
    if (!t->pool.failed) sec_lower(t->fields[t->current.fields - 1]);
    t->current.filled += size > 0;
}

static void on_record(int end, void *context) {
    table *t = context;
    (void)end;
    t->current.field = SEC_NEW(&t->pool, char *, t->current.fields);
    if (t->current.filled && t->current.field &&
        !(t->pool.failed |= sec_grow(&t->records, t->count, sizeof(record)) != 0)) {
        memcpy((void *)t->current.field, (void *)t->fields, (size_t)t->current.fields * sizeof(char *));
        t->records[t->count++] = t->current;
    }
    t->current = (record){0};
}

static int is_space(unsigned char c) { return c == ' '; }

/* A quote that was meant as text can swallow the rows after it. So a record of several lines must be strict CSV. */
static bool is_strict(const char *text, size_t size, char separator) {
    struct csv_parser parser;
    if (csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI)) return false;
    csv_set_delim(&parser, (unsigned char)separator);
    csv_set_space_func(&parser, is_space);
    const bool is_valid =
        csv_parse(&parser, text, size, NULL, NULL, NULL) == size && !csv_fini(&parser, NULL, NULL, NULL);
    csv_free(&parser);
    return is_valid;
}

/* A quote of 0 reads quotes as text, as TSV files mostly mean them. */
static void parse(table *t, const char *text, char separator, char quote) {
    struct csv_parser parser;
    int64_t widths[MOST_COLUMNS + 1] = {0};
    if ((t->pool.failed = csv_init(&parser, 0) != 0)) return;
    csv_set_delim(&parser, (unsigned char)separator);
    csv_set_quote(&parser, (unsigned char)quote);
    csv_set_space_func(&parser, is_space);
    const char *start = text;
    for (size_t length; *text; text += length) {
        length = strcspn(text, "\n");
        length += text[length] != 0;
        t->line++;
        if (!t->current.line && text[strspn(text, " ")] != '\n') t->current.line = t->line, start = text;
        const int64_t began = t->current.line;
        t->pool.failed |= csv_parse(&parser, text, length, on_field, on_record, t) != length;
        const bool has_ended = !t->current.line || !text[length];
        if (has_ended && began && began < t->line && !t->open_quote &&
            !is_strict(start, (size_t)(text + length - start), separator))
            t->open_quote = began;
    }
    csv_fini(&parser, on_field, on_record, t);
    csv_free(&parser);
    for (int64_t r = 0; r < t->count; r++)
        if (t->records[r].filled > 1 && ++widths[t->records[r].fields] > t->agreed)
            t->agreed = widths[t->width = t->records[r].fields];
}

static void drop(table *t) {
    free(t->records);
    sec_pool_free(&t->pool);
}

static int column_named(const record *r, const char *const *names) {
    for (; *names; names++)
        for (int c = 0; c < r->fields; c++)
            if (strcmp(r->field[c], *names) == 0) return c;
    return -1;
}

/* Counts the values of a column up to MOST_CLASSES + 1, and finds the first record whose value is nowhere else. */
static int distinct(const table *t, int64_t first, int column, const record **lone) {
    const record *seen[MOST_CLASSES + 1];
    bool is_repeated[MOST_CLASSES + 1] = {false};
    int count = 0;
    for (const record *r = t->records + first; r < t->records + t->count && count <= MOST_CLASSES; r++) {
        int k = 0;
        if (r->fields != t->width) continue;
        while (k < count && strcmp(seen[k]->field[column], r->field[column]) != 0) k++;
        if (k < count)
            is_repeated[k] = true;
        else
            seen[count++] = r;
    }
    *lone = NULL;
    for (int k = count - 1; k >= 0; k--) *lone = is_repeated[k] ? *lone : seen[k];
    return count;
}

/* With no names to go by, the text is the longest column, and the label the one other that has few values. */
static int choose_columns(const char *path, const table *t, int64_t first, int *label, int *text) {
    const record *lone;
    double most = 0;
    for (int c = 0, is_named = *text >= 0; !is_named && c < t->width; c++) {
        double length = 0;
        for (int64_t r = first; r < t->count; r++)
            length += t->records[r].fields > c ? (double)strlen(t->records[r].field[c]) : 0;
        if (c != *label && length >= most) most = length, *text = c;
    }
    for (int c = 0, is_named = *label >= 0; !is_named && c < t->width; c++) {
        const int values = distinct(t, first + 1, c, &lone);
        if (c == *text || values < 2 || values > MOST_CLASSES || (t->width > 2 && (int64_t)2 * values > t->count))
            continue;
        if (*label >= 0)
            return SEC_FAIL("%s: columns %d and %d could both hold the label; head the right one \"label\"", path,
                            *label + 1, c + 1);
        *label = c;
    }
    return *label >= 0 ? 0
                       : SEC_FAIL("%s: no column holds from 2 to %d labels; give a table of label and text, or one "
                                  "file for each class",
                                  path, MOST_CLASSES);
}

static int take_row(const char *path, const table *t, const record *r, int label, int text, sec_pool *pool,
                    sec_labelled *row) {
    int fields = r->fields;
    if (r->is_too_wide)
        return SEC_FAIL("%s, line %" PRId64 ": it has more than %d columns", path, r->line, MOST_COLUMNS);
    while (fields > t->width && !*r->field[fields - 1]) fields--;
    if (fields > t->width || fields <= SEC_MAX(label, text))
        return SEC_FAIL("%s, line %" PRId64 ": it has %d field%s where the other rows have %d%s", path, r->line, fields,
                        fields == 1 ? "" : "s", t->width,
                        fields > t->width ? "; a text that holds the separator needs quotes" : "");
    if (!*r->field[label] || !*r->field[text])
        return SEC_FAIL("%s, line %" PRId64 ": the %s is empty", path, r->line, *r->field[label] ? "text" : "label");
    char *end = strchr(r->field[label], 0);
    if (end - r->field[label] > 1 && end[-1] == '.') end[-1] = 0;
    *row = (sec_labelled){sec_pool_print(pool, "%s", r->field[label]), sec_pool_print(pool, "%s", r->field[text]),
                          r->line};
    return pool->failed ? SEC_FAILED : 0;
}

static int take_rows(const char *path, const table *t, sec_pool *pool, sec_labelled **rows, int64_t *count) {
    static const char *const labels[] = {"label", "sentiment", "class", "target", "polarity", NULL};
    static const char *const texts[] = {"text", "sentence", "review", "phrase", "tweet", "comment", NULL};
    const record *lone;
    int64_t first = 0;
    if (t->open_quote)
        return SEC_FAIL("%s, line %" PRId64 ": a quote opens and does not close; in a quoted text, write a quote twice",
                        path, t->open_quote);
    if (t->agreed < 2)
        return SEC_FAIL("%s is not a table of label and text; give one, or one file for each class", path);
    while (t->records[first].filled < 2) first++;
    for (int64_t r = first; r < SEC_MIN(t->count, 8); r++)
        first = column_named(&t->records[r], labels) >= 0 && t->records[r].filled > 1 ? r : first;
    int label = column_named(&t->records[first], labels),
        text = label < 0 ? -1 : column_named(&t->records[first], texts);
    if (label >= t->width || text >= t->width)
        return SEC_FAIL("%s, line %" PRId64 ": the header has more fields than the rows", path, t->records[first].line);
    const char *heading = label >= 0 ? t->records[first++].field[label] : NULL;
    SEC_TRY(choose_columns(path, t, first, &label, &text));
    if (distinct(t, first, label, &lone) > MOST_CLASSES)
        return SEC_FAIL("%s has more than %d labels", path, MOST_CLASSES);
    if (lone && lone == &t->records[first] && strlen(lone->field[text]) < HEADING)
        distinct(t, ++first, label, &lone); /* a header */
    for (const record *r = t->records + first; r < t->records + t->count; r++) {
        if (heading && r->fields > label && strcmp(r->field[label], heading) == 0) { /* of a further export */
            lone = lone == r ? NULL : lone;
            continue;
        }
        SEC_TRY(sec_grow(rows, *count, sizeof **rows));
        SEC_TRY(take_row(path, t, r, label, text, pool, &(*rows)[(*count)++]));
    }
    return lone
               ? SEC_FAIL("%s, line %" PRId64 ": no other row has the label '%s'", path, lone->line, lone->field[label])
               : 0;
}

int sec_table_read(const char *path, const char *text, sec_pool *pool, sec_labelled **rows, int64_t *count) {
    static const char dialects[][2] = {{'\t', '"'}, {'\t', 0}, {';', '"'}, {'|', '"'}, {',', '"'}};
    table best = {0};
    for (int k = 0; k < SEC_COUNT(dialects) && !best.pool.failed; k++) {
        table t = {0};
        parse(&t, text, dialects[k][0], dialects[k][1]);
        const bool is_better = t.agreed > best.agreed || t.pool.failed;
        drop(is_better ? &best : &t);
        if (is_better) best = t;
    }
    int status = best.pool.failed ? SEC_FAIL("out of memory") : take_rows(path, &best, pool, rows, count);
    drop(&best);
    return status;
}
