/* Lays out results as a table, with numbers aligned to the right and everything else to the left. */
#include "report/table.h"

#include "core/text.h"
#include "report/result_text.h"

#include <inttypes.h>
#include <math.h>

enum {
    MAX_COLUMNS = 20,
    MAX_COLUMN_WIDTH = 72, /* a longer cell pushes the rest of its own row aside, and does not widen every row */
    COLUMN_GAP = 2,
    CELL_SIZE = 1024
};

typedef struct {
    const char *key; /* of the field that it shows; NULL for the column of names */
    int width;
    bool has_values;
    bool is_numeric;
} table_column;

typedef struct {
    table_column columns[MAX_COLUMNS];
    int column_count;
} table_layout;

/* Returns a field as people read it, which may be held in `buffer`. `field` may be NULL. */
static const char *field_text(const sec_field *field, char buffer[CELL_SIZE]) {
    if (!field) return "-";

    buffer[0] = '\0';
    switch (field->kind) {
    case SEC_INTEGER: sec_append(buffer, CELL_SIZE, "%" PRId64, field->integer); return buffer;
    case SEC_UNSIGNED: sec_append(buffer, CELL_SIZE, "%" PRIu64, field->natural); return buffer;
    case SEC_LIST: sec_append_list(buffer, CELL_SIZE, field->list, field->length); return buffer;
    case SEC_TEXT: return field->text;
    case SEC_REAL:
        /* Neither a NaN nor a zero shows its sign. */
        sec_append(buffer, CELL_SIZE, "%.4g", isnan(field->real) ? NAN : field->real + 0.0);
        return buffer;
    default: return "-";
    }
}

static const char *heading_text(const table_column *column) {
    if (!column->key) return "name";
    return column->key[0] == '_' ? column->key + 1 : column->key;
}

static const char *cell_text(const table_column *column, const sec_result *result, char buffer[CELL_SIZE]) {
    if (!column->key) return result->name;
    return field_text(sec_result_field(result, column->key), buffer);
}

/* Returns the column of a key, sized to fit its heading and its cells. */
static table_column measure_column(const sec_report *report, const char *key) {
    table_column column = {.key = key};
    column.width = sec_plain_width(heading_text(&column));

    for (const sec_result *result = report->first; result; result = result->next) {
        if (!sec_is_shown_in_text(report, result)) continue;

        if (key) {
            const sec_field *field = sec_result_field(result, key);
            if (!field || field->kind == SEC_NOTHING) continue;
            column.is_numeric = field->kind == SEC_INTEGER || field->kind == SEC_UNSIGNED || field->kind == SEC_REAL;
        }

        char buffer[CELL_SIZE];
        const int cell_width = sec_plain_width(cell_text(&column, result, buffer));
        column.width = SEC_MAX(column.width, SEC_MIN(cell_width, MAX_COLUMN_WIDTH));
        column.has_values = true;
    }
    return column;
}

static void add_column_if_used(table_layout *layout, const sec_report *report, const char *key) {
    const table_column column = measure_column(report, key);
    if (!column.has_values) return;

    layout->columns[layout->column_count] = column;
    layout->column_count++;
}

/* Prints a cell after `spaces_before` spaces, and returns the spaces that belong before the next cell. They are left to
 * that cell so that no line ends in spaces. */
static int print_cell(FILE *out, const table_column *column, const char *text, int spaces_before) {
    const int text_width = sec_plain_width(text);
    const int padding = SEC_MAX(0, column->width - text_width);
    const int left_padding = column->is_numeric ? padding : 0;

    fprintf(out, "%*s", spaces_before + left_padding, "");
    sec_print_plain(out, text);
    return padding - left_padding + COLUMN_GAP;
}

static void print_headings(const sec_printer *printer, const table_layout *layout) {
    if (printer->report->brief) fputs(SEC_VERDICT_INDENT, printer->out);

    int spaces = 0;
    for (int i = 0; i < layout->column_count; i++) {
        const table_column *column = &layout->columns[i];
        spaces = print_cell(printer->out, column, heading_text(column), spaces);
    }
    fputc('\n', printer->out);
}

static void print_row(const sec_printer *printer, const table_layout *layout, const sec_result *result) {
    if (printer->report->brief) sec_print_verdict_label(printer, result->verdict);

    int spaces = 0;
    for (int i = 0; i < layout->column_count; i++) {
        const table_column *column = &layout->columns[i];
        char buffer[CELL_SIZE];
        spaces = print_cell(printer->out, column, cell_text(column, result, buffer), spaces);
    }
    fputc('\n', printer->out);

    sec_print_remarks(printer->out, SEC_VERDICT_INDENT, result);
}

void sec_print_table(const sec_printer *printer) {
    const sec_report *report = printer->report;
    table_layout layout = {0};
    add_column_if_used(&layout, report, NULL);
    for (const char *const *key = report->columns; *key; key++) add_column_if_used(&layout, report, *key);
    if (layout.column_count == 0) return;

    print_headings(printer, &layout);
    for (const sec_result *result = report->first; result; result = result->next) {
        if (sec_is_shown_in_text(report, result)) print_row(printer, &layout, result);
    }
}
