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

void sec_append(char *text, size_t size, const char *format, ...) {
    size_t used = strlen(text);
    va_list args;
    va_start(args, format);
    vsnprintf(text + used, size - used, format, args);
    va_end(args);
}

void sec_append_list(char *text, size_t size, const int64_t *values, int count) {
    sec_append(text, size, "[");
    for (int k = 0; k < count; k++) sec_append(text, size, "%s%" PRId64, k ? ", " : "", values[k]);
    sec_append(text, size, "]");
}

void sec_append_word(char *text, size_t size, const char *word) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=,./:@%";
    if (*text) sec_append(text, size, " ");
    if (*word && !word[strspn(word, plain)]) {
        sec_append(text, size, "%s", word);
        return;
    }
    sec_append(text, size, "'");
    for (; *word; word++) sec_append(text, size, *word == '\'' ? "'\\'%c" : "%c", *word);
    sec_append(text, size, "'");
}

static void append_rounded(char *text, size_t size, double value, secant_dtype dtype) {
    char digits[32] = "nan";
    for (int precision = sec_dtype(dtype)->size < 4 ? 5 : 6; precision <= 17 && !isnan(value); precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, value);
        const double read = strtod(digits, NULL);
        if (sec_dtype(dtype)->size < 4 || (dtype == SECANT_F32 ? (double)(float)read : read) == value) break;
    }
    sec_append(text, size, "%s", digits);
}

void sec_append_real(char *text, size_t size, double value) { append_rounded(text, size, value, SECANT_F64); }

void sec_append_element(char *text, size_t size, const void *element, secant_dtype dtype) {
    double part[2];
    sec_to_double(part, element, sec_part_of(dtype), sec_parts(dtype));
    if (dtype == SEC_I64) {
        sec_append(text, size, "%" PRId64, *(const int64_t *)element);
    } else if (dtype == SEC_U64) {
        sec_append(text, size, "%" PRIu64, *(const uint64_t *)element);
    } else if (dtype == SEC_WIDE) {
        sec_append(text, size, "%.21Lg", *(const long double *)element);
    } else if (!sec_is_float(dtype)) {
        sec_append(text, size, "%.0f", part[0]);
    } else {
        append_rounded(text, size, part[0], sec_part_of(dtype));
        if (sec_parts(dtype) == 1) return;
        if (!signbit(part[1]) || isnan(part[1])) sec_append(text, size, "+");
        append_rounded(text, size, part[1], sec_part_of(dtype));
        sec_append(text, size, "j");
    }
}

double sec_strtod(const char *text, const char **end) {
    char *stop;
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    double value = plain ? strtod_l(text, &stop, plain) : strtod(text, &stop);
    if (plain) freelocale(plain);
    *end = stop;
    return value;
}

static bool only_spaces(const char *text) { return !text[strspn(text, " \t\r\n")]; }

bool sec_parse_real(const char *text, double *value) {
    const char *end;
    *value = sec_strtod(text, &end);
    return end != text && only_spaces(end) && isfinite(*value);
}

bool sec_parse_integer(const char *text, int64_t *value) {
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    if (end != text && only_spaces(end)) return errno == 0;
    /* "1.000" may be one or a thousand, so only an exponent makes a real acceptable. */
    double real;
    if (!strpbrk(text, "eE") || !sec_parse_real(text, &real) || real != floor(real) || fabs(real) > 0x1p53)
        return false;
    *value = (int64_t)real;
    return true;
}

bool sec_parse_truth(const char *text, double *value) {
    *value = strcasecmp(text, "true") == 0;
    return *value == 1 || strcasecmp(text, "false") == 0 || sec_parse_real(text, value);
}

const char *sec_temporary_folder(void) {
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

int sec_edit_distance(const char *a, const char *b) {
    enum { LONGEST = 64 };
    int row[LONGEST + 1], length = (int)strnlen(b, LONGEST);
    for (int j = 0; j <= length; j++) row[j] = j;
    for (; *a; a++) {
        int diagonal = row[0]++;
        for (int j = 1; j <= length; j++) {
            int replace = diagonal + (*a != b[j - 1]);
            diagonal = row[j];
            row[j] = SEC_MIN(replace, SEC_MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}
