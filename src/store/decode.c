/* Converts text to UTF-8 with iconv, and evens out what differs between editors. */
#include "store/decode.h"

#include <iconv.h>
#include <string.h>

/* The most bytes of UTF-8 that one byte in any of the encodings can become. */
enum { MAX_GROWTH = 3 };

static const char UTF8_MARK[] = "\xef\xbb\xbf";
static const char UTF16_LITTLE_ENDIAN_MARK[] = "\xff\xfe";
static const char UTF16_BIG_ENDIAN_MARK[] = "\xfe\xff";
static const char CURLY_APOSTROPHE[] = "\xe2\x80\x99";
static const char DOS_END_OF_FILE[] = "\x1a";

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

int sec_utf8_mark_size(const char *text) {
    return starts_with(text, UTF8_MARK) ? (int)strlen(UTF8_MARK) : 0;
}

/* Converts bytes to UTF-8 with a zero after it. Returns whether they were valid in that encoding. */
static bool convert(const char *encoding, char *bytes, size_t size, char *utf8) {
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1) return false;

    size_t room = MAX_GROWTH * size;
    const bool is_valid = iconv(converter, &bytes, &size, &utf8, &room) != (size_t)-1;
    iconv_close(converter);

    *utf8 = '\0';
    return is_valid;
}

static int convert_from_any_encoding(const char *path, char *bytes, size_t size, char *utf8) {
    if (starts_with(bytes, UTF16_LITTLE_ENDIAN_MARK) || starts_with(bytes, UTF16_BIG_ENDIAN_MARK)) {
        if (!convert("UTF-16", bytes, size, utf8)) return SEC_FAIL("%s starts as UTF-16, but is not", path);
        return 0;
    }

    if (memchr(bytes, '\0', size))
        return SEC_FAIL("%s is not text, or is UTF-16 with no byte-order mark; save it as UTF-8", path);

    /* Every byte is valid in ISO-8859-1. */
    if (!convert("UTF-8", bytes, size, utf8) && !convert("CP1252", bytes, size, utf8))
        convert("ISO-8859-1", bytes, size, utf8);
    return 0;
}

/* Rewrites line ends and curly apostrophes in place, and drops a Ctrl-Z that ends the text. */
static void normalise(char *text) {
    const char *in = text;
    char *out = text;

    while (*in && strcmp(in, DOS_END_OF_FILE) != 0) {
        if (starts_with(in, CURLY_APOSTROPHE)) {
            in += strlen(CURLY_APOSTROPHE);
            *out++ = '\'';
        } else if (*in == '\r') {
            in += in[1] == '\n' ? 2 : 1;
            *out++ = '\n';
        } else {
            *out++ = *in++;
        }
    }
    *out = '\0';
}

int sec_decode_text(const char *path, char *bytes, int64_t size, sec_pool *pool, char **text) {
    *text = SEC_NEW(pool, char, size *MAX_GROWTH + 1);
    if (!*text) return SEC_FAILED;

    const int mark_size = sec_utf8_mark_size(bytes);
    SEC_TRY(convert_from_any_encoding(path, bytes + mark_size, (size_t)(size - mark_size), *text));
    normalise(*text);
    return 0;
}
