/* The streams that a report's body is written to. */
#include "report/body.h"

#include "report/escape.h"

static void print_pending_character(sec_printer *printer) {
    const char leading_byte = printer->pending_character[0];
    const bool is_printable_ascii = printer->pending_size == 1 && leading_byte >= ' ' && leading_byte <= '~';

    /* Nearly every character is printable ASCII, for which putc is much faster. */
    if (is_printable_ascii) {
        putc(leading_byte, printer->out);
    } else {
        const sec_escape_rules rules = {.allowed_controls = "\n\t"};
        sec_print_escaped(printer->out, printer->pending_character, printer->pending_size, rules);
    }
    printer->pending_size = 0;
}

/* Prints each character only once the next has begun, since the stream's buffer may cut a character in two. */
static ssize_t write_escaped(void *context, const char *text, size_t size) {
    sec_printer *printer = context;
    for (size_t i = 0; i < size; i++) {
        const bool continues_pending = sec_utf8_is_continuation(text[i]) && printer->pending_size < SEC_UTF8_MAX_LENGTH;
        if (!continues_pending) print_pending_character(printer);

        printer->pending_character[printer->pending_size] = text[i];
        printer->pending_size++;
    }
    return (ssize_t)size;
}

/* Prints the last character, and on a terminal ends its line. */
static int close_escaped(void *context) {
    sec_printer *printer = context;
    const bool ends_in_mid_line = printer->pending_size > 0 && printer->pending_character[0] != '\n';

    print_pending_character(printer);
    if (printer->is_terminal && ends_in_mid_line) fputc('\n', printer->out);
    return 0;
}

static ssize_t write_unchanged(void *context, const char *text, size_t size) {
    const sec_printer *printer = context;
    return (ssize_t)fwrite(text, 1, size, printer->out);
}

FILE *sec_printer_body(sec_printer *printer, bool is_data) {
    FILE *body;
    if (printer->format != SEC_AS_TEXT)
        body = open_memstream(&printer->body, &printer->body_size);
    else if (is_data && !printer->is_terminal)
        body = fopencookie(printer, "w", (cookie_io_functions_t){.write = write_unchanged});
    else
        body = fopencookie(printer, "w", (cookie_io_functions_t){.write = write_escaped, .close = close_escaped});

    if (!body) sec_set_message("out of memory");
    return body;
}
