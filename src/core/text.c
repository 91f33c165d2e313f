/* Formats and parses words and numbers. */
#include "core/text.h"

#include <errno.h>
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Numbers of significant digits. */
enum {
    NARROW_DIGITS = 5, /* these tell apart all floats of 16 bits or fewer */
    FEWEST_DIGITS = 6, /* the default of %g, which leaves out trailing zeros */
    DOUBLE_DIGITS = 17 /* these tell apart all doubles */
};

/* Up to here, a double holds every integer. */
static const double LARGEST_EXACT_INTEGER = 0x1p53;

void sec_append(char *text, size_t size, const char *format, ...) {
    const size_t used = strlen(text);

    va_list args;
    va_start(args, format);
    vsnprintf(text + used, size - used, format, args);
    va_end(args);
}

void sec_append_list(char *text, size_t size, const int64_t *values, int count) {
    sec_append(text, size, "[");
    for (int k = 0; k < count; k++) sec_append(text, size, "%s%" PRId64, k > 0 ? ", " : "", values[k]);
    sec_append(text, size, "]");
}

static bool needs_shell_quotes(const char *word) {
    static const char safe[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=,./:@%";
    return word[0] == 0 || strspn(word, safe) < strlen(word);
}

void sec_append_word(char *text, size_t size, const char *word) {
    if (*text) sec_append(text, size, " ");
    if (!needs_shell_quotes(word)) {
        sec_append(text, size, "%s", word);
        return;
    }

    sec_append(text, size, "'");
    for (const char *c = word; *c; c++) {
        if (*c == '\'') {
            sec_append(text, size, "'\\''"); /* closes the quotes, gives an escaped quote, and opens them again */
        } else {
            sec_append(text, size, "%c", *c);
        }
    }
    sec_append(text, size, "'");
}

/* Returns the significant digits with which a value of a float dtype reads back as itself. */
static int digits_needed(double value, secant_dtype dtype) {
    if (sec_dtype(dtype)->size <= 2) return NARROW_DIGITS;

    for (int digits = FEWEST_DIGITS; digits < DOUBLE_DIGITS; digits++) {
        char decimal[32];
        snprintf(decimal, sizeof decimal, "%.*g", digits, value);

        const double parsed = strtod(decimal, NULL);
        const double stored = dtype == SECANT_F32 ? (double)(float)parsed : parsed;
        if (stored == value) return digits;
    }
    return DOUBLE_DIGITS;
}

static void append_float(char *text, size_t size, double value, secant_dtype dtype) {
    if (isnan(value)) {
        sec_append(text, size, "nan"); /* printf would show its sign */
    } else {
        sec_append(text, size, "%.*g", digits_needed(value, dtype), value);
    }
}

void sec_append_real(char *text, size_t size, double value) {
    append_float(text, size, value, SECANT_F64);
}

/* Appends a complex number as Python writes it, such as 1-2j. */
static void append_complex(char *text, size_t size, double real, double imaginary, secant_dtype part_dtype) {
    const bool shows_minus = signbit(imaginary) && !isnan(imaginary);

    append_float(text, size, real, part_dtype);
    if (!shows_minus) sec_append(text, size, "+");
    append_float(text, size, imaginary, part_dtype);
    sec_append(text, size, "j");
}

void sec_append_element(char *text, size_t size, const void *element, secant_dtype dtype) {
    double parts[2];
    sec_to_double(parts, element, sec_part_of(dtype), sec_parts(dtype));

    /* 64-bit integers and long doubles have more digits than a double keeps. */
    if (dtype == SECANT_I64) {
        sec_append(text, size, "%" PRId64, *(const int64_t *)element);
    } else if (dtype == SEC_U64) {
        sec_append(text, size, "%" PRIu64, *(const uint64_t *)element);
    } else if (dtype == SEC_WIDE) {
        sec_append(text, size, "%.21Lg", *(const long double *)element);
    } else if (!sec_is_float(dtype)) {
        sec_append(text, size, "%.0f", parts[0]);
    } else if (sec_parts(dtype) == 2) {
        append_complex(text, size, parts[0], parts[1], sec_part_of(dtype));
    } else {
        append_float(text, size, parts[0], dtype);
    }
}

double sec_strtod(const char *text, const char **end) {
    char *stop;
    locale_t c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    const double value = c_locale ? strtod_l(text, &stop, c_locale) : strtod(text, &stop);
    if (c_locale) freelocale(c_locale);

    *end = stop;
    return value;
}

/* Whether a number that was read from `text` up to `end` is all of it, apart from spaces. */
static bool was_read_whole(const char *text, const char *end) {
    return end != text && end[strspn(end, " \t\r\n")] == 0;
}

bool sec_parse_real(const char *text, double *value) {
    const char *end;
    *value = sec_strtod(text, &end);
    return was_read_whole(text, end) && isfinite(*value);
}

bool sec_parse_integer(const char *text, int64_t *value) {
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    if (was_read_whole(text, end)) return errno == 0;

    /* "1.000" may be one or a thousand, so only an exponent makes a real acceptable. */
    double real;
    if (!strpbrk(text, "eE") || !sec_parse_real(text, &real)) return false;
    if (real != floor(real) || fabs(real) > LARGEST_EXACT_INTEGER) return false;

    *value = (int64_t)real;
    return true;
}

bool sec_parse_truth(const char *text, double *value) {
    const bool is_true = strcasecmp(text, "true") == 0;
    const bool is_false = strcasecmp(text, "false") == 0;
    if (!is_true && !is_false) return sec_parse_real(text, value);

    *value = is_true ? 1 : 0;
    return true;
}

const char *sec_temporary_folder(void) {
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

/* The Levenshtein distance, a row of its table at a time. Only the first LONGEST_WORD letters of b count. */
int sec_edit_distance(const char *a, const char *b) {
    enum { LONGEST_WORD = 64 };

    const int length = (int)strnlen(b, LONGEST_WORD);

    /* row[j] is the distance from the letters of a so far to the first j letters of b. */
    int row[LONGEST_WORD + 1];
    for (int j = 0; j <= length; j++) row[j] = j;

    for (const char *letter = a; *letter; letter++) {
        int diagonal = row[0];
        row[0]++;
        for (int j = 1; j <= length; j++) {
            const int by_replacing = diagonal + (*letter != b[j - 1]);
            const int by_inserting_or_deleting = SEC_MIN(row[j], row[j - 1]) + 1;
            diagonal = row[j];
            row[j] = SEC_MIN(by_replacing, by_inserting_or_deleting);
        }
    }
    return row[length];
}
