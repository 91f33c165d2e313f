/* Turns an audit's tallies into results. */
#include "run/train/tallies.h"

#include "core/text.h"

#include <inttypes.h>
#include <limits.h>

static void add_tally(sec_report *report, const sec_kernel_tally *tally, const sec_trainer_setup *setup) {
    sec_result *result = sec_result_begin(report, tally->op);
    sec_put_text(result, "dtype", "%s", sec_dtype(tally->dtype)->name);
    sec_put_text(result, "device", "%s", setup->config->devices);
    sec_put_text(result, "kernel", "%s", tally->origin);
    if (*setup->device->note) sec_put_text(result, "ran_on", "%s", setup->device->note);

    sec_put_real(result, "resolution", tally->resolution);
    sec_put_real(result, "share", tally->bound_fraction);
    sec_put_integer(result, "calls", tally->calls);
    sec_put_integer(result, "unjudged", tally->unjudged);

    const bool is_mostly_unjudged = 2 * tally->unjudged > tally->calls;
    if (is_mostly_unjudged) {
        sec_put_text(result, "message", "in most calls, rounding is too large for some result to be judged");
        sec_result_add(report, result, SEC_INCONCLUSIVE);
        return;
    }

    char detail[PATH_MAX];
    SEC_PRINT(detail, "resolution %.0e in %" PRId64 " calls of %s", tally->resolution, tally->calls, tally->origin);
    if (tally->unjudged > 0) SEC_APPEND(detail, ", %" PRId64 " not judged", tally->unjudged);
    sec_put_text(result, "_detail", "%s", detail);
    sec_result_add(report, result, SEC_PASS);
}

void sec_add_tallies(sec_report *report, const sec_audit *audit, const sec_trainer *trainer) {
    const sec_trainer_setup setup = sec_trainer_setup_of(trainer);
    for (int64_t k = 0; k < audit->tallies; k++) add_tally(report, &audit->tally[k], &setup);
}
