/* Sorts the results of a diff. */
#include "run/diff/ranking.h"

#include "store/folder/names.h"

#include <stdlib.h>

int sec_ranking_add(sec_diff_ranking *ranking, sec_ranked_result ranked) {
    SEC_TRY(sec_grow(&ranking->results, ranking->count, sizeof *ranking->results));

    ranked.arrival = ranking->count;
    ranking->results[ranking->count] = ranked;
    ranking->count++;
    return 0;
}

static int compare_worst_first(const void *left_result, const void *right_result) {
    const sec_ranked_result *left = left_result;
    const sec_ranked_result *right = right_result;

    if (left->verdict != right->verdict) return left->verdict > right->verdict ? -1 : 1;
    if (left->kind != right->kind) return left->kind > right->kind ? -1 : 1;
    if (left->relative_error != right->relative_error) return left->relative_error > right->relative_error ? -1 : 1;
    return left->arrival > right->arrival ? 1 : -1;
}

int64_t sec_ranking_report(sec_diff_ranking *ranking, int64_t most_shown, sec_report *report) {
    if (ranking->count == 0) return 0;
    qsort(ranking->results, (size_t)ranking->count, sizeof *ranking->results, compare_worst_first);

    int64_t findings[SEC_DIFFERENCE_UNMEASURED + 1] = {0};
    int64_t hidden_count = 0;
    for (int64_t i = 0; i < ranking->count; i++) {
        const sec_ranked_result *ranked = &ranking->results[i];
        const bool is_limited = ranked->verdict == SEC_FINDING && most_shown < INT64_MAX;
        const bool is_aside = ranked->kind == SEC_DIFFERENCE_MEASURED && sec_names_training_state(ranked->result->name);
        if (is_limited && !is_aside) findings[ranked->kind]++;

        if (is_limited && (is_aside || findings[ranked->kind] > most_shown)) {
            sec_put_nothing(ranked->result, "_hidden");
            hidden_count++;
        }
        sec_result_add(report, ranked->result, ranked->verdict);
    }
    return hidden_count;
}

void sec_ranking_free(sec_diff_ranking *ranking) {
    free(ranking->results);
    *ranking = (sec_diff_ranking){0};
}
