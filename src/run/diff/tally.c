#include "run/diff/tally.h"

#include "core/text.h"
#include "store/folder/names.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { NAME_SIZE = 512 };

static const char SEPARATORS[] = "./";

static void add_to(sec_tally *total, const sec_tally *part) {
    total->tensors += part->tensors;
    total->differing += part->differing;
    total->nonfinite += part->nonfinite;
    total->only_in[0] += part->only_in[0];
    total->only_in[1] += part->only_in[1];
    total->sum_error_squared += part->sum_error_squared;
    total->sum_b_squared += part->sum_b_squared;
    total->sum_error_times_b += part->sum_error_times_b;
}

static int add_under(sec_tally_table *table, const char *name, const sec_tally *tensor, sec_pool *pool) {
    if (!table->position_of_name) table->position_of_name = json_object();

    if (!json_object_get(table->position_of_name, name)) {
        SEC_TRY(sec_grow(&table->tally, table->count, sizeof *table->tally));
        table->tally[table->count] = (sec_tally){.name = sec_pool_print(pool, "%s", name)};
        if (pool->failed || json_object_set_new_nocheck(table->position_of_name, name, json_integer(table->count)) != 0)
            return SEC_FAIL("out of memory");
        table->count++;
    }

    add_to(&table->tally[json_integer_value(json_object_get(table->position_of_name, name))], tensor);
    return 0;
}

/* Returns the length of a name up to the end of its layer. That is its first part which is a number; or else the first
 * that ends with one, as lstm0 does; or else all but its last part. */
static size_t layer_length(const char *name) {
    size_t with_number = 0;
    size_t before_last = 0;
    for (size_t start = 0; name[start];) {
        const size_t end = start + strcspn(name + start, SEPARATORS);
        if (!name[end]) break;
        if (end > start && strspn(name + start, "0123456789") == end - start) return end;

        if (with_number == 0 && end > start && isdigit((unsigned char)name[end - 1])) with_number = end;
        before_last = end;
        start = end + 1;
    }
    return with_number ? with_number : before_last;
}

/* A kind is the rest of the name, with any further index, such as an expert's, left out. */
static void kind_of(const char *rest, char kind[NAME_SIZE]) {
    kind[0] = '\0';
    while (*rest) {
        const int length = (int)strcspn(rest, SEPARATORS);
        const bool is_index = length > 0 && (int)strspn(rest, "0123456789") == length;
        sec_append(kind, NAME_SIZE, "%.*s%.1s", is_index ? 1 : length, is_index ? "*" : rest, rest + length);
        rest += rest[length] ? length + 1 : length;
    }
}

int sec_tallies_add(sec_tallies *tallies, const sec_tally *tensor) {
    const char *name = tensor->name;
    const size_t length = layer_length(name);
    const bool is_training_state = sec_names_training_state(name);
    add_to(is_training_state ? &tallies->training_state : &tallies->model, tensor);
    if (is_training_state) return 0;

    char layer[NAME_SIZE];
    SEC_PRINT(layer, "%.*s", (int)(length ? length : strlen(name)), name);
    SEC_TRY(add_under(&tallies->by_layer, layer, tensor, &tallies->pool));

    /* Outside the numbered layers, a tensor is a kind of its own. */
    char kind[NAME_SIZE];
    const bool is_numbered = length > 0 && isdigit((unsigned char)name[length - 1]);
    kind_of(is_numbered ? name + length + 1 : name, kind);
    return add_under(&tallies->by_kind, kind, tensor, &tallies->pool);
}

static void free_table(sec_tally_table *table) {
    json_decref(table->position_of_name);
    free(table->tally);
}

void sec_tallies_free(sec_tallies *tallies) {
    free_table(&tallies->by_layer);
    free_table(&tallies->by_kind);
    sec_pool_free(&tallies->pool);
}

double sec_tally_distance(const sec_tally *tally) {
    return tally->sum_error_squared == 0 ? 0 : (double)sqrtl(tally->sum_error_squared / tally->sum_b_squared);
}

/* With e = a - b, 1 - cos = (|e|^2 - (|a| - |b|)^2) / (2 |a| |b|), in which little cancels. */
double sec_tally_cosine_gap(const sec_tally *tally) {
    const long double gain = 2 * tally->sum_error_times_b + tally->sum_error_squared;
    const long double b_norm = sqrtl(tally->sum_b_squared);
    const long double a_norm = sqrtl(SEC_MAX(tally->sum_b_squared + gain, 0));
    if (a_norm == 0 || b_norm == 0) return NAN;

    const long double lengthening = gain / (a_norm + b_norm);
    const long double gap = (tally->sum_error_squared - lengthening * lengthening) / (2 * a_norm * b_norm);
    return fmin(fmax((double)gap, 0), 2);
}
