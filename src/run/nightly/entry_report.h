/* Turns the finished run of an entry into a record for the history, and into a result of the nightly report. */
#ifndef SEC_RUN_NIGHTLY_ENTRY_REPORT_H
#define SEC_RUN_NIGHTLY_ENTRY_REPORT_H

#include "run/nightly/entry_run.h"
#include "run/nightly/trend.h"

/* Returns a new record of a run, as trend.h describes it. A known failure is recorded as the failure that it is. */
json_t *sec_entry_record(const sec_entry_run *run);

/* Adds the result of a run to the report, and returns how it differs from the past. `record` is the run's own. A known
 * failure is added as a skip, so that it does not fail the report, unless the entry could not run at all. */
sec_change sec_report_entry_run(sec_report *report, const sec_entry_run *run, const json_t *record,
                                const sec_history *history);

#endif
