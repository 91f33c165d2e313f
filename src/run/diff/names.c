/* Renames and selects the entries of two files, and pairs those that then have the same name. */
#include "run/diff/names.h"

#include "run/common/name_glob.h"

#include <stdlib.h>
#include <string.h>

typedef enum { PAIR_TENSORS, PAIR_GROUPS } pairing_kind;

typedef enum { IN_FILE_A, IN_FILE_B } entry_origin;

typedef struct {
    const char *name; /* after renaming */
    const sec_entry *entry;
    entry_origin origin;
} renamed_entry;

typedef struct {
    renamed_entry *entries;
    int64_t count;
} renamed_list;

/* Returns a name without a prefix, and without the slash that follows it. A prefix that ends in a slash must be a whole
 * group, while any other may also be the start of a word, as "module." is. */
static const char *strip_prefix(const char *name, const char *prefix) {
    if (prefix[0] == '/') prefix++;
    size_t length = strlen(prefix);
    const bool must_be_group = length > 0 && prefix[length - 1] == '/';
    if (must_be_group) length--;
    if (strncmp(name, prefix, length) != 0) return name;

    const char *rest = name + length;
    if (rest[0] == '/') return rest + 1;
    return rest[0] == '\0' || !must_be_group ? rest : name;
}

/* Applies a rule "FROM=TO" to the first FROM in a name. */
static int apply_rename_rule(const char *rule, sec_pool *pool, const char **name) {
    const char *equals = strchr(rule, '=');
    if (!equals || equals == rule) return SEC_FAIL("--rename takes FROM=TO, not '%s'", rule);
    const char *from = rule;
    const size_t from_length = (size_t)(equals - rule);
    const char *to = equals + 1;

    const char *match = memmem(*name, strlen(*name), from, from_length);
    if (!match) return 0;

    /* With w=weight, a name that already says weight stays as it is. */
    const bool to_contains_from = memmem(to, strlen(to), from, from_length) != NULL;
    if (to_contains_from && strstr(*name, to)) return 0;

    *name = sec_pool_print(pool, "%.*s%s%s", (int)(match - *name), *name, to, match + from_length);
    return *name ? 0 : SEC_FAILED;
}

static int apply_renaming(const sec_diff_settings *settings, sec_pool *pool, const char **name) {
    for (int i = 0; i < settings->strip.count; i++) *name = strip_prefix(*name, settings->strip.item[i]);
    for (int i = 0; i < settings->rename.count; i++) SEC_TRY(apply_rename_rule(settings->rename.item[i], pool, name));
    return 0;
}

/* Whether one of the globs matches an entry's name, either as it is in its file or as renamed. */
static bool matches_either_name(const sec_words *globs, const renamed_entry *renamed) {
    return sec_any_glob_matches(globs, renamed->name) || sec_any_glob_matches(globs, renamed->entry->name);
}

/* What stands beside a model's weights, such as its optimiser, is compared only if both sides have it. */
static bool has_companion(const sec_file *file, const char *companion) {
    const sec_entry *group = sec_file_find(file, companion);
    if (group && group->companion) return true;

    for (int64_t i = 0; i < file->entries; i++)
        if (file->entry[i].companion && strcmp(file->entry[i].companion, companion) == 0) return true;
    return false;
}

/* Adds the selected entries of one of the files to a list that has room for them. */
static int collect_entries(const sec_diff_selection *selection, entry_origin origin, pairing_kind kind, sec_pool *pool,
                           renamed_list *list) {
    sec_file *file = origin == IN_FILE_A ? selection->a : selection->b;
    const sec_file *other = origin == IN_FILE_A ? selection->b : selection->a;

    /* A tensor that has no name is compared with whichever tensor the globs select in the other file. */
    const bool is_exempt_from_globs = file->is_nameless && kind == PAIR_TENSORS;
    const bool applies_globs = selection->globs->count > 0 && !is_exempt_from_globs;

    const char *passed_over = NULL;
    for (int64_t i = 0; i < file->entries; i++) {
        const sec_entry *entry = &file->entry[i];
        if (entry->companion && entry->companion != passed_over && !applies_globs &&
            !has_companion(other, entry->companion)) {
            passed_over = entry->companion;
            if (kind == PAIR_TENSORS)
                SEC_TRY(sec_file_note(file, "only this has %s beside its weights, which is not compared", passed_over));
        }
        if (entry->companion && entry->companion == passed_over) continue;

        const pairing_kind entry_kind = entry->kind == SEC_GROUP && !entry->problem ? PAIR_GROUPS : PAIR_TENSORS;
        if (entry_kind != kind) continue;

        renamed_entry renamed = {.name = entry->name, .entry = entry, .origin = origin};
        SEC_TRY(apply_renaming(selection->settings, pool, &renamed.name));
        if (matches_either_name(&selection->settings->ignore, &renamed)) continue;
        if (applies_globs && !matches_either_name(selection->globs, &renamed)) continue;

        list->entries[list->count] = renamed;
        list->count++;
    }
    return 0;
}

/* Lists the selected entries of file A, and then those of file B. */
static int collect_from_both(const sec_diff_selection *selection, pairing_kind kind, sec_pool *pool,
                             renamed_list *list) {
    *list = (renamed_list){.entries = SEC_NEW(pool, renamed_entry, selection->a->entries + selection->b->entries)};
    if (!list->entries) return SEC_FAILED;

    SEC_TRY(collect_entries(selection, IN_FILE_A, kind, pool, list));
    return collect_entries(selection, IN_FILE_B, kind, pool, list);
}

static bool matches_any_entry(const char *glob, const renamed_list *list) {
    const sec_words only_glob = {.item = &glob, .count = 1};
    for (int64_t i = 0; i < list->count; i++) {
        if (matches_either_name(&only_glob, &list->entries[i])) return true;
    }
    return false;
}

static int require_globs_to_match(const sec_diff_selection *selection, const renamed_list *list) {
    for (int i = 0; i < selection->globs->count; i++) {
        const char *glob = selection->globs->item[i];
        if (!matches_any_entry(glob, list))
            return SEC_FAIL("nothing in %s or %s matches '%s'", selection->a->path, selection->b->path, glob);
    }
    return 0;
}

/* If just one tensor of each file is selected, and one has no name, as in a .npy file, gives it the other's name. */
static void name_nameless_tensor(const sec_diff_selection *selection, renamed_list *list) {
    const bool has_one_of_each = list->count == 2 && list->entries[0].origin != list->entries[1].origin;
    if (!has_one_of_each) return;

    renamed_entry *a = &list->entries[0];
    renamed_entry *b = &list->entries[1];
    if (selection->a->is_nameless)
        a->name = b->name;
    else if (selection->b->is_nameless)
        b->name = a->name;
}

/* Orders entries by their new names, then A before B, and then by their names in the file. */
static int compare_renamed(const void *left_entry, const void *right_entry) {
    const renamed_entry *left = left_entry;
    const renamed_entry *right = right_entry;

    const int name_order = sec_name_order(left->name, right->name);
    if (name_order != 0) return name_order;
    if (left->origin != right->origin) return left->origin == IN_FILE_A ? -1 : 1;
    return sec_name_order(left->entry->name, right->entry->name);
}

/* Sorts the entries, and makes a pair for each name. */
static int pair_by_name(const sec_diff_selection *selection, renamed_list *renamed, pairing_kind kind, sec_pool *pool,
                        sec_diff_pair_list *list) {
    *list = (sec_diff_pair_list){.pairs = SEC_NEW(pool, sec_diff_pair, renamed->count)};
    if (!list->pairs) return SEC_FAILED;
    qsort(renamed->entries, (size_t)renamed->count, sizeof *renamed->entries, compare_renamed);

    for (int64_t i = 0; i < renamed->count; i++) {
        const renamed_entry *current = &renamed->entries[i];
        const bool has_new_name = i == 0 || strcmp(current->name, renamed->entries[i - 1].name) != 0;
        if (has_new_name) {
            list->pairs[list->count] =
                (sec_diff_pair){.name = current->name, .a.file = selection->a, .b.file = selection->b};
            list->count++;
        }

        sec_diff_pair *pair = &list->pairs[list->count - 1];
        sec_diff_side *side = current->origin == IN_FILE_A ? &pair->a : &pair->b;
        if (side->entry && kind == PAIR_TENSORS) {
            return SEC_FAIL("%s and %s in %s would both be named %s", side->entry->name, current->entry->name,
                            side->file->path, current->name);
        }
        side->entry = current->entry;
    }
    return 0;
}

int sec_diff_pair_tensors(const sec_diff_selection *selection, sec_pool *pool, sec_diff_pair_list *list) {
    renamed_list renamed;
    SEC_TRY(collect_from_both(selection, PAIR_TENSORS, pool, &renamed));
    SEC_TRY(require_globs_to_match(selection, &renamed));
    name_nameless_tensor(selection, &renamed);
    return pair_by_name(selection, &renamed, PAIR_TENSORS, pool, list);
}

int sec_diff_pair_groups(const sec_diff_selection *selection, sec_pool *pool, sec_diff_pair_list *list) {
    renamed_list renamed;
    SEC_TRY(collect_from_both(selection, PAIR_GROUPS, pool, &renamed));
    return pair_by_name(selection, &renamed, PAIR_GROUPS, pool, list);
}
