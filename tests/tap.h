/* TAP for the tests in C: OK(condition, name...) is one test point, and main returns tap_done(). */
#ifndef SEC_TESTS_TAP_H
#define SEC_TESTS_TAP_H

#include "core/status.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>

#ifndef TAP_MESSAGE
#define TAP_MESSAGE sec_message()
#endif

static int tap_count;

SEC_PRINTF(3) static bool tap_ok(bool passed, int line, const char *name, ...) {
    va_list args;
    va_start(args, name);
    printf("%sok %d - ", passed ? "" : "not ", ++tap_count);
    vprintf(name, args);
    va_end(args);
    printf("\n");
    if (!passed) printf("# at line %d; the last message was: %s\n", line, TAP_MESSAGE);
    fflush(stdout);
    return passed;
}

#define OK(condition, ...) tap_ok(condition, __LINE__, __VA_ARGS__)

static int tap_done(void) {
    printf("1..%d\n", tap_count);
    return 0;
}

#endif
