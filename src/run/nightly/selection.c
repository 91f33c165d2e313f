#include "run/nightly/selection.h"

#include "core/text.h"

#include <fnmatch.h>
#include <string.h>

static bool matches(const char *glob, const sec_suite_entry *entry) {
    const char *const names[] = {entry->name, entry->section};
    for (int k = 0; k < SEC_COUNT(names); k++)
        if (strcmp(glob, names[k]) == 0 || fnmatch(glob, names[k], FNM_CASEFOLD) == 0) return true;
    return false;
}

int sec_select_entries(sec_suite *suite, const sec_words *globs) {
    if (globs->count == 0) return 0;

    bool *is_wanted = SEC_NEW(&suite->pool, bool, suite->entries);
    if (!is_wanted) return SEC_FAILED;

    for (int g = 0; g < globs->count; g++) {
        bool has_matched = false;
        for (int64_t k = 0; k < suite->entries; k++) {
            is_wanted[k] |= matches(globs->item[g], &suite->entry[k]);
            has_matched |= matches(globs->item[g], &suite->entry[k]);
        }
        if (!has_matched) return SEC_FAIL("--only %s matches no entry of %s", globs->item[g], suite->path);
    }

    for (int64_t later = suite->entries - 1; later > 0; later--)
        for (int64_t k = 0; k < later && is_wanted[later]; k++)
            is_wanted[k] |= sec_comes_after(&suite->entry[later], &suite->entry[k]);

    int64_t kept = 0;
    for (int64_t k = 0; k < suite->entries; k++) {
        suite->entry[kept] = suite->entry[k];
        kept += is_wanted[k];
    }
    suite->entries = kept;
    return 0;
}

/* Returns whether an entry may write files outside the run's folder, which it or a later one could then read. */
static bool may_make_files(const sec_suite_entry *entry) {
    if (entry->build.count > 0 || strcmp(entry->run.item[0], "new") == 0) return true;

    for (int k = 0; k < entry->run.count; k++)
        if (entry->roles[k] == SEC_OUTPUT_FILE && !sec_has_variable(entry->run.item[k], "OUT")) return true;
    return false;
}

static int require_files(sec_suite *suite, const char *word) {
    if (sec_has_variable(word, "OUT")) return 0;

    sec_words files;
    SEC_TRY(sec_match_files(word, suite->folder, &suite->pool, &files));
    return sec_exists_in(suite->folder, files.item[0]) ? 0 : SEC_FAIL("%s does not exist", word);
}

/* Returns the file that a word of a command must name, or NULL. A list of data, or the stem of a pair of files, is the
 * command's own to understand. */
static const char *file_named_by(const sec_suite_entry *entry, int position, sec_pool *pool) {
    const char *word = entry->run.item[position];
    const char *value = word + sec_flag_prefix_length(word);

    switch (entry->roles[position]) {
    case SEC_INPUT_FILES:
    case SEC_INPUT_FILE: return value;
    case SEC_DATA_FILES: return strchr(value, ',') || !strchr(value, '.') ? NULL : value;
    case SEC_FOREIGN_WORD:
        if (*word == '-' || !strstr(word, ".py") || strchr(word, '=')) return NULL;
        return sec_pool_print(pool, "%.*s", (int)(strstr(word, "::") ? strstr(word, "::") - word : (long)strlen(word)),
                              word);
    default: return NULL;
    }
}

static void warn_of(const sec_suite *suite, const sec_suite_entry *entry, const char *problem,
                    void (*warn)(const char *line)) {
    char line[2 * SEC_MESSAGE_SIZE];
    SEC_PRINT(line, "%s:%d: [%s]: %s", suite->path, entry->line, entry->name, problem);
    warn(line);
}

void sec_find_missing_files(sec_suite *suite, void (*warn)(const char *line)) {
    for (int64_t e = 0; e < suite->entries; e++) {
        const sec_suite_entry *entry = &suite->entry[e];
        if (entry->problem) warn_of(suite, entry, entry->problem, warn);

        bool may_be_made = entry->build.count > 0;
        for (int64_t k = 0; k < e; k++)
            may_be_made |= may_make_files(&suite->entry[k]) && sec_comes_after(entry, &suite->entry[k]);
        if (entry->problem || may_be_made) continue;

        for (int k = 0; k < entry->run.count; k++) {
            const char *file = file_named_by(entry, k, &suite->pool);
            if (file && require_files(suite, file)) warn_of(suite, entry, sec_message(), warn);
        }
        if (entry->golden.count > 0 && require_files(suite, entry->golden.item[0]))
            warn_of(suite, entry, sec_message(), warn);
    }
}
