/* Reads a tensor tile by tile, for its statistics, its checksum or its histogram. */
#include "run/common/tensor_summary.h"

#include "store/checksums.h"
#include "store/tiles.h"

#include <string.h>
#include <xxhash.h>

/* Is given the elements of `tiles->box`: numbers, or pointers to texts if the tensor has no dtype. */
typedef void (*tile_visitor)(void *context, const sec_tiles *tiles, const void *elements);

static int visit_tiles(sec_cursor *cursor, sec_pool *pool, tile_visitor visit, void *context) {
    const sec_entry *entry = cursor->entry;
    sec_tiles tiles = sec_tiles_of(cursor, NULL);
    void *elements = sec_pool_alloc(pool, tiles.capacity, sec_element_size(entry));
    if (!elements) return SEC_FAILED;

    while (sec_tiles_next(&tiles)) {
        sec_pool text_pool = {0};
        const int status = entry->dtype ? sec_cursor_read(cursor, &tiles.box, elements)
                                        : sec_cursor_read_texts(cursor, &tiles.box, &text_pool, elements);
        if (!status) visit(context, &tiles, elements);
        sec_pool_free(&text_pool);
        if (status) return status;

        /* Every element of a tensor that was never written is the fill value, however many there are. */
        if (entry->is_unwritten) break;
    }
    return 0;
}

/* Gives each tile of a tensor to `visit`, or only the first if the tensor was never written. */
static int for_each_tile(sec_file *file, const sec_entry *entry, tile_visitor visit, void *context) {
    sec_cursor cursor;
    sec_pool pool = {0};
    int status = sec_cursor_open(&cursor, file, entry);
    if (!status) status = visit_tiles(&cursor, &pool, visit, context);

    sec_cursor_close(&cursor);
    sec_pool_free(&pool);
    return status;
}

/* Whether a text starts with a word that is a whole member of a record or a list. */
static bool starts_with_member(const char *text, const char *word) {
    const size_t length = strlen(word);
    return strncmp(text, word, length) == 0 && text[length] != '\0' && strchr(",]}", text[length]);
}

bool sec_text_holds_nonfinite(const char *text, sec_nonfinite_kind kind) {
    static const char *const words[] = {[SEC_NAN] = "nan", [SEC_POSINF] = "inf", [SEC_NEGINF] = "-inf"};

    bool is_in_string = false;
    for (const char *next = text; *next; next++) {
        const bool starts_escape = is_in_string && next[0] == '\\' && next[1] != '\0';
        const bool precedes_member = !is_in_string && (*next == ' ' || *next == '[');

        if (starts_escape)
            next++;
        else if (*next == '"')
            is_in_string = !is_in_string;
        else if (precedes_member && starts_with_member(next + 1, words[kind]))
            return true;
    }
    return false;
}

typedef struct {
    secant_dtype dtype;
    sec_tensor_summary *summary;
    XXH3_state_t *checksum; /* NULL unless it is to be verified */
} summary_pass;

/* Keeps the lowest position, since tiles need not come in row-major order. */
static void record_nonfinite_position(sec_tensor_summary *summary, int kind, int64_t position) {
    summary->first_nonfinite[kind] = SEC_MIN(summary->first_nonfinite[kind], position);
}

static void summarise_numbers(void *context, const sec_tiles *tiles, const void *values) {
    const summary_pass *pass = context;
    int64_t first_in_tile[SEC_NONFINITE_KINDS];
    sec_stats_add(&pass->summary->stats, values, pass->dtype, tiles->box.count, first_in_tile);

    for (int kind = 0; kind < SEC_NONFINITE_KINDS; kind++) {
        if (first_in_tile[kind] < 0) continue;
        record_nonfinite_position(pass->summary, kind, sec_tiles_position(tiles, first_in_tile[kind]));
    }

    if (pass->checksum) {
        const size_t bytes = (size_t)tiles->box.count * (size_t)sec_dtype(pass->dtype)->size;
        XXH3_64bits_update(pass->checksum, values, bytes);
    }
}

/* Counts the non-finite floats inside records and lists, which can be read only as text. */
static void summarise_texts(void *context, const sec_tiles *tiles, const void *elements) {
    const summary_pass *pass = context;
    const char *const *texts = elements;

    for (int64_t i = 0; i < tiles->box.count; i++) {
        for (sec_nonfinite_kind kind = 0; kind < SEC_NONFINITE_KINDS; kind++) {
            if (!sec_text_holds_nonfinite(texts[i], kind)) continue;

            pass->summary->stats.nonfinite[kind]++;
            record_nonfinite_position(pass->summary, kind, sec_tiles_position(tiles, i));
        }
    }
}

/* Turns the counts of one tile of fill values into those of the whole tensor. */
static void extend_counts(sec_stats *stats, int64_t element_count) {
    if (stats->finite > 0) stats->finite = element_count;
    if (stats->zeros > 0) stats->zeros = element_count;
    for (int kind = 0; kind < SEC_NONFINITE_KINDS; kind++) {
        if (stats->nonfinite[kind] > 0) stats->nonfinite[kind] = element_count;
    }
}

static int run_summary_pass(sec_file *file, const sec_entry *entry, summary_pass *pass) {
    SEC_TRY(for_each_tile(file, entry, entry->dtype ? summarise_numbers : summarise_texts, pass));
    if (entry->is_unwritten) extend_counts(&pass->summary->stats, entry->count);

    if (!pass->checksum) return 0;
    return sec_check_tensor_checksum(file, entry, XXH3_64bits_digest(pass->checksum));
}

int sec_summarise_tensor(sec_file *file, const sec_entry *entry, bool verify_checksum, sec_tensor_summary *summary) {
    *summary = (sec_tensor_summary){.first_nonfinite = {INT64_MAX, INT64_MAX, INT64_MAX}};
    summary_pass pass = {.dtype = entry->dtype, .summary = summary};
    if (verify_checksum) {
        pass.checksum = XXH3_createState();
        if (!pass.checksum) return SEC_FAIL("out of memory");
        XXH3_64bits_reset(pass.checksum);
    }

    const int status = run_summary_pass(file, entry, &pass);
    XXH3_freeState(pass.checksum);
    return status;
}

typedef struct {
    secant_dtype dtype;
    const sec_stats *stats;
    int bin_count;
    double *histogram;
} histogram_pass;

static void add_tile_to_histogram(void *context, const sec_tiles *tiles, const void *values) {
    const histogram_pass *pass = context;
    sec_stats_add_to_histogram(pass->stats, values, pass->dtype, tiles->box.count, pass->bin_count, pass->histogram);
}

int sec_tensor_histogram(sec_file *file, const sec_entry *entry, const sec_stats *stats, int bin_count,
                         double *histogram) {
    for (int bin = 0; bin < bin_count; bin++) histogram[bin] = 0;

    const bool is_constant = stats->min == stats->max;
    if (is_constant) {
        histogram[0] = (double)stats->finite;
        return 0;
    }

    histogram_pass pass = {.dtype = entry->dtype, .stats = stats, .bin_count = bin_count, .histogram = histogram};
    return for_each_tile(file, entry, add_tile_to_histogram, &pass);
}
