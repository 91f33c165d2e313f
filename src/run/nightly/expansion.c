#include "run/nightly/expansion.h"

#include "core/text.h"

#include <string.h>

typedef enum { FILE_AXIS, DEVICE_AXIS, DTYPE_AXIS, AXES } axis;

static const char *const variable_names[AXES] = {"FILE", "DEVICE", "DTYPE"};

/* Room for the words that are added to a command which does not use the variables. */
enum { MOST_ADDED_WORDS = 2 * AXES };

static bool uses_variable(const sec_words *words, const char *name) {
    for (int k = 0; k < words->count; k++)
        if (sec_has_variable(words->item[k], name)) return true;
    return false;
}

static void insert_before_compiler_flags(sec_words *run, const char *word) {
    int place = 0;
    while (place < run->count && strcmp(run->item[place], "--") != 0) place++;

    for (int k = run->count; k > place; k--) run->item[k] = run->item[k - 1];
    run->item[place] = word;
    run->count++;
}

/* A command that does not say where a value goes gets it as an operand, or with the usual flag. */
static int add_unused_value(sec_words *run, axis over, const char *value) {
    const char *command = run->item[0];
    if (over != FILE_AXIS && strcmp(command, "pytest") == 0)
        return SEC_FAIL("pytest has no flag for it, so run must use $%s", variable_names[over]);

    if (over == DEVICE_AXIS && strcmp(command, "check") == 0) insert_before_compiler_flags(run, "--device");
    if (over == DEVICE_AXIS && strcmp(command, "train") == 0) insert_before_compiler_flags(run, "--devices");
    if (over == DTYPE_AXIS) insert_before_compiler_flags(run, "--dtype");
    insert_before_compiler_flags(run, value);
    return 0;
}

/* Gives a list a copy of its own, with the values in place of their variables. */
static int substitute(sec_words *words, const char *const values[AXES], sec_pool *pool) {
    const char **copy = SEC_NEW(pool, const char *, words->count + MOST_ADDED_WORDS);
    if (!copy) return SEC_FAILED;

    for (int k = 0; k < words->count; k++) {
        copy[k] = words->item[k];
        for (axis over = 0; over < AXES && copy[k]; over++)
            if (values[over]) copy[k] = sec_replace_variable(copy[k], variable_names[over], values[over], pool);
    }
    words->item = copy;
    return pool->failed ? SEC_FAILED : 0;
}

static void note_problem(sec_suite_entry *entry, sec_pool *pool) {
    if (!entry->problem) entry->problem = sec_pool_print(pool, "%s", sec_message());
}

static void expand_variables(sec_suite *suite, sec_suite_entry *entry) {
    sec_pool *pool = &suite->pool;
    for (int k = 0; k < entry->run.count; k++) {
        const char **word = &entry->run.item[k];
        if (entry->roles[k] != SEC_PLAIN_WORD && sec_expand_variables(*word, suite->folder, pool, word))
            note_problem(entry, pool);
    }

    for (int k = 0; k < entry->build.count; k++)
        if (sec_expand_variables(entry->build.item[k], suite->folder, pool, &entry->build.item[k]))
            note_problem(entry, pool);

    const bool has_golden = entry->golden.count > 0;
    if (has_golden && sec_expand_variables(entry->golden.item[0], suite->folder, pool, entry->golden.item))
        note_problem(entry, pool);
}

static int add_entry(sec_suite *suite, sec_suite_entry entry, const char *const values[AXES],
                     sec_command_validator validate) {
    sec_pool *pool = &suite->pool;
    const sec_words written = entry.run;
    SEC_TRY(substitute(&entry.run, values, pool));
    SEC_TRY(substitute(&entry.build, values, pool));
    SEC_TRY(substitute(&entry.golden, values, pool));
    SEC_TRY(substitute(&entry.requires, values, pool));

    for (axis over = 0; over < AXES; over++) {
        if (!values[over]) continue;

        const bool is_used = uses_variable(&written, variable_names[over]);
        if (!is_used) SEC_TRY(add_unused_value(&entry.run, over, values[over]));
        entry.name = sec_pool_print(pool, "%s %s", entry.name, values[over]);
        if (!entry.name) return SEC_FAILED;
    }

    entry.roles = SEC_NEW(pool, sec_word_role, entry.run.count);
    if (!entry.roles) return SEC_FAILED;
    if (!entry.problem) SEC_TRY(validate(&entry.run, entry.roles));
    expand_variables(suite, &entry);

    if (sec_suite_find(suite, entry.name) >= 0) return SEC_FAIL("there would be two entries named %s", entry.name);
    if (suite->entries == SEC_MOST_ENTRIES) return SEC_FAIL("a suite has at most %d entries", SEC_MOST_ENTRIES);
    SEC_TRY(sec_grow(&suite->entry, suite->entries, sizeof *suite->entry));
    suite->entry[suite->entries] = entry;
    suite->entries++;
    return 0;
}

static int list_files(sec_suite *suite, const sec_words *globs, sec_words *all) {
    for (int k = 0; k < globs->count; k++) {
        const char *glob;
        sec_words matches;
        SEC_TRY(sec_expand_variables(globs->item[k], suite->folder, &suite->pool, &glob));
        SEC_TRY(sec_match_files(glob, suite->folder, &suite->pool, &matches));

        const char **longer = SEC_NEW(&suite->pool, const char *, all->count + matches.count);
        if (!longer) return SEC_FAILED;
        for (int i = 0; i < all->count; i++) longer[i] = all->item[i];
        for (int i = 0; i < matches.count; i++) longer[all->count + i] = matches.item[i];
        *all = (sec_words){.item = longer, .count = all->count + matches.count};
    }
    return 0;
}

int sec_expand_section(sec_suite *suite, const sec_suite_entry *section, sec_command_validator validate) {
    sec_words lists[AXES] = {[DEVICE_AXIS] = section->devices, [DTYPE_AXIS] = section->dtypes};
    if (list_files(suite, &section->files, &lists[FILE_AXIS])) {
        sec_suite_entry failing = *section;
        failing.problem = sec_pool_print(&suite->pool, "%s", sec_message());
        return failing.problem ? add_entry(suite, failing, (const char *const[AXES]){0}, validate) : SEC_FAILED;
    }

    int64_t combinations = 1;
    for (axis over = 0; over < AXES; over++) combinations *= SEC_MAX(lists[over].count, 1);

    for (int64_t combination = 0; combination < combinations; combination++) {
        const char *values[AXES] = {0};
        int64_t rest = combination;
        for (int over = AXES - 1; over >= 0; over--) {
            if (lists[over].count == 0) continue;
            values[over] = lists[over].item[rest % lists[over].count];
            rest /= lists[over].count;
        }
        SEC_TRY(add_entry(suite, *section, values, validate));
    }
    return 0;
}
