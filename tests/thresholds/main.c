/* Every threshold of the checker is needed. This program is built with its own copy of the checks, in which the
 * thresholds are variables. It runs each witness with its threshold as it is, and again with it taken away.
 *
 * Given a number, it tries so many random scenarios to replace each witness that fails. */
#include "tests/tap.h"
#include "tests/thresholds/search.h"
#include "tests/thresholds/witnesses.h"

#include <stdlib.h>

static void test_witness(const witness *row, int tries) {
    static const char *const descriptions[] = {
        [FALSE_ALARM] = "fails though it is correct",
        [WRONG_PASS] = "passes though it is faulty",
        [NO_VERDICT] = "is inconclusive",
        [COARSER] = "is resolved more coarsely",
        [MORE_CALLS] = "takes more calls",
    };
    const witness_results results = run_witness(row);
    const bool holds = results.with.verdict == row->verdict && has_gone_wrong(row->without, &results);

    sec_set_message("with it: %s %s; without it: %s %s", sec_verdict_name(results.with.verdict),
                    results.with.finding.what, sec_verdict_name(results.without.verdict), results.without.finding.what);
    OK(holds, "without %s, %s in %s %s", row->name, row->shown_by.function, sec_dtype(row->shown_by.dtype)->name,
       descriptions[row->without]);

    if (!holds && tries > 0 && !search_for_scenario(row, tries)) printf("# no scenario was found for %s\n", row->name);
}

int main(int argc, char **argv) {
    const int tries = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 0;
    for (const witness *row = witnesses; row->name; row++) test_witness(row, tries);
    return tap_done();
}
