/* Turns the finished run of an entry into a record for the history, and into a result of the nightly report. */
#ifndef SEC_RUN_NIGHTLY_ENTRY_REPORT_H
#define SEC_RUN_NIGHTLY_ENTRY_REPORT_H

#include "run/nightly/blame.h"
#include "run/nightly/trend.h"

/* What an entry adds to the counts of a night. */
typedef struct {
    sec_change change;
    bool is_known_failure;
    bool has_new_check; /* it was failing already, and a further check fails */
} sec_entry_standing;

/* Adds the result of an entry to the report, and its record to the night's run. A known failure is recorded as the
 * failure that it is, and added as a skip, so that it does not fail the report, unless the entry could not run at all.
 */
sec_entry_standing sec_report_entry(sec_report *report, const sec_attempts *attempts, const sec_night *night);

#endif
