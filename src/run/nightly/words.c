#include "run/nightly/words.h"

#include "core/text.h"
#include "store/name_order.h"

#include <ctype.h>
#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { WORD_SIZE = 2 * PATH_MAX };

/* A use of a variable. */
typedef struct {
    char name[128];
    size_t length; /* with its $ and its braces; 0 if there is none */
} variable;

static variable variable_at(const char *text) {
    variable found = {0};
    if (text[0] != '$') return found;

    const bool has_braces = text[1] == '{';
    const char *name = text + 1 + has_braces;
    size_t length = 0;
    while (name[length] == '_' || isalnum((unsigned char)name[length])) length++;
    if (length == 0 || isdigit((unsigned char)name[0]) || (has_braces && name[length] != '}')) return found;

    SEC_PRINT(found.name, "%.*s", (int)length, name);
    found.length = 1 + length + (has_braces ? 2 : 0);
    return found;
}

bool sec_has_variable(const char *word, const char *name) {
    for (; *word; word++)
        if (strcmp(variable_at(word).name, name) == 0) return true;
    return false;
}

const char *sec_replace_variable(const char *word, const char *name, const char *value, sec_pool *pool) {
    if (!sec_has_variable(word, name)) return word;

    char text[WORD_SIZE] = "";
    while (*word) {
        const variable used = variable_at(word);
        if (strcmp(used.name, name) == 0) {
            SEC_APPEND(text, "%s", value);
            word += used.length;
        } else {
            SEC_APPEND(text, "%c", *word);
            word++;
        }
    }
    return sec_pool_print(pool, "%s", text);
}

size_t sec_flag_prefix_length(const char *word) {
    const char *equals = strchr(word, '=');
    return equals && strncmp(word, "--", 2) == 0 ? (size_t)(equals + 1 - word) : 0;
}

bool sec_exists_in(const char *folder, const char *path) {
    char whole[WORD_SIZE];
    SEC_PRINT(whole, "%s/%s", *path == '/' ? "" : folder, path);
    return access(whole, F_OK) == 0;
}

int sec_expand_variables(const char *word, const char *folder, sec_pool *pool, const char **expanded) {
    const char *rest = word + sec_flag_prefix_length(word);
    *expanded = word;
    if (!strpbrk(rest, "$~") || sec_exists_in(folder, rest)) return 0;

    char text[WORD_SIZE];
    SEC_PRINT(text, "%.*s", (int)(rest - word), word);
    for (const char *start = rest; *rest;) {
        const bool is_home = rest == start && rest[0] == '~' && (rest[1] == '/' || rest[1] == '\0');
        const variable used = is_home ? (variable){.name = "HOME", .length = 1} : variable_at(rest);
        if (used.length == 0 || strcmp(used.name, "OUT") == 0) {
            SEC_APPEND(text, "%c", *rest);
            rest++;
            continue;
        }

        const char *value = getenv(used.name);
        if (!value) return SEC_FAIL("the variable %s, in %s, is not set", used.name, word);
        SEC_APPEND(text, "%s", value);
        rest += used.length;
    }

    *expanded = sec_pool_print(pool, "%s", text);
    return *expanded ? 0 : SEC_FAILED;
}

static int compare_paths(const void *left, const void *right) {
    return sec_name_order(*(const char *const *)left, *(const char *const *)right);
}

static int keep_matches(const glob_t *matches, size_t skipped, sec_pool *pool, sec_words *files) {
    *files =
        (sec_words){.item = SEC_NEW(pool, const char *, (int64_t)matches->gl_pathc), .count = (int)matches->gl_pathc};
    if (!files->item) return SEC_FAILED;

    /* A name that starts with a hyphen would be taken for a flag. */
    for (int k = 0; k < files->count; k++) {
        const char *path = matches->gl_pathv[k] + skipped;
        files->item[k] = sec_pool_print(pool, "%s%s", *path == '-' ? "./" : "", path);
        if (!files->item[k]) return SEC_FAILED;
    }

    qsort((void *)files->item, (size_t)files->count, sizeof *files->item, compare_paths);
    return 0;
}

int sec_match_files(const char *word, const char *folder, sec_pool *pool, sec_words *files) {
    if (!strpbrk(word, "*?[") || sec_exists_in(folder, word)) {
        *files = (sec_words){.item = SEC_NEW(pool, const char *, 1), .count = 1};
        if (files->item) files->item[0] = word;
        return files->item ? 0 : SEC_FAILED;
    }

    /* The folder's own name is no pattern. */
    const bool is_relative = *word != '/';
    char pattern[2 * WORD_SIZE] = "";
    for (const char *c = folder; is_relative && *c; c++)
        SEC_APPEND(pattern, "%s%c", strchr("*?[\\", *c) ? "\\" : "", *c);
    SEC_APPEND(pattern, "%s%s", is_relative ? "/" : "", word);

    glob_t matches = {0};
    int status = glob(pattern, GLOB_NOSORT, NULL, &matches) == 0 ? 0 : SEC_FAIL("no file matches %s", word);
    if (status == 0) status = keep_matches(&matches, is_relative ? strlen(folder) + 1 : 0, pool, files);
    globfree(&matches);
    return status;
}
