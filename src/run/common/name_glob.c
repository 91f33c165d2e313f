/* Matches globs against the names of entries. */
#include "run/common/name_glob.h"

#include <fnmatch.h>
#include <string.h>

/* Whether a text, taken literally, is the name itself, the root, or a group written with its trailing slash. */
static bool matches_literally(const char *text, const char *name) {
    const size_t length = strlen(text);
    if (strncmp(text, name, length) != 0) return false;
    return length == 0 || name[length] == '\0' || text[length - 1] == '/';
}

bool sec_glob_matches(const char *glob, const char *name) {
    if (glob[0] == '/') glob++;
    return matches_literally(glob, name) || fnmatch(glob, name, FNM_LEADING_DIR) == 0;
}

bool sec_any_glob_matches(const sec_words *globs, const char *name) {
    for (int i = 0; i < globs->count; i++) {
        if (sec_glob_matches(globs->item[i], name)) return true;
    }
    return false;
}

static bool matches_any_entry(const char *glob, const sec_file *file) {
    for (int64_t i = 0; i < file->entries; i++) {
        if (sec_glob_matches(glob, file->entry[i].name)) return true;
    }
    return false;
}

int sec_require_globs_to_match(const sec_words *globs, const sec_file *file) {
    for (int i = 0; i < globs->count; i++) {
        const char *glob = globs->item[i];
        if (!matches_any_entry(glob, file)) return SEC_FAIL("nothing in %s matches '%s'", file->path, glob);
    }
    return 0;
}
