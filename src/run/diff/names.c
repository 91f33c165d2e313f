/* Which entries of two files are compared with each other, and by what tolerance. */
#include "core/random.h"
#include "core/text.h"
#include "run/diff/diff.h"
#include "run/common/tensor_summary.h"

#include <stdlib.h>

typedef struct {
    const char *name;
    const sec_entry *entry;
    int side;
} named;

static const char *stripped(const char *name, const char *prefix) {
    prefix += *prefix == '/';
    const size_t length = strlen(prefix), bare = length - (length && prefix[length - 1] == '/');
    if (strncmp(name, prefix, bare) != 0) return name;
    return !name[bare] ? name + bare : name[bare] == '/' ? name + bare + 1 : bare == length ? name + bare : name;
}

static int rename_entry(const sec_diff_settings *s, const char *name, sec_pool *pool, const char **renamed) {
    for (int k = 0; k < s->strip.count; k++) name = stripped(name, s->strip.item[k]);
    for (int k = 0; name && k < s->rename.count; k++) {
        const char *rule = s->rename.item[k], *to = strchr(rule, '=');
        if (!to || to == rule) return SEC_FAIL("--rename takes FROM=TO, not '%s'", rule);
        const size_t length = (size_t)(to++ - rule);
        const char *at = memmem(name, strlen(name), rule, length);
        /* With w=weight, a name that already says weight stays as it is. */
        if (at && !(memmem(to, strlen(to), rule, length) && strstr(name, to)))
            name = sec_pool_print(pool, "%.*s%s%s", (int)(at - name), name, to, at + length);
    }
    return (*renamed = name) ? 0 : SEC_FAILED;
}

static int by_name(const void *first, const void *second) {
    const named *a = first, *b = second;
    const int order = sec_name_order(a->name, b->name);
    return order ? order : a->side != b->side ? a->side - b->side : sec_name_order(a->entry->name, b->entry->name);
}

static bool is_selected(const sec_diff_settings *s, const sec_words *globs, const named *n) {
    if (sec_globs_match(&s->ignore, n->name) || sec_globs_match(&s->ignore, n->entry->name)) return false;
    return !globs->count || sec_globs_match(globs, n->name) || sec_globs_match(globs, n->entry->name);
}

/* Of groups that come to share a name, such as a stripped prefix and the root, the inner one stands for it. */
int sec_diff_pairs(const sec_diff_settings *s, const sec_words *globs, sec_file *files, bool of_groups, sec_pool *pool,
                   sec_pair **pairs, int64_t *count) {
    named *all = SEC_NEW(pool, named, files[0].entries + files[1].entries), *end = all;
    *pairs = SEC_NEW(pool, sec_pair, files[0].entries + files[1].entries);
    *count = 0;
    if (pool->failed) return SEC_FAILED;
    for (int side = 0; side < 2; side++)
        for (const sec_entry *entry = files[side].entry; entry < files[side].entry + files[side].entries; entry++) {
            if ((entry->kind == SEC_GROUP && !entry->problem) != of_groups) continue;
            *end = (named){.entry = entry, .side = side};
            SEC_TRY(rename_entry(s, entry->name, pool, &end->name));
            end += is_selected(s, files[side].is_nameless && !of_groups ? &(sec_words){0} : globs, end);
        }
    for (int k = 0; !of_groups && k < globs->count; k++) {
        const named *n = all;
        while (n < end && !is_selected(s, &(sec_words){globs->item + k, 1}, n)) n++;
        if (n == end) return SEC_FAIL("nothing in %s or %s matches '%s'", files[0].path, files[1].path, globs->item[k]);
    }
    if (!of_groups && end - all == 2 && all[0].side != all[1].side && (files[0].is_nameless || files[1].is_nameless))
        all[!files[0].is_nameless].name = all[files[0].is_nameless].name;
    qsort(all, (size_t)(end - all), sizeof *all, by_name);
    for (const named *n = all; n < end; n++) {
        if (n == all || strcmp(n->name, n[-1].name) != 0) (*pairs)[(*count)++] = (sec_pair){n->name, files, {0}};
        const sec_entry **place = &(*pairs)[*count - 1].entry[n->side];
        if (*place && !of_groups)
            return SEC_FAIL("%s and %s in %s would both be named %s", (*place)->name, n->entry->name,
                            files[n->side].path, n->name);
        *place = n->entry;
    }
    return 0;
}

/* The last rule with a glob that matches wins over those with none. */
static int apply_rules(const char *flag, const sec_words *rules, const char *name, double *value) {
    bool is_specific = false;
    for (int k = 0; k < rules->count; k++) {
        const char *rule = rules->item[k], *equals = strrchr(rule, '=');
        char glob[1024];
        double number;
        if (!sec_parse_real(equals ? equals + 1 : rule, &number) || number < 0)
            return SEC_FAIL("--%s takes X or GLOB=X, with X a number from 0 up, not '%s'", flag, rule);
        SEC_PRINT(glob, "%.*s", equals ? (int)(equals - rule) : 0, rule);
        if (equals ? sec_glob_matches(glob, name) : !is_specific) *value = number, is_specific = equals;
    }
    return 0;
}

int sec_diff_tolerance(const sec_diff_settings *s, const char *name, sec_tolerance *tolerance) {
    *tolerance = (sec_tolerance){.nan_equal = s->nan_equal};
    SEC_TRY(apply_rules("rtol", &s->rtol, name, &tolerance->rtol));
    SEC_TRY(apply_rules("atol", &s->atol, name, &tolerance->atol));
    return apply_rules("ulps", &s->ulps, name, &tolerance->ulps);
}

/* A tensor that only one file has. */
typedef struct {
    uint64_t shape, values;
    int side;
    int64_t pair;
} orphan;

static int by_content(const void *first, const void *second) {
    const orphan *a = first, *b = second;
    if (a->shape != b->shape) return a->shape > b->shape ? 1 : -1;
    if (a->values != b->values) return a->values > b->values ? 1 : -1;
    return a->side != b->side ? a->side - b->side : (a->pair > b->pair) - (a->pair < b->pair);
}

/* Values are known by their statistics, which do not depend on the storage. */
static uint64_t fingerprint(sec_file *file, const sec_entry *entry) {
    sec_survey survey;
    uint64_t hash = 0, bits;
    if (sec_survey_tensor(file, entry, false, &survey)) return (uint64_t)(uintptr_t)entry;
    const double figures[] = {(double)survey.stats.min, (double)survey.stats.max, (float)survey.stats.mean,
                              (float)sec_stats_std(&survey.stats)};
    for (int k = 0; k < SEC_COUNT(figures); k++)
        hash = sec_hash(hash, *(uint64_t *)memcpy(&bits, &figures[k], sizeof bits));
    return hash;
}

static void suggest(const sec_pair *pairs, const orphan *o, const orphan *other, const char *likeness, sec_pool *pool,
                    const char **suggestions) {
    const sec_pair *match = &pairs[other->pair];
    suggestions[o->pair] =
        sec_pool_print(pool, "renamed? %s in %s has the same %s", match->name, match->file[other->side].path, likeness);
}

/* Within a run of alike orphans, the k-th of one file goes with the k-th of the other. */
static void match_runs(const sec_pair *pairs, orphan *orphans, int64_t count, bool by_values, sec_pool *pool,
                       const char **suggestions) {
    qsort(orphans, (size_t)count, sizeof *orphans, by_content);
    for (orphan *run = orphans, *end = run; run < orphans + count; run = end) {
        int64_t firsts = 0;
        for (; end < orphans + count && end->shape == run->shape && end->values == run->values; end++)
            firsts += !end->side;
        for (int64_t k = 0; k < firsts && run + firsts + k < end && (by_values || end - run == 2); k++) {
            suggest(pairs, &run[k], &run[firsts + k], by_values ? "shape and statistics" : "shape", pool, suggestions);
            suggest(pairs, &run[firsts + k], &run[k], by_values ? "shape and statistics" : "shape", pool, suggestions);
        }
    }
}

int sec_diff_suggest(const sec_pair *pairs, int64_t count, sec_pool *pool, const char **suggestions) {
    orphan *orphans = SEC_NEW(pool, orphan, count);
    int64_t found = 0, left = 0, seconds = 0;
    if (!orphans) return SEC_FAILED;
    for (int64_t p = 0; p < count; p++) {
        const int side = !pairs[p].entry[0];
        const sec_entry *entry = pairs[p].entry[side];
        if (pairs[p].entry[!side] || !entry->dtype) continue;
        orphans[found] = (orphan){.side = side, .pair = p};
        for (int axis = 0; axis < entry->rank; axis++)
            orphans[found].shape = sec_hash(orphans[found].shape, (uint64_t)entry->shape[axis]);
        seconds += orphans[found++].side;
    }
    if (!seconds || seconds == found) return 0;
    for (orphan *o = orphans; o < orphans + found; o++)
        o->values = fingerprint(&pairs[o->pair].file[o->side], pairs[o->pair].entry[o->side]);
    match_runs(pairs, orphans, found, true, pool, suggestions);
    for (int64_t k = 0; k < found; k++)
        if (!suggestions[orphans[k].pair]) orphans[left] = orphans[k], orphans[left++].values = 0;
    match_runs(pairs, orphans, left, false, pool, suggestions);
    return 0;
}
