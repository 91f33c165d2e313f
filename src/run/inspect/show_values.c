/* A slice of a tensor as text: nested as NumPy prints it, as CSV, or as JSON. */
#include "core/text.h"
#include "run/inspect/show.h"

#include <ctype.h>

enum { EDGE = 3, LINE = 100, WIDEST = 26 };

typedef struct {
    sec_view *view;
    sec_style style;
    bool is_short; /* only the edges of long axes are shown */
    FILE *out;     /* NULL while measuring */
    int width, column, rank;
    int64_t shape[SEC_MAX_FILE_RANK];
} page;

/* A spreadsheet would run a text that starts like a formula. */
static void print_csv_text(FILE *out, const char *text) {
    fprintf(out, "\"%s", *text && strchr("=+-@\t\r", *text) ? "'" : "");
    for (const unsigned char *c = (const unsigned char *)text; *c; c++)
        fprintf(out, *c == '"' ? "\"%c" : iscntrl(*c) && !isspace(*c) ? "\\x%02x" : "%c", *c);
    fputc('"', out);
}

static void print_element(page *p, const void *element) {
    const secant_dtype dtype = p->view->cursor.entry->dtype;
    char text[96] = "";
    if (dtype) sec_append_element(text, sizeof text, element, dtype);
    const char *shown = dtype ? text : *(const char *const *)element;
    if (!p->out) {
        p->width = SEC_MAX(p->width, (int)SEC_MIN(strlen(text), WIDEST));
    } else if (p->style == SEC_AS_JSON_LISTS) {
        if (sec_parts(dtype) == 1 && sec_is_float(dtype))
            *text = 0, sec_append_real(text, sizeof text, (double)sec_exact_value(element, dtype, 0));
        fprintf(p->out, isdigit((unsigned char)text[strlen(text) - 1]) ? "%s" : "\"%s\"", text);
    } else if (p->style == SEC_AS_CSV && !dtype) {
        print_csv_text(p->out, shown);
    } else if (dtype) {
        p->column += fprintf(p->out, "%*s", p->width, text);
    } else {
        for (fputc('"', p->out); *shown; shown++, p->column++)
            fprintf(p->out, iscntrl((unsigned char)*shown) ? "\\x%02x" : "%c", (unsigned char)*shown);
        fputc('"', p->out);
    }
}

static void print_gap(page *p, int depth) {
    const bool is_row = depth == p->rank - 1;
    if (!p->out) return;
    if (p->style == SEC_AS_CSV)
        fputs(is_row && p->rank > 1 ? "," : "\n", p->out);
    else if (p->style == SEC_AS_JSON_LISTS)
        fputs(", ", p->out);
    else if (is_row && p->column + p->width + 2 < LINE)
        p->column += fprintf(p->out, ", ");
    else
        fprintf(p->out, ",\n%s%*s", depth < p->rank - 2 ? "\n" : "", p->column = depth + 1, "");
}

static int print_run(page *p, int64_t position, int64_t count) {
    const size_t item = sec_element_size(p->view->cursor.entry);
    int status = 0;
    for (int64_t done = 0, taken; !status && done < count; done += taken) {
        sec_pool pool = {0};
        void *values;
        taken = count - done;
        status = sec_slice_read(&p->view->slice, &p->view->cursor, position + done, &taken, &pool, &values);
        for (int64_t i = 0; !status && i < taken; i++) {
            if (done + i) print_gap(p, p->rank - 1);
            print_element(p, (char *)values + i * item);
        }
        sec_pool_free(&pool);
    }
    return status;
}

static void print_bracket(page *p, char bracket) {
    if (p->out && p->style != SEC_AS_CSV) fputc(bracket, p->out), p->column++;
}

/* `first` counts the blocks at this depth that come before. */
static int print_block(page *p, int depth, int64_t first) {
    const int64_t size = p->shape[depth];
    const bool is_cut = p->is_short && size > (int64_t)2 * EDGE;
    print_bracket(p, '[');
    for (int64_t i = 0, run; i < size; i += run) {
        if (i) print_gap(p, depth);
        run = is_cut && i == EDGE ? size - (int64_t)2 * EDGE : depth < p->rank - 1 ? 1 : is_cut ? EDGE : size;
        if (is_cut && i == EDGE)
            p->column += p->out ? fprintf(p->out, "...") : 0;
        else
            SEC_TRY(depth < p->rank - 1 ? print_block(p, depth + 1, first * size + i)
                                        : print_run(p, first * size + i, run));
    }
    print_bracket(p, ']');
    return 0;
}

int sec_view_shape(const sec_view *view, int64_t *shape) {
    int rank = 0;
    for (int axis = 0; axis < view->slice.rank; axis++)
        if (!view->slice.axis[axis].is_index) shape[rank++] = view->slice.axis[axis].count;
    return rank;
}

int sec_view_print(sec_view *view, sec_style style, FILE *out) {
    page p = {view, style, style == SEC_AS_EDGES && view->slice.count > SEC_SHOWN_WHOLE, .width = 0};
    p.rank = sec_view_shape(view, p.shape);
    if (!view->slice.count) return fputs(style == SEC_AS_CSV ? "" : "[]", out), 0;
    for (int pass = style > SEC_AS_ALL; pass < 2; pass++) {
        if (pass) p.out = out;
        SEC_TRY(p.rank ? print_block(&p, 0, 0) : print_run(&p, 0, 1));
    }
    return 0;
}
