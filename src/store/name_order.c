/* Compares names a character at a time, and a run of digits as one number. */
#include "store/name_order.h"

#include <ctype.h>
#include <stddef.h>
#include <string.h>

/* A run of digits in a name. */
typedef struct {
    size_t leading_zeros;
    const char *digits; /* those after the leading zeros */
    size_t length;
} number;

static number number_at(const char *text) {
    const size_t leading_zeros = strspn(text, "0");
    const char *digits = text + leading_zeros;
    return (number){.leading_zeros = leading_zeros, .digits = digits, .length = strspn(digits, "0123456789")};
}

static int compare_sizes(size_t a, size_t b) {
    return (a > b) - (a < b);
}

static int compare_numbers(number a, number b) {
    if (a.length != b.length) return compare_sizes(a.length, b.length);
    return memcmp(a.digits, b.digits, a.length);
}

/* Returns a character's place in the order. A slash comes before all others, which keeps a group's members together. */
static int sort_key(char character) {
    if (character == '\0') return 0;
    if (character == '/') return 1;
    return (unsigned char)character + 1;
}

int sec_name_order(const char *a, const char *b) {
    int order_of_zeros = 0; /* decides between 1 and 01, if nothing else does */

    while (*a || *b) {
        if (isdigit((unsigned char)*a) && isdigit((unsigned char)*b)) {
            const number in_a = number_at(a);
            const number in_b = number_at(b);
            const int order = compare_numbers(in_a, in_b);
            if (order != 0) return order;

            if (order_of_zeros == 0) order_of_zeros = compare_sizes(in_a.leading_zeros, in_b.leading_zeros);
            a = in_a.digits + in_a.length;
            b = in_b.digits + in_b.length;
        } else if (*a == *b) {
            a++;
            b++;
        } else {
            return sort_key(*a) - sort_key(*b);
        }
    }
    return order_of_zeros;
}
