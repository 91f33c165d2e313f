#include "run/nightly/suite.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

const char *sec_flag_value(const sec_words *words, const char *flag) {
    const size_t length = strlen(flag);
    const char *value = NULL;
    for (int k = 0; k < words->count; k++) {
        const char *word = words->item[k];
        if (strcmp(word, "--") == 0) break;
        if (strncmp(word, flag, length) != 0) continue;

        if (word[length] == '=') value = word + length + 1;
        if (word[length] == 0) value = k + 1 < words->count ? words->item[k + 1] : "";
    }
    return value;
}

int64_t sec_suite_find(const sec_suite *suite, const char *name) {
    for (int64_t k = 0; k < suite->entries; k++)
        if (strcasecmp(suite->entry[k].name, name) == 0) return k;
    return -1;
}

bool sec_comes_after(const sec_suite_entry *later, const sec_suite_entry *earlier) {
    for (int k = 0; k < later->after.count; k++) {
        const char *wanted = later->after.item[k];
        if (strcasecmp(wanted, earlier->section) == 0 || strcasecmp(wanted, earlier->name) == 0) return true;
    }
    return false;
}

void sec_suite_close(sec_suite *suite) {
    free(suite->entry);
    sec_pool_free(&suite->pool);
}
