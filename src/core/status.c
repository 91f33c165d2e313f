/* Holds each thread's message. */
#include "core/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char message[SEC_MESSAGE_SIZE];

void sec_set_message(const char *format, ...) {
    /* The arguments may point into `message`, so the text is formatted elsewhere first. */
    char text[SEC_MESSAGE_SIZE];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);

    memcpy(message, text, sizeof message);
}

const char *sec_message(void) {
    return message;
}
