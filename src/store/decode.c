#include "store/decode.h"

#include <iconv.h>
#include <string.h>

static bool convert(const char *encoding, char *from, size_t size, char *to) {
    iconv_t converter = iconv_open("UTF-8", encoding);
    size_t room = 3 * size;
    if ((intptr_t)converter == -1) return false;
    const bool is_valid = iconv(converter, &from, &size, &to, &room) != (size_t)-1;
    iconv_close(converter);
    *to = 0;
    return is_valid;
}

int sec_decode_text(const char *path, char *bytes, int64_t size, sec_pool *pool, char **text) {
    char *from = bytes, *to = *text = SEC_NEW(pool, char, 3 * size + 1);
    if (!to) return SEC_FAILED;
    if (strncmp(from, "\xef\xbb\xbf", 3) == 0) from += 3, size -= 3;
    if (strncmp(from, "\xff\xfe", 2) == 0 || strncmp(from, "\xfe\xff", 2) == 0) {
        if (!convert("UTF-16", from, (size_t)size, to)) return SEC_FAIL("%s starts as UTF-16, but is not", path);
    } else if (memchr(from, 0, (size_t)size)) {
        return SEC_FAIL("%s is not text, or is UTF-16 with no byte-order mark; save it as UTF-8", path);
    } else if (!convert("UTF-8", from, (size_t)size, to) && !convert("CP1252", from, (size_t)size, to)) {
        convert("ISO-8859-1", from, (size_t)size, to);
    }
    for (from = to; *from && strcmp(from, "\x1a") != 0; from++)
        if (strncmp(from, "\xe2\x80\x99", 3) == 0)
            *to++ = '\'', from += 2;
        else if (*from != '\r' || from[1] != '\n')
            *to++ = (char)(*from == '\r' ? '\n' : *from);
    *to = 0;
    return 0;
}
