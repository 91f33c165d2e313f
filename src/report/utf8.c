/* Decodes UTF-8 strictly: overlong forms, surrogates and values beyond Unicode are invalid. */
#include "report/utf8.h"

enum { FIRST_SURROGATE = 0xd800, LAST_SURROGATE = 0xdfff, LAST_CODE_POINT = 0x10ffff };

/* Returns the length of the character that starts with a byte, or 0 if none can start with it. */
static size_t length_from_leading_byte(unsigned char byte) {
    if (byte < 0x80) return 1;
    if (byte < 0xc0) return 0;
    if (byte < 0xe0) return 2;
    if (byte < 0xf0) return 3;
    if (byte < 0xf8) return 4;
    return 0;
}

static bool is_valid(uint32_t code_point, size_t length) {
    static const uint32_t least_of_length[SEC_UTF8_MAX_LENGTH + 1] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    const bool is_overlong = code_point < least_of_length[length];
    const bool is_surrogate = code_point >= FIRST_SURROGATE && code_point <= LAST_SURROGATE;
    return !is_overlong && !is_surrogate && code_point <= LAST_CODE_POINT;
}

sec_utf8_character sec_utf8_decode(const char *text, size_t size) {
    const sec_utf8_character invalid = {0};
    const unsigned char leading_byte = (unsigned char)text[0];
    const size_t length = length_from_leading_byte(leading_byte);
    if (length == 0 || length > size) return invalid;

    uint32_t code_point = length == 1 ? leading_byte : leading_byte & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if (!sec_utf8_is_continuation(text[i])) return invalid;
        code_point = code_point << 6 | ((unsigned char)text[i] & 0x3fU);
    }

    if (!is_valid(code_point, length)) return invalid;
    return (sec_utf8_character){.length = length, .code_point = code_point};
}
