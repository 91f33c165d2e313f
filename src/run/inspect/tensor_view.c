/* Reads a slice of a tensor piece by piece, and prints it as NumPy does, as CSV, or as JSON. */
#include "run/inspect/tensor_view.h"

#include "core/text.h"
#include "verify/compare/stats.h"

#include <ctype.h>
#include <string.h>

enum {
    ABBREVIATION_THRESHOLD = 1000, /* a view with more elements than this is abbreviated, as in NumPy */
    EDGE_ITEMS = 3,                /* what is then shown at each end of an axis */
    LINE_WIDTH = 100,
    MAX_NUMBER_WIDTH = 26, /* a wider number, such as a complex one, does not widen all the others */
    NUMBER_SIZE = 96
};

/* The nested styles align their numbers, so they go over the view once to find the widest before they print. */
typedef enum { PASS_MEASURE, PASS_PRINT } view_pass;

typedef struct {
    sec_tensor_view *view;
    int rank;
    int64_t shape[SEC_MAX_FILE_RANK];

    sec_view_style style;
    bool abbreviates;
    view_pass pass;
    int number_width;

    FILE *out;
    int column;           /* of the line that is being printed */
    bool needs_separator; /* before the next element of the row */
} view_printer;

int sec_view_shape(const sec_tensor_view *view, int64_t *shape) {
    int rank = 0;
    for (int axis = 0; axis < view->slice.rank; axis++) {
        if (view->slice.axis[axis].is_index) continue;
        shape[rank] = view->slice.axis[axis].count;
        rank++;
    }
    return rank;
}

int sec_view_read(sec_tensor_view *view, int64_t first, int64_t count, sec_view_visitor visit, void *context) {
    const int64_t end = first + count;
    int64_t position = first;
    while (position < end) {
        sec_pool pool = {0};
        void *elements;
        int64_t piece_length = end - position;
        const int status = sec_slice_read(&view->slice, &view->cursor, position, &piece_length, &pool, &elements);
        if (!status) visit(context, view->cursor.entry, elements, piece_length);
        sec_pool_free(&pool);
        if (status) return status;

        position += piece_length;
    }
    return 0;
}

/* Prints a bracket or an ellipsis, which CSV does not have. */
static void print_punctuation(view_printer *printer, const char *text) {
    if (printer->pass == PASS_MEASURE || printer->style == SEC_VIEW_CSV) return;

    fputs(text, printer->out);
    printer->column += (int)strlen(text);
}

/* Prints a comma, and breaks the line between rows and in a row that has filled it. Matrices get a blank line too. */
static void print_nested_separator(view_printer *printer, int axis) {
    static const char comma[] = ", ";
    const bool is_within_row = axis == printer->rank - 1;
    const bool next_fits_on_line = printer->column + (int)strlen(comma) + printer->number_width < LINE_WIDTH;
    if (is_within_row && next_fits_on_line) {
        print_punctuation(printer, comma);
        return;
    }

    const bool is_between_matrices = axis < printer->rank - 2;
    const int open_brackets = axis + 1;
    fprintf(printer->out, ",\n%s%*s", is_between_matrices ? "\n" : "", open_brackets, "");
    printer->column = open_brackets;
}

/* Prints what stands between two neighbours along an axis. */
static void print_separator(view_printer *printer, int axis) {
    if (printer->pass == PASS_MEASURE) return;

    if (printer->style == SEC_VIEW_CSV) {
        /* A vector is printed as a column. */
        const bool is_within_row = printer->rank > 1 && axis == printer->rank - 1;
        fputc(is_within_row ? ',' : '\n', printer->out);
    } else if (printer->style == SEC_VIEW_JSON) {
        fputs(", ", printer->out);
    } else {
        print_nested_separator(printer, axis);
    }
}

static void print_csv_text(FILE *out, const char *text) {
    fputc('"', out);

    /* A spreadsheet would run a text that starts like a formula. */
    const bool looks_like_formula = text[0] != '\0' && strchr("=+-@\t\r", text[0]);
    if (looks_like_formula) fputc('\'', out);

    for (const unsigned char *next = (const unsigned char *)text; *next; next++) {
        if (*next == '"')
            fputs("\"\"", out);
        else if (iscntrl(*next) && !isspace(*next))
            fprintf(out, "\\x%02x", *next);
        else
            fputc(*next, out);
    }
    fputc('"', out);
}

static void print_quoted_text(FILE *out, const char *text) {
    fputc('"', out);
    for (const unsigned char *next = (const unsigned char *)text; *next; next++) {
        if (iscntrl(*next))
            fprintf(out, "\\x%02x", *next);
        else
            fputc(*next, out);
    }
    fputc('"', out);
}

static void print_text(view_printer *printer, const char *text) {
    if (printer->pass == PASS_MEASURE) return;

    if (printer->style == SEC_VIEW_CSV) {
        print_csv_text(printer->out, text);
    } else {
        print_quoted_text(printer->out, text);
        printer->column += (int)strlen(text);
    }
}

/* Prints a real float with the digits of a double, since that is what a reader of JSON makes of it. What JSON has no
 * number for, such as nan or a complex number, is printed as a string. */
static void print_json_number(FILE *out, const void *element, secant_dtype dtype) {
    char text[NUMBER_SIZE] = "";
    if (sec_is_float(dtype) && sec_parts(dtype) == 1)
        sec_append_real(text, sizeof text, (double)sec_exact_value(element, dtype, 0));
    else
        sec_append_element(text, sizeof text, element, dtype);

    const bool is_json_number = isdigit((unsigned char)text[strlen(text) - 1]);
    if (is_json_number)
        fputs(text, out);
    else
        fprintf(out, "\"%s\"", text);
}

static void print_number(view_printer *printer, const void *element, secant_dtype dtype) {
    if (printer->style == SEC_VIEW_JSON) {
        print_json_number(printer->out, element, dtype);
        return;
    }

    char text[NUMBER_SIZE] = "";
    sec_append_element(text, sizeof text, element, dtype);
    if (printer->pass == PASS_MEASURE) {
        const int width = (int)SEC_MIN(strlen(text), MAX_NUMBER_WIDTH);
        printer->number_width = SEC_MAX(printer->number_width, width);
    } else if (printer->style == SEC_VIEW_CSV) {
        fputs(text, printer->out);
    } else {
        printer->column += fprintf(printer->out, "%*s", printer->number_width, text);
    }
}

static void print_piece_of_row(void *context, const sec_entry *entry, const void *elements, int64_t count) {
    view_printer *printer = context;
    for (int64_t i = 0; i < count; i++) {
        if (printer->needs_separator) print_separator(printer, printer->rank - 1);
        printer->needs_separator = true;

        const void *element = (const char *)elements + i * sec_element_size(entry);
        if (entry->dtype)
            print_number(printer, element, entry->dtype);
        else
            print_text(printer, *(const char *const *)element);
    }
}

/* Prints `count` elements of one row, from the row-major position `first`. */
static int print_elements(view_printer *printer, int64_t first, int64_t count) {
    printer->needs_separator = false;
    return sec_view_read(printer->view, first, count, print_piece_of_row, printer);
}

static int print_list(view_printer *printer, int axis, int64_t list_index);

/* Prints `count` items of a list along an axis: elements on the last axis, and lists on any other. `first` is the
 * row-major position of the first item, in the shape that ends with this axis. */
static int print_items(view_printer *printer, int axis, int64_t first, int64_t count) {
    if (axis == printer->rank - 1) return print_elements(printer, first, count);

    for (int64_t i = 0; i < count; i++) {
        if (i > 0) print_separator(printer, axis);
        SEC_TRY(print_list(printer, axis + 1, first + i));
    }
    return 0;
}

/* Prints one of the lists along an axis, in brackets. `list_index` counts those that come before it in the view. */
static int print_list(view_printer *printer, int axis, int64_t list_index) {
    const int64_t length = printer->shape[axis];
    const int64_t first = list_index * length;

    print_punctuation(printer, "[");
    if (printer->abbreviates && length > (int64_t)2 * EDGE_ITEMS) {
        SEC_TRY(print_items(printer, axis, first, EDGE_ITEMS));
        print_separator(printer, axis);
        print_punctuation(printer, "...");
        print_separator(printer, axis);
        SEC_TRY(print_items(printer, axis, first + length - EDGE_ITEMS, EDGE_ITEMS));
    } else {
        SEC_TRY(print_items(printer, axis, first, length));
    }
    print_punctuation(printer, "]");
    return 0;
}

static int run_pass(view_printer *printer, view_pass pass) {
    printer->pass = pass;
    const bool is_scalar = printer->rank == 0;
    return is_scalar ? print_elements(printer, 0, 1) : print_list(printer, 0, 0);
}

int sec_view_print(sec_tensor_view *view, sec_view_style style, FILE *out) {
    if (view->slice.count == 0) {
        if (style != SEC_VIEW_CSV) fputs("[]", out);
        return 0;
    }

    view_printer printer = {
        .view = view,
        .style = style,
        .abbreviates = style == SEC_VIEW_ABBREVIATED && view->slice.count > ABBREVIATION_THRESHOLD,
        .out = out,
    };
    printer.rank = sec_view_shape(view, printer.shape);

    const bool aligns_numbers = style == SEC_VIEW_ABBREVIATED || style == SEC_VIEW_FULL;
    if (aligns_numbers) SEC_TRY(run_pass(&printer, PASS_MEASURE));
    return run_pass(&printer, PASS_PRINT);
}
