/* Cuts the text of a suite into lines and words, as secant-nightly(1) describes. */
#include "run/nightly/ini.h"

#include <string.h>

/* Returns the bytes of the blank at the start of a text, or 0. A no-break space, in UTF-8, is a blank too. */
static size_t blank_length(const char *text) {
    static const char no_break_space[] = "\xc2\xa0";
    if (strncmp(text, no_break_space, strlen(no_break_space)) == 0) return strlen(no_break_space);
    return *text && strchr(" \t\f\v", *text) ? 1 : 0;
}

char *sec_ini_trim(char *text) {
    while (blank_length(text) > 0) text += blank_length(text);

    char *end = text;
    char *next = text;
    while (*next) {
        const size_t blank = blank_length(next);
        next += SEC_MAX(blank, 1);
        if (blank == 0) end = next;
    }
    *end = 0;
    return text;
}

static bool is_comment_mark(char c) {
    return c == '#' || c == ';';
}

/* Cuts off a comment, which starts a word and is outside quotes. An apostrophe inside a word does not open a quote. */
static void cut_comment(char *line) {
    char open_quote = 0;
    for (char *c = line; *c; c++) {
        const bool starts_word = c == line || strchr(" \t]", c[-1]);
        const bool starts_word_or_value = starts_word || c[-1] == '=';

        if (open_quote) {
            if (*c == open_quote) open_quote = 0;
        } else if (*c == '"' || (*c == '\'' && starts_word_or_value)) {
            open_quote = *c;
        } else if (is_comment_mark(*c) && starts_word) {
            *c = 0;
            return;
        }
    }
}

char *sec_ini_next_line(sec_ini_cursor *cursor) {
    char *const line = cursor->rest;
    char *end = line; /* of the parts that have been joined so far */

    while (cursor->rest) {
        char *part = sec_ini_trim(strsep(&cursor->rest, "\n"));
        cursor->lines_read++;

        const bool is_continuation = end > line;
        if (is_continuation && is_comment_mark(*part)) continue;

        cut_comment(part);
        part = sec_ini_trim(part);
        const size_t length = strlen(part);
        memmove(end, part, length + 1);
        end += length;

        if (length == 0 || end[-1] != '\\') break;
        end[-1] = ' ';
    }
    return sec_ini_trim(line);
}

char *sec_ini_unquote(char *value) {
    if (*value != '"' && *value != '\'') return value;

    char *closing = strchr(value + 1, *value);
    if (!closing || closing[1] != 0) return value;

    *closing = 0;
    return sec_ini_trim(value + 1);
}

/* Returns the bytes of the separator at the start of a text, or 0. */
static size_t separator_length(const char *text, sec_ini_separators separators) {
    if (*text == ',' && separators == SEC_SPLIT_AT_BLANKS_AND_COMMAS) return 1;
    return blank_length(text);
}

/* Turns the word at the start of `word` into a string without quotes and backslashes, and gives the start of the next.
 * A backslash escapes a space or a quote, except between apostrophes. An apostrophe opens a quote only at the start of
 * the word or after '='. */
static int cut_word(char *word, sec_ini_separators separators, char **next_word) {
    char *from = word;
    char *to = word;
    char open_quote = 0;

    for (; *from; from++) {
        if (!open_quote && separator_length(from, separators) > 0) break;

        const bool is_escape = *from == '\\' && from[1] && strchr(" \"'", from[1]) && open_quote != '\'';
        const bool starts_value = to == word || to[-1] == '=';
        const bool is_quote = *from == '"' || (*from == '\'' && starts_value);
        if (is_escape) {
            from++;
            *to++ = *from;
        } else if (open_quote && *from == open_quote) {
            open_quote = 0;
        } else if (!open_quote && is_quote) {
            open_quote = *from;
        } else {
            *to++ = *from;
        }
    }
    if (open_quote) return SEC_FAIL("a quote is not closed");

    /* The word's terminator may overwrite a separator, so those are skipped first. */
    while (separator_length(from, separators) > 0) from += separator_length(from, separators);
    *to = 0;
    *next_word = from;
    return 0;
}

int sec_ini_split(char *text, sec_ini_separators separators, sec_pool *pool, sec_words *words) {
    /* A word and its separator take two bytes, except that a leading comma makes an empty word. */
    const int64_t max_words = (int64_t)strlen(text) / 2 + 2;
    *words = (sec_words){.item = SEC_NEW(pool, const char *, max_words)};
    if (!words->item) return SEC_FAILED;

    while (*text) {
        char *word = text;
        SEC_TRY(cut_word(word, separators, &text));
        words->item[words->count++] = word;
    }
    return 0;
}
