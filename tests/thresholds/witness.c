#include "tests/thresholds/witness.h"

/* Gives a witness's threshold a value, and returns the one that it had. */
static double exchange(const witness *row, double value) {
    const double old = row->real ? *row->real : *row->integer;
    if (row->real)
        *row->real = value;
    else
        *row->integer = (int)value;
    return old;
}

witness_results run_witness(const witness *row) {
    witness_results results = {.with = run_scenario(&row->shown_by)};

    const double value = exchange(row, row->taken_away);
    results.without = run_scenario(&row->shown_by);
    exchange(row, value);
    return results;
}

bool has_gone_wrong(consequence expected, const witness_results *results) {
    const sec_kernel_result *with = &results->with;
    const sec_kernel_result *without = &results->without;
    const bool both_pass = with->verdict == SEC_PASS && without->verdict == SEC_PASS;

    switch (expected) {
    case FALSE_ALARM: return with->verdict != SEC_FINDING && without->verdict == SEC_FINDING;
    case WRONG_PASS: return with->verdict != SEC_PASS && without->verdict == SEC_PASS;
    case NO_VERDICT: return with->verdict != SEC_INCONCLUSIVE && without->verdict == SEC_INCONCLUSIVE;
    case COARSER: return both_pass && without->resolution > 2 * with->resolution;
    case MORE_CALLS: return with->verdict == without->verdict && without->forwards > with->forwards;
    }
    return false;
}
