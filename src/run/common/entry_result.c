/* Describes the entries of files in results. */
#include "run/common/entry_result.h"

#include "core/tensor.h"
#include "core/text.h"

#include <math.h>

sec_result *sec_begin_entry_result(sec_report *report, const sec_entry *entry) {
    const bool is_root = entry->name[0] == '\0';
    sec_result *result = sec_result_begin(report, is_root ? "/" : entry->name);

    const char *group_type = entry->class_name ? "object" : "group";
    sec_put_text(result, "dtype", "%s", entry->kind == SEC_GROUP ? group_type : entry->type);
    if (entry->class_name) sec_put_text(result, "class", "%s", entry->class_name);
    if (entry->kind == SEC_TENSOR) sec_put_list(result, "shape", entry->shape, entry->rank);
    if (entry->target) sec_put_text(result, "target", "%s", entry->target);
    return result;
}

/* Puts a value of a tensor as a field of the kind that keeps a 64-bit integer exact. */
static void put_element_value(sec_result *result, const char *key, secant_dtype dtype, long double value) {
    if (sec_is_float(dtype))
        sec_put_real(result, key, (double)value);
    else if (value < 0)
        sec_put_integer(result, key, (int64_t)value);
    else
        sec_put_unsigned(result, key, (uint64_t)value);
}

static void put_stats_of_finite_values(sec_result *result, secant_dtype dtype, const sec_stats *stats) {
    if (stats->finite > 0) {
        put_element_value(result, "min", dtype, stats->min);
        put_element_value(result, "max", dtype, stats->max);
        sec_put_real(result, "mean", (double)stats->mean);
        sec_put_real(result, "std", sec_stats_std(stats));
    } else {
        sec_put_real(result, "min", NAN);
        sec_put_real(result, "max", NAN);
        sec_put_real(result, "mean", NAN);
        sec_put_real(result, "std", NAN);
    }
    sec_put_integer(result, "zeros", stats->zeros);
}

void sec_put_stats(sec_result *result, const sec_entry *entry, const sec_stats *stats) {
    if (entry->dtype) put_stats_of_finite_values(result, entry->dtype, stats);

    sec_put_integer(result, "nan", stats->nonfinite[SEC_NAN]);
    sec_put_integer(result, "posinf", stats->nonfinite[SEC_POSINF]);
    sec_put_integer(result, "neginf", stats->nonfinite[SEC_NEGINF]);
}

void sec_put_element_index(sec_result *result, const sec_entry *entry, int64_t position) {
    int64_t index[SEC_MAX_FILE_RANK];
    sec_unravel(position, entry->shape, entry->rank, index);
    sec_put_list(result, "index", index, entry->rank);
}

void sec_append_element_index(char *text, size_t size, const sec_entry *entry, int64_t position) {
    int64_t index[SEC_MAX_FILE_RANK];
    sec_unravel(position, entry->shape, entry->rank, index);
    sec_append_list(text, size, index, entry->rank);
}
