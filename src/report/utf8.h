/* Decoding UTF-8 that comes from files and users, and so may be invalid. */
#ifndef SEC_REPORT_UTF8_H
#define SEC_REPORT_UTF8_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { SEC_UTF8_MAX_LENGTH = 4 };

typedef struct {
    size_t length; /* in bytes; 0 if the bytes are not valid UTF-8 */
    uint32_t code_point;
} sec_utf8_character;

/* Decodes the character at the start of a text of `size` bytes, which must not be empty. */
sec_utf8_character sec_utf8_decode(const char *text, size_t size);

/* Whether a byte has the form 10xxxxxx, which every byte of a character has but the leading one. */
static inline bool sec_utf8_is_continuation(char byte) {
    return (byte & 0xc0) == 0x80;
}

#endif
