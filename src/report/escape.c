/* Escapes text for each place that it is printed into. */
#include "report/escape.h"

#include "report/utf8.h"

#include <string.h>

static bool is_between(uint32_t code_point, uint32_t first, uint32_t last) {
    return code_point >= first && code_point <= last;
}

/* Whether a character acts on its surroundings, or may not appear in XML. */
static bool is_control(uint32_t code_point) {
    const bool is_terminal_control = code_point < 0x20 || is_between(code_point, 0x7f, 0x9f);
    const bool separates_lines = is_between(code_point, 0x2028, 0x2029);
    const bool reorders_text = is_between(code_point, 0x202a, 0x202e) || is_between(code_point, 0x2066, 0x2069);
    const bool is_forbidden_in_xml = is_between(code_point, 0xfffe, 0xffff);
    return is_terminal_control || separates_lines || reorders_text || is_forbidden_in_xml;
}

/* Returns the terminal columns of a character, as far as a few ranges can tell them. */
static int width_of(uint32_t code_point) {
    const bool is_combining_mark = is_between(code_point, 0x300, 0x36f);
    if (is_combining_mark) return 0;

    const bool is_east_asian = is_between(code_point, 0x2e80, 0xd7a3) || is_between(code_point, 0xff01, 0xff60);
    const bool is_emoji_or_beyond = code_point >= 0x1f300;
    return is_east_asian || is_emoji_or_beyond ? 2 : 1;
}

static bool needs_hex_escape(sec_utf8_character character, const char *allowed_controls) {
    if (character.length == 0) return true;
    if (!is_control(character.code_point)) return false;

    const bool may_be_listed = allowed_controls && character.length == 1 && character.code_point != 0;
    return !may_be_listed || !strchr(allowed_controls, (int)character.code_point);
}

void sec_print_escaped(FILE *out, const char *text, size_t size, sec_escape_rules rules) {
    const char *end = text + size;
    while (text < end) {
        const sec_utf8_character character = sec_utf8_decode(text, (size_t)(end - text));
        if (needs_hex_escape(character, rules.allowed_controls)) {
            fprintf(out, "\\x%02x", (unsigned char)*text);
            text++;
            continue;
        }

        const char *replacement = rules.replacement ? rules.replacement(*text) : NULL;
        if (replacement)
            fputs(replacement, out);
        else
            fwrite(text, 1, character.length, out);
        text += character.length;
    }
}

void sec_print_plain(FILE *out, const char *text) {
    sec_print_escaped(out, text, strlen(text), (sec_escape_rules){0});
}

int sec_plain_width(const char *text) {
    const char *end = text + strlen(text);
    int width = 0;
    while (text < end) {
        const sec_utf8_character character = sec_utf8_decode(text, (size_t)(end - text));
        if (needs_hex_escape(character, NULL)) {
            width += SEC_HEX_ESCAPE_LENGTH;
            text++;
        } else {
            width += width_of(character.code_point);
            text += character.length;
        }
    }
    return width;
}

void sec_print_lines(FILE *out, const char *prefix, const char *label, const char *text) {
    if (!text) return;

    while (*text) {
        const size_t length = strcspn(text, "\n");
        fprintf(out, "%s%s", prefix, label);
        sec_print_escaped(out, text, length, (sec_escape_rules){0});
        fputc('\n', out);

        text += length;
        if (*text == '\n') text++;
    }
}

const char *sec_markup_entity(char character) {
    switch (character) {
    case '&': return "&amp;";
    case '<': return "&lt;";
    case '>': return "&gt;";
    case '"': return "&quot;";
    default: return NULL;
    }
}

void sec_print_markup_text(FILE *out, const char *text, size_t size) {
    sec_print_escaped(out, text, size, (sec_escape_rules){.allowed_controls = "\n", .replacement = sec_markup_entity});
}
