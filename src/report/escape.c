/* Keeping users' text as text, whatever it is printed into. */
#include "report/writers.h"

#include <string.h>

int sec_utf8(const char *text, size_t size, uint32_t *code) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    const int length = *bytes < 0x80   ? 1
                       : *bytes < 0xc0 ? 0
                       : *bytes < 0xe0 ? 2
                       : *bytes < 0xf0 ? 3
                       : *bytes < 0xf8 ? 4
                                       : 0;
    if (!length || (size_t)length > size) return 0;
    *code = length == 1 ? *bytes : *bytes & (0x7fU >> length);
    for (int k = 1; k < length; k++) {
        if (bytes[k] >> 6 != 2) return 0;
        *code = *code << 6 | (bytes[k] & 0x3fU);
    }
    return *code >= least[length] && *code <= 0x10ffff && *code >> 11 != 0x1b ? length : 0;
}

/* Controls, line separators, the marks that reorder text, and the two characters that XML forbids. */
static bool is_control(uint32_t code) {
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069) || code == 0xfffe || code == 0xffff;
}

static int columns_of(uint32_t code) {
    if (code >= 0x300 && code < 0x370) return 0;
    const bool is_wide = (code >= 0x2e80 && code < 0xd7a4) || (code >= 0xff01 && code <= 0xff60) || code >= 0x1f300;
    return is_wide ? 2 : 1;
}

int sec_escape(FILE *out, const char *text, size_t size, sec_dialect dialect) {
    int columns = 0;
    for (const char *end = text + size; text < end;) {
        uint32_t code = 0;
        const int length = sec_utf8(text, (size_t)(end - text), &code);
        const char *replacement = dialect.replacement ? dialect.replacement(*text) : NULL;
        if (!length || (is_control(code) && !(*text && dialect.kept && strchr(dialect.kept, *text)))) {
            if (out) fprintf(out, "\\x%02x", (unsigned char)*text);
            columns += 4;
            text++;
            continue;
        }
        if (out) fwrite(replacement ? replacement : text, 1, replacement ? strlen(replacement) : (size_t)length, out);
        columns += columns_of(code);
        text += length;
    }
    return columns;
}

void sec_print_plain(FILE *out, const char *text) { sec_escape(out, text, strlen(text), (sec_dialect){0}); }

void sec_print_lines(FILE *out, const char *prefix, const char *label, const char *text) {
    while (text && *text) {
        const size_t length = strcspn(text, "\n");
        fprintf(out, "%s%s", prefix, label);
        sec_escape(out, text, length, (sec_dialect){0});
        fputc('\n', out);
        text += length + (text[length] != 0);
    }
}

const char *sec_markup_entity(char c) {
    return c == '&' ? "&amp;" : c == '<' ? "&lt;" : c == '>' ? "&gt;" : c == '"' ? "&quot;" : NULL;
}
