/* Finds the header, the label column and the text column of a table, and checks each row. */
#include "datasets/sentiment/table.h"

#include "datasets/sentiment/records.h"

#include <inttypes.h>
#include <string.h>

enum {
    MAX_CLASSES = 256,
    HEADER_SEARCH_RECORDS = 8, /* a title or notes may stand above the header */
    MAX_HEADING_LENGTH = 23    /* in bytes; a longer field is taken for a text */
};

enum { NO_COLUMN = -1 };

/* The headings that are understood, the most telling first. */
static const char *const label_headings[] = {"label", "sentiment", "class", "target", "polarity", NULL};
static const char *const text_headings[] = {"text", "sentence", "review", "phrase", "tweet", "comment", NULL};

/* A table, and what has been worked out about it. */
typedef struct {
    const char *path;
    const sec_table *table;
    int64_t first_row; /* the index of the first record that holds data */
    int label_column;
    int text_column;
    const char *label_heading; /* NULL unless the table has a header that is understood */
} table_layout;

static int find_heading(const sec_record *record, const char *const *headings) {
    for (const char *const *heading = headings; *heading; heading++)
        for (int column = 0; column < record->field_count; column++)
            if (strcmp(record->fields[column], *heading) == 0) return column;
    return NO_COLUMN;
}

/* Returns the index of the header: the last record near the top that heads a label column. If there is none, returns
 * that of the first record with two fields that are not empty, which the table must have. */
static int64_t find_start(const sec_table *table) {
    int64_t first_full = 0;
    while (table->records[first_full].nonempty_count < 2) first_full++;

    int64_t start = first_full;
    for (int64_t k = first_full; k < SEC_MIN(table->count, HEADER_SEARCH_RECORDS); k++) {
        const sec_record *record = &table->records[k];
        if (record->nonempty_count >= 2 && find_heading(record, label_headings) != NO_COLUMN) start = k;
    }
    return start;
}

/* Sets the first row, and the columns that a header names. */
static int read_header(table_layout *layout) {
    const sec_table *table = layout->table;
    layout->first_row = find_start(table);

    const sec_record *header = &table->records[layout->first_row];
    layout->label_column = find_heading(header, label_headings);
    if (layout->label_column == NO_COLUMN) return 0;

    layout->text_column = find_heading(header, text_headings);
    if (layout->label_column >= table->width || layout->text_column >= table->width)
        return SEC_FAIL("%s, line %" PRId64 ": the header has more fields than the rows", layout->path, header->line);

    layout->label_heading = header->fields[layout->label_column];
    layout->first_row++;
    return 0;
}

typedef struct {
    int count;                      /* of distinct values, up to MAX_CLASSES + 1 */
    const sec_record *first_unique; /* the first record whose value no other has; or NULL */
} column_values;

/* Counts the values of a column, over the records from `first_row` on that have the table's width. */
static column_values count_values(const sec_table *table, int64_t first_row, int column) {
    const sec_record *first_with_value[MAX_CLASSES + 1];
    bool is_repeated[MAX_CLASSES + 1] = {false};
    int count = 0;

    for (int64_t row = first_row; row < table->count; row++) {
        const sec_record *record = &table->records[row];
        if (record->field_count != table->width) continue;

        int value = 0;
        while (value < count && strcmp(first_with_value[value]->fields[column], record->fields[column]) != 0) value++;
        if (value < count)
            is_repeated[value] = true;
        else
            first_with_value[count++] = record;

        if (count > MAX_CLASSES) break;
    }

    for (int value = 0; value < count; value++)
        if (!is_repeated[value]) return (column_values){.count = count, .first_unique = first_with_value[value]};
    return (column_values){.count = count};
}

static size_t column_bytes(const sec_table *table, int64_t first_row, int column) {
    size_t bytes = 0;
    for (int64_t row = first_row; row < table->count; row++) {
        const sec_record *record = &table->records[row];
        if (column < record->field_count) bytes += strlen(record->fields[column]);
    }
    return bytes;
}

/* Takes the longest column, other than the label's, for the text. */
static void guess_text_column(table_layout *layout) {
    size_t most_bytes = 0;
    for (int column = 0; column < layout->table->width; column++) {
        const size_t bytes = column_bytes(layout->table, layout->first_row, column);
        if (column != layout->label_column && bytes >= most_bytes) {
            most_bytes = bytes;
            layout->text_column = column;
        }
    }
}

static bool could_hold_labels(const table_layout *layout, int column) {
    const sec_table *table = layout->table;

    /* The first row is left out, as it may be a header that is not understood. */
    const int64_t values = count_values(table, layout->first_row + 1, column).count;
    if (values < 2 || values > MAX_CLASSES) return false;

    /* Where there is a choice of columns, one whose values mostly differ holds ids or the like. */
    return table->width <= 2 || 2 * values <= table->count;
}

/* Takes the one column, other than the text's, that has few values for the label. */
static int guess_label_column(table_layout *layout) {
    for (int column = 0; column < layout->table->width; column++) {
        if (column == layout->text_column || !could_hold_labels(layout, column)) continue;

        if (layout->label_column != NO_COLUMN)
            return SEC_FAIL("%s: columns %d and %d could both hold the label; head the right one \"label\"",
                            layout->path, layout->label_column + 1, column + 1);
        layout->label_column = column;
    }

    if (layout->label_column == NO_COLUMN)
        return SEC_FAIL(
            "%s: no column holds from 2 to %d labels; give a table of label and text, or one file for each class",
            layout->path, MAX_CLASSES);
    return 0;
}

/* Returns whether the first row is a header after all: no other row has its label, and its text is short. */
static bool starts_with_unknown_header(const table_layout *layout, const sec_record *first_unique) {
    const bool is_first_row = first_unique && first_unique == &layout->table->records[layout->first_row];
    return is_first_row && strlen(first_unique->fields[layout->text_column]) <= MAX_HEADING_LENGTH;
}

static int find_layout(table_layout *layout) {
    const sec_table *table = layout->table;
    if (table->unclosed_quote_line != 0)
        return SEC_FAIL("%s, line %" PRId64 ": a quote opens and does not close; in a quoted text, write a quote twice",
                        layout->path, table->unclosed_quote_line);
    if (table->count_of_width < 2)
        return SEC_FAIL("%s is not a table of label and text; give one, or one file for each class", layout->path);

    SEC_TRY(read_header(layout));
    if (layout->text_column == NO_COLUMN) guess_text_column(layout);
    if (layout->label_column == NO_COLUMN) SEC_TRY(guess_label_column(layout));

    const column_values labels = count_values(table, layout->first_row, layout->label_column);
    if (labels.count > MAX_CLASSES) return SEC_FAIL("%s has more than %d labels", layout->path, MAX_CLASSES);
    if (starts_with_unknown_header(layout, labels.first_unique)) layout->first_row++;
    return 0;
}

static int check_row(const table_layout *layout, const sec_record *record) {
    const char *path = layout->path;
    const int width = layout->table->width;
    if (record->is_too_wide)
        return SEC_FAIL("%s, line %" PRId64 ": it has more than %d columns", path, record->line, SEC_MAX_COLUMNS);

    /* Empty fields beyond the table's width do no harm. */
    int fields = record->field_count;
    while (fields > width && record->fields[fields - 1][0] == '\0') fields--;

    const bool has_too_many = fields > width;
    const bool has_too_few = fields <= SEC_MAX(layout->label_column, layout->text_column);
    if (has_too_many || has_too_few)
        return SEC_FAIL("%s, line %" PRId64 ": it has %d field%s where the other rows have %d%s", path, record->line,
                        fields, fields == 1 ? "" : "s", width,
                        has_too_many ? "; a text that holds the separator needs quotes" : "");

    if (record->fields[layout->label_column][0] == '\0')
        return SEC_FAIL("%s, line %" PRId64 ": the label is empty", path, record->line);
    if (record->fields[layout->text_column][0] == '\0')
        return SEC_FAIL("%s, line %" PRId64 ": the text is empty", path, record->line);
    return 0;
}

/* Returns the length of a label without a full stop at its end, so that "pos." is "pos". */
static int label_length(const char *label) {
    const int length = (int)strlen(label);
    return length > 1 && label[length - 1] == '.' ? length - 1 : length;
}

static int append_row(const table_layout *layout, const sec_record *record, sec_pool *pool, sec_labelled_list *list) {
    SEC_TRY(check_row(layout, record));

    const char *label = record->fields[layout->label_column];
    const sec_labelled_text row = {
        .label = sec_pool_print(pool, "%.*s", label_length(label), label),
        .text = sec_pool_print(pool, "%s", record->fields[layout->text_column]),
        .line = record->line,
    };
    if (pool->failed) return SEC_FAILED;
    return sec_labelled_append(list, row);
}

/* Returns whether a record repeats the header, as it does where several exports were joined into one file. */
static bool repeats_header(const table_layout *layout, const sec_record *record) {
    if (!layout->label_heading || record->field_count <= layout->label_column) return false;
    return strcmp(record->fields[layout->label_column], layout->label_heading) == 0;
}

/* Fails if a label occurs only once, since that is most likely a typing error. */
static int check_no_unique_label(const table_layout *layout) {
    const sec_record *unique = count_values(layout->table, layout->first_row, layout->label_column).first_unique;
    if (!unique || repeats_header(layout, unique)) return 0;

    const char *label = unique->fields[layout->label_column];
    return SEC_FAIL("%s, line %" PRId64 ": no other row has the label '%.*s'", layout->path, unique->line,
                    label_length(label), label);
}

static int append_rows(const char *path, const sec_table *table, sec_pool *pool, sec_labelled_list *list) {
    table_layout layout = {.path = path, .table = table, .label_column = NO_COLUMN, .text_column = NO_COLUMN};
    SEC_TRY(find_layout(&layout));

    for (int64_t row = layout.first_row; row < table->count; row++) {
        const sec_record *record = &table->records[row];
        if (!repeats_header(&layout, record)) SEC_TRY(append_row(&layout, record, pool, list));
    }
    return check_no_unique_label(&layout);
}

int sec_table_read(const char *path, const char *text, sec_pool *pool, sec_labelled_list *list) {
    sec_table table;
    int status = sec_table_parse(&table, text);
    if (status == 0) status = append_rows(path, &table, pool, list);
    sec_table_free(&table);
    return status;
}
