#include "run/common/tensor_summary.h"

#include "core/tensor.h"
#include "store/seal.h"

#include <fnmatch.h>
#include <math.h>
#include <xxhash.h>

typedef void (*visitor)(void *context, const sec_tiles *tiles, const void *values);

/* Every element of a tensor that was never written is the fill value, however many there are. */
static int walk(sec_file *file, const sec_entry *entry, visitor visit, void *context) {
    sec_cursor cursor;
    sec_pool pool = {0};
    int status = sec_cursor_open(&cursor, file, entry);
    sec_tiles tiles = status ? (sec_tiles){0} : sec_tiles_of(&cursor, NULL);
    void *values = sec_pool_alloc(&pool, tiles.capacity, sec_element_size(entry));
    if (!values) status = SEC_FAILED;
    while (!status && sec_tiles_next(&tiles)) {
        sec_pool texts = {0};
        status = entry->dtype ? sec_cursor_read(&cursor, &tiles.box, values)
                              : sec_cursor_texts(&cursor, &tiles.box, &texts, values);
        if (!status) visit(context, &tiles, values);
        sec_pool_free(&texts);
        if (entry->is_unwritten) break;
    }
    sec_cursor_close(&cursor);
    sec_pool_free(&pool);
    return status;
}

typedef struct {
    secant_dtype dtype;
    sec_survey *survey;
    XXH3_state_t *hash;
} surveyor;

static void note_first(sec_survey *survey, int kind, int64_t position) {
    survey->first[kind] = SEC_MIN(survey->first[kind], position);
}

static void visit_numbers(void *context, const sec_tiles *tiles, const void *values) {
    const surveyor *s = context;
    int64_t first[SEC_NONFINITE_KINDS];
    sec_stats_add(&s->survey->stats, values, s->dtype, tiles->box.count, first);
    for (int kind = 0; kind < SEC_NONFINITE_KINDS; kind++)
        if (first[kind] >= 0) note_first(s->survey, kind, sec_tiles_position(tiles, first[kind]));
    if (s->hash) XXH3_64bits_update(s->hash, values, (size_t)tiles->box.count * (size_t)sec_dtype(s->dtype)->size);
}

/* Floats inside records and lists are known only as text. */
static void visit_texts(void *context, const sec_tiles *tiles, const void *values) {
    sec_survey *survey = ((const surveyor *)context)->survey;
    for (int64_t i = 0; i < tiles->box.count; i++) {
        const unsigned kinds = sec_text_nonfinite(((const char *const *)values)[i]);
        for (int kind = 0; kind < SEC_NONFINITE_KINDS; kind++)
            if (kinds >> kind & 1)
                survey->stats.nonfinite[kind]++, note_first(survey, kind, sec_tiles_position(tiles, i));
    }
}

unsigned sec_text_nonfinite(const char *text) {
    unsigned kinds = 0;
    static const char *const words[] = {"nan", "inf", "-inf"};
    bool is_quoted = false;
    for (const char *c = text; *c; c++) {
        if (is_quoted && *c == '\\' && c[1])
            c++;
        else if (*c == '"')
            is_quoted = !is_quoted;
        for (int kind = 0; !is_quoted && strchr(" [", *c) && kind < SEC_NONFINITE_KINDS; kind++) {
            const size_t length = strlen(words[kind]);
            if (strncmp(c + 1, words[kind], length) == 0 && c[1 + length] && strchr(",]}", c[1 + length]))
                kinds |= 1U << kind;
        }
    }
    return kinds;
}

static void extend_to(sec_stats *stats, int64_t count) {
    for (int kind = 0; kind < SEC_NONFINITE_KINDS; kind++) stats->nonfinite[kind] = stats->nonfinite[kind] ? count : 0;
    stats->finite = stats->finite ? count : 0;
    stats->zeros = stats->zeros ? count : 0;
}

int sec_survey_tensor(sec_file *file, const sec_entry *entry, bool is_sealed, sec_survey *survey) {
    surveyor s = {entry->dtype, survey, is_sealed ? XXH3_createState() : NULL};
    *survey = (sec_survey){.first = {INT64_MAX, INT64_MAX, INT64_MAX}};
    if (is_sealed && !s.hash) return SEC_FAIL("out of memory");
    if (s.hash) XXH3_64bits_reset(s.hash);
    int status = walk(file, entry, entry->dtype ? visit_numbers : visit_texts, &s);
    if (entry->is_unwritten) extend_to(&survey->stats, entry->count);
    if (!status && s.hash) status = sec_seal_check_tensor(file, entry, XXH3_64bits_digest(s.hash));
    XXH3_freeState(s.hash);
    return status;
}

typedef struct {
    secant_dtype dtype;
    const sec_stats *stats;
    int bins;
    double *counts;
} histogram;

static void visit_bins(void *context, const sec_tiles *tiles, const void *values) {
    const histogram *h = context;
    sec_stats_bin(h->stats, values, h->dtype, tiles->box.count, h->bins, h->counts);
}

int sec_survey_histogram(sec_file *file, const sec_entry *entry, const sec_stats *stats, int bins, double *counts) {
    histogram h = {entry->dtype, stats, bins, counts};
    for (int b = 0; b < bins; b++) counts[b] = 0;
    if (stats->min < stats->max) return walk(file, entry, visit_bins, &h);
    counts[0] = (double)stats->finite;
    return 0;
}

sec_result *sec_entry_result(sec_report *report, const sec_entry *entry) {
    sec_result *result = sec_result_begin(report, *entry->name ? entry->name : "/");
    sec_put_text(result, "dtype", "%s", entry->kind == SEC_GROUP ? "group" : entry->type);
    if (entry->kind == SEC_TENSOR) sec_put_list(result, "shape", entry->shape, entry->rank);
    if (entry->target) sec_put_text(result, "target", "%s", entry->target);
    return result;
}

static void put_extreme(sec_result *result, const char *key, secant_dtype dtype, long double value) {
    if (sec_is_float(dtype) || isnan(value))
        sec_put_real(result, key, (double)value);
    else if (value < 0)
        sec_put_integer(result, key, (int64_t)value);
    else
        sec_put_unsigned(result, key, (uint64_t)value);
}

void sec_put_stats(sec_result *result, const sec_entry *entry, const sec_stats *stats) {
    static const char *const keys[] = {"nan", "posinf", "neginf"};
    if (entry->dtype) {
        put_extreme(result, "min", entry->dtype, stats->finite ? stats->min : NAN);
        put_extreme(result, "max", entry->dtype, stats->finite ? stats->max : NAN);
        sec_put_real(result, "mean", stats->finite ? (double)stats->mean : NAN);
        sec_put_real(result, "std", stats->finite ? sec_stats_std(stats) : NAN);
        sec_put_integer(result, "zeros", stats->zeros);
    }
    for (int kind = 0; kind < SEC_NONFINITE_KINDS; kind++) sec_put_integer(result, keys[kind], stats->nonfinite[kind]);
}

void sec_put_position(sec_result *result, const char *key, const sec_entry *entry, int64_t position) {
    int64_t index[SEC_MAX_FILE_RANK];
    sec_unravel(position, entry->shape, entry->rank, index);
    sec_put_list(result, key, index, entry->rank);
}

bool sec_glob_matches(const char *glob, const char *name) {
    glob += *glob == '/';
    const size_t length = strlen(glob);
    if (strncmp(glob, name, length) == 0 && (!length || !name[length] || glob[length - 1] == '/')) return true;
    return fnmatch(glob, name, FNM_LEADING_DIR) == 0;
}

bool sec_globs_match(const sec_words *globs, const char *name) {
    for (int k = 0; k < globs->count; k++)
        if (sec_glob_matches(globs->item[k], name)) return true;
    return false;
}

int sec_globs_are_used(const sec_words *globs, const sec_file *file) {
    for (int k = 0; k < globs->count; k++) {
        int64_t at = 0;
        while (at < file->entries && !sec_glob_matches(globs->item[k], file->entry[at].name)) at++;
        if (at == file->entries) return SEC_FAIL("nothing in %s matches '%s'", file->path, globs->item[k]);
    }
    return 0;
}
