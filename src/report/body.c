/* Free text that a command prints in place of results, such as generated text or a tensor's values. */
#include "report/writers.h"

#include <string.h>

/* A character that the buffer has cut in two waits for its other half. */
static ssize_t write_safely(void *context, const char *text, size_t size) {
    sec_printer *printer = context;
    for (size_t i = 0; i < size; i++) {
        const bool goes_on = (text[i] & 0xc0) == 0x80 && printer->held < (int)sizeof printer->character;
        if (!goes_on && printer->held == 1 && *printer->character >= ' ' && *printer->character < 0x7f)
            putc(*printer->character, printer->out);
        else if (!goes_on)
            sec_escape(printer->out, printer->character, (size_t)printer->held, (sec_dialect){.kept = "\n\t"});
        if (!goes_on) printer->held = 0;
        printer->character[printer->held++] = text[i];
    }
    return (ssize_t)size;
}

static int close_safely(void *context) {
    sec_printer *printer = context;
    sec_escape(printer->out, printer->character, (size_t)printer->held, (sec_dialect){.kept = "\n\t"});
    if (printer->is_terminal && printer->held && *printer->character != '\n') fputc('\n', printer->out);
    return printer->held = 0;
}

static ssize_t write_as_is(void *context, const char *text, size_t size) {
    return (ssize_t)fwrite(text, 1, size, ((sec_printer *)context)->out);
}

FILE *sec_printer_body(sec_printer *printer, bool is_data) {
    const cookie_io_functions_t safely = {.write = write_safely, .close = close_safely}, as_is = {.write = write_as_is};
    FILE *body = printer->format != SEC_AS_TEXT
                     ? open_memstream(&printer->body, &printer->body_size)
                     : fopencookie(printer, "w", is_data && !printer->is_terminal ? as_is : safely);
    if (!body) sec_set_message("out of memory");
    return body;
}
