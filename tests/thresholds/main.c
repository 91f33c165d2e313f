/* Every threshold of the checker is needed. This program is built with its own copy of the checks, in which the
 * thresholds are variables. It runs each witness with its threshold as it is, and again with it taken away. */
#include "tests/tap.h"
#include "tests/thresholds/witnesses.h"

/* Gives a witness's threshold a value, and returns the one that it had. */
static double exchange(const witness *row, double value) {
    const double old = row->real ? *row->real : *row->integer;
    if (row->real)
        *row->real = value;
    else
        *row->integer = (int)value;
    return old;
}

static bool has_happened(consequence expected, const sec_kernel_result *with, const sec_kernel_result *without) {
    switch (expected) {
    case FALSE_ALARM: return with->verdict != SEC_FINDING && without->verdict == SEC_FINDING;
    case WRONG_PASS: return with->verdict != SEC_PASS && without->verdict == SEC_PASS;
    case NO_VERDICT: return with->verdict != SEC_INCONCLUSIVE && without->verdict == SEC_INCONCLUSIVE;
    case COARSER: return without->resolution > 2 * with->resolution;
    case MORE_CALLS: return without->forwards > with->forwards;
    }
    return false;
}

static void test_witness(const witness *row) {
    static const char *const descriptions[] = {
        [FALSE_ALARM] = "fails though it is correct",
        [WRONG_PASS] = "passes though it is faulty",
        [NO_VERDICT] = "is inconclusive",
        [COARSER] = "is resolved more coarsely",
        [MORE_CALLS] = "takes more calls",
    };
    const sec_kernel_result with = run_scenario(&row->shown_by);
    const double value = exchange(row, row->taken_away);
    const sec_kernel_result without = run_scenario(&row->shown_by);
    exchange(row, value);

    sec_set_message("with it: %s %s; without it: %s %s", sec_verdict_name(with.verdict), with.finding.what,
                    sec_verdict_name(without.verdict), without.finding.what);
    OK(with.verdict == row->verdict && has_happened(row->without, &with, &without), "without %s, %s in %s %s",
       row->name, row->shown_by.function, sec_dtype(row->shown_by.dtype)->name, descriptions[row->without]);
}

int main(void) {
    for (const witness *row = witnesses; row->name; row++) test_witness(row);
    return tap_done();
}
