/* Parses a text with libcsv in each dialect that people save, and keeps the result that looks most like a table. */
#include "datasets/sentiment/records.h"

#include "datasets/sentiment/lowercase.h"

#include <csv.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    unsigned char separator;
    unsigned char quote; /* 0 reads quotes as text, as TSV files mostly mean them */
} csv_dialect;

/* Of dialects that fit equally well, the earlier wins. A comma comes last, since texts often hold one. */
static const csv_dialect dialects[] = {
    {.separator = '\t', .quote = '"'}, {.separator = '\t', .quote = 0},  {.separator = ';', .quote = '"'},
    {.separator = '|', .quote = '"'},  {.separator = ',', .quote = '"'},
};

/* What libcsv's callbacks work on. */
typedef struct {
    sec_table *table;
    sec_record record;             /* the one that is being read; its line is 0 until it starts */
    char *fields[SEC_MAX_COLUMNS]; /* of that record */
    bool is_out_of_memory;
} table_builder;

/* libcsv calls this at the end of each field. `text` has no zero after it, and may be NULL if it is empty. */
static void end_field(void *text, size_t size, void *context) {
    table_builder *builder = context;
    sec_record *record = &builder->record;

    const char *start = text ? text : "";
    const char *end = start + size;
    while (start < end && isspace((unsigned char)*start)) start++;
    while (start < end && isspace((unsigned char)end[-1])) end--;

    const bool is_empty = start == end;
    if (!is_empty) record->nonempty_count++;
    if (record->field_count == SEC_MAX_COLUMNS) {
        if (!is_empty) record->is_too_wide = true;
        return;
    }

    char *field = sec_pool_print(&builder->table->pool, "%.*s", (int)(end - start), start);
    if (field) sec_lowercase(field);
    builder->fields[record->field_count++] = field;
}

static int append_record(sec_table *table, sec_record record, char *const *fields) {
    record.fields = SEC_NEW(&table->pool, char *, record.field_count);
    if (!record.fields) return SEC_FAILED;
    for (int column = 0; column < record.field_count; column++) record.fields[column] = fields[column];

    SEC_TRY(sec_grow(&table->records, table->count, sizeof record));
    table->records[table->count++] = record;
    return 0;
}

/* libcsv calls this at the end of each record. */
static void end_record(int terminator, void *context) {
    (void)terminator;

    table_builder *builder = context;
    const bool is_blank = builder->record.nonempty_count == 0;
    if (!is_blank && append_record(builder->table, builder->record, builder->fields) != 0)
        builder->is_out_of_memory = true;
    builder->record = (sec_record){0};
}

/* What libcsv may skip around a field. Its own choice includes tabs, which may be the separator. */
static int is_space(unsigned char character) {
    return character == ' ';
}

static bool start_parser(struct csv_parser *parser, csv_dialect dialect, unsigned char options) {
    if (csv_init(parser, options) != 0) return false;

    csv_set_delim(parser, dialect.separator);
    csv_set_quote(parser, dialect.quote);
    csv_set_space_func(parser, is_space);
    return true;
}

static bool is_strict_csv(const char *text, size_t size, unsigned char separator) {
    struct csv_parser parser;
    const csv_dialect dialect = {.separator = separator, .quote = '"'};
    if (!start_parser(&parser, dialect, CSV_STRICT | CSV_STRICT_FINI)) return false;

    const bool is_parsed = csv_parse(&parser, text, size, NULL, NULL, NULL) == size;
    const bool is_valid = is_parsed && csv_fini(&parser, NULL, NULL, NULL) == 0;
    csv_free(&parser);
    return is_valid;
}

/* Returns the start of the next line, or the end of the text. */
static const char *next_line(const char *line) {
    const char *end = strchrnul(line, '\n');
    return *end ? end + 1 : end;
}

/* Gives the text to the parser a line at a time, to learn on which line each record starts. */
static void parse_lines(table_builder *builder, struct csv_parser *parser, const char *text, unsigned char separator) {
    const char *record_start = text;
    int64_t line_number = 0;

    for (const char *line = text; *line; line = next_line(line)) {
        line_number++;
        const bool is_blank = line[strspn(line, " ")] == '\n';
        if (builder->record.line == 0 && !is_blank) {
            builder->record.line = line_number;
            record_start = line;
        }

        const int64_t first_line = builder->record.line;
        const char *line_end = next_line(line);
        const size_t length = (size_t)(line_end - line);
        if (csv_parse(parser, line, length, end_field, end_record, builder) != length) builder->is_out_of_memory = true;

        /* A quote that was meant as text can swallow the rows after it. So a record of several lines must be strict. */
        const bool has_ended = builder->record.line == 0 || *line_end == '\0';
        const bool has_several_lines = first_line != 0 && first_line < line_number;
        if (!has_ended || !has_several_lines || builder->table->unclosed_quote_line != 0) continue;
        if (!is_strict_csv(record_start, (size_t)(line_end - record_start), separator))
            builder->table->unclosed_quote_line = first_line;
    }
}

static void find_commonest_width(sec_table *table) {
    int64_t records_of_width[SEC_MAX_COLUMNS + 1] = {0};
    for (int64_t k = 0; k < table->count; k++) {
        const sec_record *record = &table->records[k];
        if (record->nonempty_count < 2) continue;

        const int width = record->field_count;
        records_of_width[width]++;
        if (records_of_width[width] > table->count_of_width) {
            table->width = width;
            table->count_of_width = records_of_width[width];
        }
    }
}

static int parse_in_dialect(sec_table *table, const char *text, csv_dialect dialect) {
    struct csv_parser parser;
    if (!start_parser(&parser, dialect, 0)) return SEC_FAIL("out of memory");

    table_builder builder = {.table = table};
    parse_lines(&builder, &parser, text, dialect.separator);
    csv_fini(&parser, end_field, end_record, &builder);
    csv_free(&parser);
    if (builder.is_out_of_memory || table->pool.failed) return SEC_FAIL("out of memory");

    find_commonest_width(table);
    return 0;
}

int sec_table_parse(sec_table *table, const char *text) {
    *table = (sec_table){0};

    for (int k = 0; k < SEC_COUNT(dialects); k++) {
        sec_table candidate = {0};
        const int status = parse_in_dialect(&candidate, text, dialects[k]);
        if (status == 0 && candidate.count_of_width > table->count_of_width) {
            sec_table_free(table);
            *table = candidate;
        } else {
            sec_table_free(&candidate);
        }
        SEC_TRY(status);
    }
    return 0;
}

void sec_table_free(sec_table *table) {
    free(table->records);
    sec_pool_free(&table->pool);
}
