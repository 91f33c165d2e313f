/* Finds the header, the label column and the text column of a table, and checks each row. */
#include "datasets/sentiment/table.h"

#include "core/text.h"
#include "datasets/sentiment/lowercase.h"
#include "datasets/sentiment/records.h"

#include <ctype.h>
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
    const char *wanted_text; /* the user's choice, in lower case; or NULL */
    const char *wanted_label;

    const sec_record *header; /* NULL if there is none */
    int64_t first_row;        /* the index of the first record that holds data */
    int label_column;
    int text_column;
} table_layout;

static int find_heading(const sec_record *record, const char *const *headings) {
    for (const char *const *heading = headings; *heading; heading++)
        for (int column = 0; column < record->field_count; column++)
            if (strcmp(record->fields[column], *heading) == 0) return column;
    return NO_COLUMN;
}

/* Returns the column that the user's choice names in a record, or else the one with a usual heading. */
static int find_column(const sec_record *record, const char *wanted, const char *const *usual_headings) {
    return find_heading(record, wanted ? (const char *const[]){wanted, NULL} : usual_headings);
}

static bool is_number(const char *wanted) {
    return wanted && wanted[strspn(wanted, "0123456789")] == '\0';
}

static bool is_header(const table_layout *layout, const sec_record *record) {
    const char *label = is_number(layout->wanted_label) ? NULL : layout->wanted_label;
    const char *text = is_number(layout->wanted_text) ? NULL : layout->wanted_text;
    if (text && find_column(record, text, text_headings) != NO_COLUMN) return true;
    return find_column(record, label, label_headings) != NO_COLUMN;
}

/* The header is the last record near the top that looks like one. Without one, the data starts at the first record with
 * two fields that are not empty, which the table must have. */
static void find_header(table_layout *layout) {
    const sec_table *table = layout->table;
    while (table->records[layout->first_row].nonempty_count < 2) layout->first_row++;

    for (int64_t k = layout->first_row; k < SEC_MIN(table->count, HEADER_SEARCH_RECORDS); k++) {
        if (table->records[k].nonempty_count < 2 || !is_header(layout, &table->records[k])) continue;

        layout->header = &table->records[k];
        layout->first_row = k + 1;
    }
}

static int fail_as_unknown_column(const table_layout *layout, const char *wanted) {
    const sec_record *top = layout->header ? layout->header : &layout->table->records[layout->first_row];
    char fields[512] = "";
    for (int k = 0; k < top->field_count; k++)
        SEC_APPEND(fields, "%s%.*s", k ? ", " : "", MAX_HEADING_LENGTH, top->fields[k]);
    return SEC_FAIL("%s has no column %s; line %" PRId64 " has %s", layout->path, wanted, top->line, fields);
}

static int choose_column(const table_layout *layout, const char *wanted, const char *const *usual_headings,
                         int *column) {
    *column = layout->header ? find_column(layout->header, wanted, usual_headings) : NO_COLUMN;

    int64_t number = 0;
    const bool is_numbered = *column == NO_COLUMN && is_number(wanted) && sec_parse_integer(wanted, &number);
    if (is_numbered && number >= 1 && number <= layout->table->width) *column = (int)number - 1;

    if (wanted && *column == NO_COLUMN) return fail_as_unknown_column(layout, wanted);
    if (!layout->header || *column < layout->table->width) return 0;
    return SEC_FAIL("%s, line %" PRId64 ": the header has more fields than the rows", layout->path,
                    layout->header->line);
}

/* Sets the first row, and the columns that the user or a header names. */
static int read_header(table_layout *layout) {
    find_header(layout);
    SEC_TRY(choose_column(layout, layout->wanted_label, label_headings, &layout->label_column));
    SEC_TRY(choose_column(layout, layout->wanted_text, text_headings, &layout->text_column));

    if (layout->label_column == NO_COLUMN || layout->label_column != layout->text_column) return 0;
    return SEC_FAIL("%s: column %d cannot hold both the text and the label", layout->path, layout->text_column + 1);
}

/* Returns the length of a label without a full stop at its end, or the zeros that end a fraction, so that "pos." is
 * "pos" and "1.0" is "1". A label that is missing has the length 0. */
static int label_length(const char *label) {
    if (strcmp(label, "nan") == 0) return 0;

    int length = (int)strlen(label);
    const bool is_fraction = strchr(label, '.') && label[strspn(label, "-0123456789.")] == '\0';
    while (is_fraction && label[length - 1] == '0') length--;
    return length > 1 && label[length - 1] == '.' ? length - 1 : length;
}

static bool are_same_label(const char *a, const char *b) {
    const int length = label_length(a);
    return label_length(b) == length && strncmp(a, b, (size_t)length) == 0;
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
        if (record->field_count != table->width || label_length(record->fields[column]) == 0) continue;

        int value = 0;
        while (value < count && !are_same_label(first_with_value[value]->fields[column], record->fields[column]))
            value++;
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

typedef struct {
    size_t bytes;
    size_t digits;
    size_t letters; /* with all that is not ASCII */
} column_size;

static column_size measure_column(const sec_table *table, int64_t first_row, int column) {
    column_size size = {0};
    for (int64_t row = first_row; row < table->count; row++) {
        const sec_record *record = &table->records[row];
        if (column >= record->field_count) continue;

        for (const unsigned char *byte = (const unsigned char *)record->fields[column]; *byte; byte++) {
            size.bytes++;
            if (isdigit(*byte)) size.digits++;
            if (isalpha(*byte) || !isascii(*byte)) size.letters++;
        }
    }
    return size;
}

/* Takes the longest column, other than the label's, for the text. One of ids or dates is none. */
static int guess_text_column(table_layout *layout) {
    column_size longest = {0};
    for (int column = 0; column < layout->table->width; column++) {
        const column_size size = measure_column(layout->table, layout->first_row, column);
        if (column != layout->label_column && size.bytes >= longest.bytes) {
            longest = size;
            layout->text_column = column;
        }
    }

    const bool is_bare_pair = !layout->header && layout->table->width == 2;
    if (is_bare_pair || longest.letters > longest.digits) return 0;
    return SEC_FAIL("%s: no column holds text; if one does, name it with --text-column", layout->path);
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
            return SEC_FAIL("%s: columns %d and %d could both hold the label; name it with --label-column",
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
    if (layout->text_column == NO_COLUMN) SEC_TRY(guess_text_column(layout));
    if (layout->label_column == NO_COLUMN) SEC_TRY(guess_label_column(layout));

    const column_values labels = count_values(table, layout->first_row, layout->label_column);
    if (labels.count > MAX_CLASSES) return SEC_FAIL("%s has more than %d labels", layout->path, MAX_CLASSES);
    if (!layout->header && starts_with_unknown_header(layout, labels.first_unique)) {
        layout->header = labels.first_unique;
        layout->first_row++;
    }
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

    if (record->fields[layout->label_column][0] == '\0' && record->fields[layout->text_column][0] != '\0')
        return SEC_FAIL("%s, line %" PRId64 ": the label is empty; NaN marks a row that has none", path, record->line);
    return 0;
}

static bool lacks_label_or_text(const table_layout *layout, const sec_record *record) {
    return label_length(record->fields[layout->label_column]) == 0 || record->fields[layout->text_column][0] == '\0';
}

static int append_row(const table_layout *layout, const sec_record *record, sec_pool *pool, sec_labelled_list *list) {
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
    if (!layout->header || record->field_count <= layout->label_column) return false;
    return strcmp(record->fields[layout->label_column], layout->header->fields[layout->label_column]) == 0;
}

/* Fails if a label occurs only once, since that is most likely a typing error. */
static int check_no_unique_label(const table_layout *layout) {
    const sec_record *unique = count_values(layout->table, layout->first_row, layout->label_column).first_unique;
    if (!unique || repeats_header(layout, unique)) return 0;

    const char *label = unique->fields[layout->label_column];
    return SEC_FAIL("%s, line %" PRId64 ": no other row has the label '%.*s'", layout->path, unique->line,
                    label_length(label), label);
}

static void append_column_name(char *text, size_t size, const table_layout *layout, int column) {
    sec_append(text, size, "column %d", column + 1);
    if (layout->header && column < layout->header->field_count)
        sec_append(text, size, " (%.40s)", layout->header->fields[column]);
}

static int describe_columns(sec_dataset *data, const table_layout *layout, int64_t incomplete_rows) {
    char line[256] = "the text is ";
    append_column_name(line, sizeof line, layout, layout->text_column);
    SEC_APPEND(line, " and the label ");
    append_column_name(line, sizeof line, layout, layout->label_column);
    if (incomplete_rows > 0) SEC_APPEND(line, "; rows left out for lack of either: %" PRId64, incomplete_rows);

    data->columns = data->columns ? sec_pool_print(&data->pool, "%s\nin %s, %s", data->columns, layout->path, line)
                                  : sec_pool_print(&data->pool, "%s", line);
    return data->columns ? 0 : SEC_FAILED;
}

static const char *in_lower_case(const char *text, sec_pool *pool) {
    char *copy = text ? sec_pool_print(pool, "%s", text) : NULL;
    if (copy) sec_lowercase(copy);
    return copy;
}

static int append_rows(sec_dataset *data, const char *path, const sec_table *table, sec_labelled_list *list) {
    table_layout layout = {
        .path = path,
        .table = table,
        .wanted_text = in_lower_case(data->settings.text_column, &data->pool),
        .wanted_label = in_lower_case(data->settings.label_column, &data->pool),
    };
    if (data->pool.failed) return SEC_FAILED;
    SEC_TRY(find_layout(&layout));

    int64_t incomplete_rows = 0;
    for (int64_t row = layout.first_row; row < table->count; row++) {
        const sec_record *record = &table->records[row];
        if (repeats_header(&layout, record)) continue;

        SEC_TRY(check_row(&layout, record));
        if (lacks_label_or_text(&layout, record))
            incomplete_rows++;
        else
            SEC_TRY(append_row(&layout, record, &data->pool, list));
    }

    if (list->count == 0) return SEC_FAIL("%s has no row with both a text and a label", path);
    SEC_TRY(check_no_unique_label(&layout));
    return describe_columns(data, &layout, incomplete_rows);
}

int sec_table_read(sec_dataset *data, const char *path, const char *text, sec_labelled_list *list) {
    sec_table table;
    int status = sec_table_parse(&table, text);
    if (status == 0) status = append_rows(data, path, &table, list);
    sec_table_free(&table);
    return status;
}
