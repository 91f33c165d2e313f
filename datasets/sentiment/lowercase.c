/* Lowers ASCII and the two-byte characters of UTF-8, which include the Latin, Greek and Cyrillic letters. */
#include "datasets/sentiment/lowercase.h"

#include <ctype.h>
#include <locale.h>
#include <stdbool.h>
#include <wctype.h>

/* The code points that UTF-8 writes in two bytes, as 110xxxxx 10xxxxxx. */
enum { FIRST_TWO_BYTE_CODE = 0x80, LAST_TWO_BYTE_CODE = 0x7ff };

static bool starts_two_byte_character(const unsigned char *bytes) {
    return (bytes[0] & 0xe0) == 0xc0 && (bytes[1] & 0xc0) == 0x80;
}

static void lower_two_byte_character(unsigned char *bytes, locale_t unicode) {
    const wint_t code = (bytes[0] & 0x1fU) << 6 | (bytes[1] & 0x3fU);
    const wint_t lower = towlower_l(code, unicode);
    if (lower < FIRST_TWO_BYTE_CODE || lower > LAST_TWO_BYTE_CODE) return;

    bytes[0] = (unsigned char)(0xc0 | lower >> 6);
    bytes[1] = (unsigned char)(0x80 | (lower & 0x3f));
}

void sec_lowercase(char *text) {
    static locale_t unicode; /* stays null on a system without this locale, where only ASCII is lowered */
    if (!unicode) unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);

    for (unsigned char *next = (unsigned char *)text; *next; next++) {
        if (isascii(*next))
            *next = (unsigned char)tolower(*next);
        else if (unicode && starts_two_byte_character(next))
            lower_two_byte_character(next, unicode);
    }
}
