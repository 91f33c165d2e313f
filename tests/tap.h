/* TAP for the tests in C: OK(condition, name...) is one test point, and main returns tap_done(). */
#ifndef SEC_TESTS_TAP_H
#define SEC_TESTS_TAP_H

#include "core/status.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

/* The library's last error message, which is printed after a failure. A test that sees only the public interface
 * defines its own. */
#ifndef TAP_MESSAGE
#define TAP_MESSAGE sec_message()
#endif

/* The exit status of a test that ran to its end and reported failures. tap-status.sh tells it from a crash. */
enum { TAP_FAILURES_REPORTED = 10 };

static int tap_count;
static int tap_failures;

/* Prints one test point, whose name is a printf format, and returns `passed`. */
SEC_PRINTF(3) static bool tap_ok(bool passed, int line, const char *name, ...) {
    tap_count++;
    printf("%s %d - ", passed ? "ok" : "not ok", tap_count);

    va_list arguments;
    va_start(arguments, name);
    vprintf(name, arguments);
    va_end(arguments);
    printf("\n");

    if (!passed) {
        tap_failures++;
        printf("# at line %d; the last message was: %s\n", line, TAP_MESSAGE);
    }
    fflush(stdout);
    return passed;
}

#define OK(condition, ...) tap_ok(condition, __LINE__, __VA_ARGS__)

/* Prints the plan, and returns the exit status: 0 only if there were test points and all of them passed. */
static int tap_done(void) {
    if (tap_count == 0) {
        fprintf(stderr, "no test ran\n");
        return EXIT_FAILURE;
    }

    printf("1..%d\n", tap_count);
    return tap_failures > 0 ? TAP_FAILURES_REPORTED : 0;
}

#endif
