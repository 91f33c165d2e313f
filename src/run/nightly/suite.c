/* inih would cut lines at 200 bytes and names at 50, and pass over an empty section, so the lines are read here. */
#include "run/nightly/suite.h"

#include "core/text.h"
#include "store/decode.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

enum { MOST_BYTES = 1 << 20, MOST_ENTRIES = 4096, LONGEST_NAME = 200 };

#define AT(field) offsetof(sec_entry_of_suite, field)

/* Here SEC_REPEATS is a line that is split into words. */
static const sec_option keys[] = {
    {"run", .kind = SEC_REPEATS, AT(run)},           {"timeout", .kind = SEC_NUMBER, AT(timeout), 0.01, 1e7},
    {"requires", .kind = SEC_REPEATS, AT(requires)}, {"after", .kind = SEC_REPEATS, AT(after)},
    {"known", .kind = SEC_WORD, AT(known)},          {"loss", .kind = SEC_NUMBER, AT(loss), 1e-300, 1e300},
    {"golden", .kind = SEC_REPEATS, AT(golden)},     {"resume", .kind = SEC_WHOLE, AT(resume), 1, 1e9}};

typedef struct {
    sec_suite *suite;
    sec_vet vet;
    int line, line_of[SEC_COUNT(keys)]; /* the second are those of the latest entry's keys, or 0 */
} reader;

/* The length of a blank at the start of a text; a no-break space is one too. */
static size_t blank(const char *text) {
    return strncmp(text, "\xc2\xa0", 2) == 0 ? 2 : *text && strchr(" \t\f\v", *text);
}

static char *trim(char *text) {
    while (blank(text)) text += blank(text);
    char *end = text;
    for (char *c = text; *c; c += blank(c) ? blank(c) : 1)
        if (!blank(c)) end = c + 1;
    return *end = 0, text;
}

/* Cuts off a comment, which starts a word and is outside quotes. An apostrophe inside a word is no quote. */
static char *uncomment(char *line) {
    char quote = 0;
    for (char *c = line; *c; c++) {
        const bool starts_word = c == line || strchr(" \t=]", c[-1]);
        if (quote ? *c == quote : *c == '"' || (*c == '\'' && starts_word))
            quote = (char)(quote ? 0 : *c);
        else if (!quote && strchr("#;", *c) && (c == line || strchr(" \t]", c[-1])))
            return *c = 0, line;
    }
    return line;
}

/* Takes off quotes that enclose a whole value. */
static char *unquote(char *value) {
    char *close = *value == '"' || *value == '\'' ? strchr(value + 1, *value) : NULL;
    return close && !close[1] ? (*close = 0, trim(value + 1)) : value;
}

static int split(char *text, bool at_commas, sec_pool *pool, sec_words *words) {
    if (!(words->item = SEC_NEW(pool, const char *, (int64_t)strlen(text) / 2 + 2))) return SEC_FAILED;
    while (*text) {
        char quote = 0, *to = text;
        words->item[words->count] = to;
        for (; *text && (quote || !(blank(text) || (at_commas && *text == ','))); text++) {
            const bool opens = *text == '"' || (*text == '\'' && (to == words->item[words->count] || to[-1] == '='));
            if (*text == '\\' && text[1] && strchr(" \"'", text[1]) && quote != '\'')
                *to++ = *++text;
            else if (quote ? *text == quote : opens)
                quote = (char)(quote ? 0 : *text);
            else
                *to++ = *text;
        }
        if (quote) return SEC_FAIL("a quote is not closed");
        while (blank(text) || (at_commas && *text == ',')) text += SEC_MAX(blank(text), 1);
        *to = 0;
        words->count++;
    }
    return 0;
}

const char *sec_flag_value(const sec_words *words, const char *flag) {
    const char *value = NULL;
    for (int k = 0; k < words->count && strcmp(words->item[k], "--") != 0; k++) {
        const char *word = words->item[k];
        if (strncmp(word, flag, strlen(flag)) != 0) continue;
        if (word[strlen(flag)] == '=') value = word + strlen(flag) + 1;
        if (!word[strlen(flag)]) value = k + 1 < words->count ? words->item[k + 1] : "";
    }
    return value;
}

int64_t sec_suite_find(const sec_suite *suite, const char *name) {
    int64_t k = suite->entries - 1;
    while (k >= 0 && strcasecmp(suite->entry[k].name, name) != 0) k--;
    return k;
}

static int check_entry(reader *r, sec_entry_of_suite *e) {
    enum { RUN, REQUIRES = 2, AFTER, LOSS = 5, GOLDEN, RESUME };
    const char *words[64] = {"diff", "model"};
    r->line = e->line;
    if (!e->run.count) return SEC_FAIL("[%s] has no run = COMMAND", e->name);
    r->line = r->line_of[RUN];
    if (e->run.count > 1 && strcasecmp(e->run.item[0], "secant") == 0) e->run.item++, e->run.count--;
    for (char *c = (char *)e->run.item[0]; *c; c++) *c = (char)tolower((unsigned char)*c);
    SEC_TRY(r->vet(&e->run));
    const char *out = sec_flag_value(&e->run, "--out"), *steps = sec_flag_value(&e->run, "--steps");
    for (int k = LOSS; k <= RESUME; k++) {
        if (!(r->line = r->line_of[k])) continue;
        if (strcmp(e->run.item[0], "train") != 0)
            return SEC_FAIL("%s is only for an entry that runs train", keys[k].name);
        if (k > LOSS && out && strchr(out, '%'))
            return SEC_FAIL("%s needs one checkpoint, not an --out with %%d", keys[k].name);
    }
    int64_t last = 0;
    if (e->resume && (!steps || !sec_parse_integer(steps, &last) || last <= e->resume))
        return SEC_FAIL("resume needs a step before the --steps of run");
    r->line = r->line_of[GOLDEN];
    if (e->golden.count && out &&
        strcmp(out + strspn(out, "./"), e->golden.item[0] + strspn(e->golden.item[0], "./")) == 0)
        return SEC_FAIL("--out would overwrite the golden checkpoint");
    for (int k = 0; k < SEC_MIN(e->golden.count, SEC_COUNT(words) - 2); k++) words[2 + k] = e->golden.item[k];
    if (e->golden.count) SEC_TRY(r->vet(&(sec_words){words, SEC_MIN(2 + e->golden.count, SEC_COUNT(words))}));
    r->line = r->line_of[REQUIRES];
    for (int k = 0; k < e->requires.count; k++)
        SEC_TRY(r->vet(&(sec_words){(const char *[]){"devices", e->requires.item[k]}, 2}));
    r->line = r->line_of[AFTER];
    for (int k = 0; k < e->after.count; k++) {
        const int64_t other = sec_suite_find(r->suite, e->after.item[k]);
        if (other < 0 || &r->suite->entry[other] == e)
            return SEC_FAIL("no entry above this one is named %s", e->after.item[k]);
    }
    return 0;
}

static int close_entry(reader *r) {
    const int line = r->line;
    if (r->suite->entries) SEC_TRY(check_entry(r, &r->suite->entry[r->suite->entries - 1]));
    memset(r->line_of, 0, sizeof r->line_of);
    r->line = line;
    return 0;
}

static int open_entry(reader *r, char *line) {
    sec_suite *suite = r->suite;
    SEC_TRY(close_entry(r));
    if (line[strlen(line) - 1] != ']') return SEC_FAIL("an entry's line is [NAME], and nothing else");
    line[strlen(line) - 1] = 0;
    const char *name = trim(line + 1);
    const int64_t twin = sec_suite_find(suite, name);
    if (!*name || strlen(name) > LONGEST_NAME) return SEC_FAIL("an entry's name has 1 to %d bytes", LONGEST_NAME);
    if (twin >= 0) return SEC_FAIL("[%s] is already at line %d", name, suite->entry[twin].line);
    if (suite->entries == MOST_ENTRIES) return SEC_FAIL("a suite has at most %d entries", MOST_ENTRIES);
    SEC_TRY(sec_grow(&suite->entry, suite->entries, sizeof *suite->entry));
    suite->entry[suite->entries++] = (sec_entry_of_suite){name, r->line, .timeout = 0};
    return 0;
}

static int set_key(reader *r, char *line) {
    char *value = strpbrk(line, "=:");
    if (!value) return SEC_FAIL("a line is [NAME], KEY = VALUE or a comment");
    *value++ = 0;
    char *name = trim(line);
    for (char *c = name; *c; c++) *c = (char)tolower((unsigned char)*c);
    int k = 0;
    for (int other = 1; other < SEC_COUNT(keys); other++)
        if (sec_edit_distance(name, keys[other].name) < sec_edit_distance(name, keys[k].name)) k = other;
    if (sec_edit_distance(name, keys[k].name) > 2)
        return SEC_FAIL(
            "there is no key '%s'; the keys are run, timeout, requires, after, known, loss, golden and resume", name);
    if (strcmp(name, keys[k].name) != 0) return SEC_FAIL("there is no key '%s'; did you mean %s?", name, keys[k].name);
    if (!r->suite->entries) return SEC_FAIL("%s comes before any [NAME]", name);
    if (r->line_of[k]) return SEC_FAIL("%s is already set at line %d", name, r->line_of[k]);
    if (!*(value = trim(value))) return SEC_FAIL("%s has no value", name);
    r->line_of[k] = r->line;
    sec_entry_of_suite *e = &r->suite->entry[r->suite->entries - 1];
    if (keys[k].kind != SEC_REPEATS || keys[k].offset == AT(run)) value = unquote(value);
    if (keys[k].kind == SEC_REPEATS)
        return split(value, keys[k].offset == AT(requires) || keys[k].offset == AT(after), &r->suite->pool,
                     (sec_words *)((char *)e + keys[k].offset));
    return sec_option_set(&keys[k], e, value, &r->suite->pool)
               ? SEC_FAIL("%s", sec_message() + strspn(sec_message(), "-"))
               : 0;
}

/* The next line without its comment. One that then ends in a backslash goes on, past any lines of comment. */
static char *next_line(char **text, int *lines) {
    char *const line = *text, *end = line;
    for (bool goes_on = true; goes_on && *text; ++*lines) {
        char *part = trim(strsep(text, "\n"));
        if (end > line && *part && strchr("#;", *part)) continue;
        const size_t length = strlen(part = trim(uncomment(part)));
        end = (char *)memmove(end, part, length + 1) + length;
        if ((goes_on = length && end[-1] == '\\')) end[-1] = ' ';
    }
    return trim(line);
}

int sec_suite_parse(sec_suite *suite, char *text, sec_vet vet) {
    reader r = {suite, vet, .line = 0};
    int status = 0;
    for (int lines = 0; !status && text;) {
        r.line = lines + 1;
        char *line = next_line(&text, &lines);
        if (*line) status = *line == '[' ? open_entry(&r, line) : set_key(&r, line);
    }
    if (!status) status = close_entry(&r);
    if (status) return SEC_FAIL("%s:%d: %s", suite->path, r.line, sec_message());
    return suite->entries ? 0 : SEC_FAIL("%s has no entry", suite->path);
}

int sec_suite_open(sec_suite *suite, const char *path, sec_vet vet) {
    char folder[PATH_MAX], *text;
    *suite = (sec_suite){.path = path};
    char *bytes = SEC_NEW(&suite->pool, char, MOST_BYTES + 2);
    FILE *file = bytes ? fopen(path, "re") : NULL;
    const size_t size = file ? fread(bytes, 1, MOST_BYTES + 1, file) : 0;
    const int error = !file || ferror(file) ? errno : 0;
    if (file) fclose(file);
    if (error) return SEC_FAIL("cannot read %s: %s", path, strerror(error));
    if (size > MOST_BYTES) return SEC_FAIL("%s is too large for a suite, which has at most 1 MiB", path);
    const char *slash = strrchr(path, '/'),
               *near = sec_pool_print(&suite->pool, "%.*s.", slash ? (int)(slash + 1 - path) : 0, path);
    if (!near || !realpath(near, folder)) return SEC_FAIL("cannot find the folder of %s: %s", path, strerror(errno));
    if (!(suite->folder = sec_pool_print(&suite->pool, "%s", folder))) return SEC_FAILED;
    SEC_TRY(sec_decode_text(path, bytes, (int64_t)size, &suite->pool, &text));
    return sec_suite_parse(suite, text, vet);
}

void sec_suite_close(sec_suite *suite) {
    free(suite->entry);
    sec_pool_free(&suite->pool);
}
