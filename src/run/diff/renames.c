/* Matches up the unpaired tensors of two files: first those with the same shape and statistics, and then those that are
 * the only ones of their shape. */
#include "run/diff/renames.h"

#include "core/random.h"
#include "run/common/tensor_summary.h"

#include <stdlib.h>
#include <string.h>

typedef enum { MATCH_SHAPE_AND_STATS, MATCH_SHAPE } match_criterion;

/* A tensor of numbers that only one file has. */
typedef struct {
    const sec_diff_pair *pair;
    const char **suggestion; /* where its suggestion goes */
    uint64_t shape_hash;
    uint64_t stats_hash; /* 0 when only shapes are matched */
} unpaired_tensor;

static bool is_in_a(const unpaired_tensor *tensor) {
    return tensor->pair->a.entry != NULL;
}

static int64_t count_in_a(const unpaired_tensor *tensors, int64_t count) {
    int64_t in_a = 0;
    for (int64_t i = 0; i < count; i++) {
        if (is_in_a(&tensors[i])) in_a++;
    }
    return in_a;
}

static uint64_t hash_shape(const sec_entry *entry) {
    uint64_t hash = 0;
    for (int axis = 0; axis < entry->rank; axis++) hash = sec_hash(hash, (uint64_t)entry->shape[axis]);
    return hash;
}

/* Hashes a tensor's statistics, which unlike its bytes do not depend on how it is stored. A tensor that cannot be read
 * gets a hash that no other has. */
static uint64_t hash_stats(const sec_diff_side *side) {
    sec_tensor_summary summary;
    if (sec_summarise_tensor(side->file, side->entry, false, &summary)) return (uint64_t)(uintptr_t)side->entry;

    /* The mean and the deviation are rounded to float, since their last bits depend on the order of the tiles. */
    const sec_stats *stats = &summary.stats;
    const double figures[] = {(double)stats->min, (double)stats->max, (float)stats->mean, (float)sec_stats_std(stats)};

    uint64_t hash = 0;
    for (int k = 0; k < SEC_COUNT(figures); k++) {
        uint64_t bits;
        memcpy(&bits, &figures[k], sizeof bits);
        hash = sec_hash(hash, bits);
    }
    return hash;
}

static bool are_alike(const unpaired_tensor *left, const unpaired_tensor *right) {
    return left->shape_hash == right->shape_hash && left->stats_hash == right->stats_hash;
}

/* Brings tensors that are alike together, with those of A before those of B, and each in the order of their names. */
static int compare_unpaired(const void *left_tensor, const void *right_tensor) {
    const unpaired_tensor *left = left_tensor;
    const unpaired_tensor *right = right_tensor;

    if (left->shape_hash != right->shape_hash) return left->shape_hash > right->shape_hash ? 1 : -1;
    if (left->stats_hash != right->stats_hash) return left->stats_hash > right->stats_hash ? 1 : -1;
    if (is_in_a(left) != is_in_a(right)) return is_in_a(left) ? -1 : 1;
    return (left->pair > right->pair) - (left->pair < right->pair);
}

static void suggest(const unpaired_tensor *tensor, const unpaired_tensor *match, match_criterion criterion,
                    sec_pool *pool) {
    const char *match_path = sec_pair_present_side(match->pair)->file->path;
    const char *likeness = criterion == MATCH_SHAPE ? "shape" : "shape and statistics";
    *tensor->suggestion =
        sec_pool_print(pool, "renamed? %s in %s has the same %s", match->pair->name, match_path, likeness);
}

/* Among sorted tensors that are all alike, matches the k-th of file A with the k-th of file B. */
static void match_alike(const unpaired_tensor *tensors, int64_t count, match_criterion criterion, sec_pool *pool) {
    /* A shape alone is evidence only if no further tensor has it. */
    if (criterion == MATCH_SHAPE && count != 2) return;

    const int64_t a_count = count_in_a(tensors, count);
    const int64_t match_count = SEC_MIN(a_count, count - a_count);
    for (int64_t k = 0; k < match_count; k++) {
        const unpaired_tensor *in_a = &tensors[k];
        const unpaired_tensor *in_b = &tensors[a_count + k];
        suggest(in_a, in_b, criterion, pool);
        suggest(in_b, in_a, criterion, pool);
    }
}

static void sort_and_match(unpaired_tensor *tensors, int64_t count, match_criterion criterion, sec_pool *pool) {
    qsort(tensors, (size_t)count, sizeof *tensors, compare_unpaired);

    int64_t first = 0;
    while (first < count) {
        int64_t end = first + 1;
        while (end < count && are_alike(&tensors[first], &tensors[end])) end++;

        match_alike(&tensors[first], end - first, criterion, pool);
        first = end;
    }
}

/* Fills `tensors` with the unpaired tensors that have no suggestion yet, and returns how many there are. */
static int64_t list_unmatched(const sec_diff_pair_list *list, const char **suggestions, unpaired_tensor *tensors) {
    int64_t count = 0;
    for (int64_t i = 0; i < list->count; i++) {
        const sec_diff_pair *pair = &list->pairs[i];
        const sec_entry *entry = sec_pair_present_side(pair)->entry;
        if (sec_pair_is_complete(pair) || !entry->dtype || suggestions[i]) continue;

        tensors[count] =
            (unpaired_tensor){.pair = pair, .suggestion = &suggestions[i], .shape_hash = hash_shape(entry)};
        count++;
    }
    return count;
}

int sec_diff_suggest_renames(const sec_diff_pair_list *list, sec_pool *pool, const char ***suggestions) {
    *suggestions = SEC_NEW(pool, const char *, list->count);
    unpaired_tensor *tensors = SEC_NEW(pool, unpaired_tensor, list->count);
    if (!*suggestions || !tensors) return SEC_FAILED;

    /* No values are read unless both files have unpaired tensors. */
    const int64_t count = list_unmatched(list, *suggestions, tensors);
    const int64_t a_count = count_in_a(tensors, count);
    if (a_count == 0 || a_count == count) return 0;

    for (int64_t i = 0; i < count; i++) tensors[i].stats_hash = hash_stats(sec_pair_present_side(tensors[i].pair));
    sort_and_match(tensors, count, MATCH_SHAPE_AND_STATS, pool);

    const int64_t remaining_count = list_unmatched(list, *suggestions, tensors);
    sort_and_match(tensors, remaining_count, MATCH_SHAPE, pool);
    return 0;
}
