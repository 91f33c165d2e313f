#include "run/inspect/growth.h"

#include "store/folder/names.h"

#include <gsl/gsl_statistics_double.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double LEAST_FACTOR = 2;

/* An optimiser's moments follow the gradients, which swing widely in a healthy run. */
static const double LEAST_FACTOR_OF_MOMENT = 100;

/* A bias that starts at zero, or an optimiser's moment, grows many times over in a healthy run. So a tensor counts as
 * having been at least this part of the typical one. */
static const double FLOOR_OF_MEDIAN = 0.1;

static int median_extent(const sec_scanned_checkpoint *checkpoint, double *median) {
    double *values = calloc((size_t)checkpoint->extents + 1, sizeof *values);
    if (!values) return SEC_FAIL("out of memory");

    size_t count = 0;
    for (int64_t k = 0; k < checkpoint->extents; k++) {
        values[count] = checkpoint->extent[k].largest;
        const bool is_moment = sec_names_training_state(checkpoint->extent[k].name);
        if (values[count] > 0 && !is_moment) count++;
    }

    *median = count > 0 ? gsl_stats_median(values, 1, count) : 0;
    free(values);
    return 0;
}

static void add_grower(sec_growth *growth, const sec_tensor_extent *tensor, double factor) {
    int64_t place = SEC_MIN(growth->count, SEC_MOST_NAMED_GROWERS);
    growth->count++;

    for (; place > 0 && growth->fastest[place - 1].factor < factor; place--)
        if (place < SEC_MOST_NAMED_GROWERS) growth->fastest[place] = growth->fastest[place - 1];
    if (place == SEC_MOST_NAMED_GROWERS) return;

    growth->fastest[place].name = tensor->name;
    growth->fastest[place].factor = factor;
    growth->fastest[place].largest = tensor->largest;
}

/* `records` has the largest magnitude of each tensor so far. */
static int compare_with_records(const sec_scanned_checkpoint *checkpoint, double floor, json_t *records,
                                sec_growth *growth) {
    for (int64_t k = 0; k < checkpoint->extents; k++) {
        const sec_tensor_extent *tensor = &checkpoint->extent[k];
        const json_t *record = json_object_get(records, tensor->name);
        const double before = json_real_value(record);
        const double least_factor = sec_names_training_state(tensor->name) ? LEAST_FACTOR_OF_MOMENT : LEAST_FACTOR;
        if (before > 0 && tensor->largest >= least_factor * fmax(before, floor))
            add_grower(growth, tensor, tensor->largest / before);

        const bool is_record = tensor->largest > before && isfinite(tensor->largest);
        if (is_record && json_object_set_new_nocheck(records, tensor->name, json_real(tensor->largest)) != 0)
            return SEC_FAIL("out of memory");
    }
    return 0;
}

int sec_measure_growth(const sec_history_of_run *history, sec_growth *growth) {
    json_t *records = json_object();
    double median = 0;
    int status = 0;

    for (int64_t k = 0; k < history->count && status == 0; k++) {
        const sec_scanned_checkpoint *checkpoint = &history->checkpoint[k];
        status = compare_with_records(checkpoint, FLOOR_OF_MEDIAN * median, records, &growth[k]);
        if (status == 0 && checkpoint->extents > 0) status = median_extent(checkpoint, &median);
    }

    json_decref(records);
    return status;
}
