/* Reads a tensor tile by tile, for its statistics, its checksum or its histogram. */
#include "run/common/tensor_summary.h"

#include "store/checksums.h"
#include "store/walk.h"

#include <string.h>
#include <xxhash.h>

static int for_each_tile(sec_file *file, const sec_entry *entry, sec_tile_visitor visit, void *contexts,
                         size_t context_size) {
    sec_tile_walk walk = {
        .file = {file}, .entry = {entry}, .visit = visit, .contexts = contexts, .context_size = context_size};
    return sec_walk_tiles(&walk);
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
    sec_tensor_summary summary;
    XXH3_state_t *checksum; /* NULL unless it is to be verified */
} summary_pass;

/* Keeps the lowest position, since tiles need not come in row-major order. */
static void record_nonfinite_position(sec_tensor_summary *summary, int kind, int64_t position) {
    summary->first_nonfinite[kind] = SEC_MIN(summary->first_nonfinite[kind], position);
}

static bool summarise_numbers(void *context, const sec_tiles *tiles, const void *values, const void *unused) {
    (void)unused;
    summary_pass *pass = context;
    int64_t first_in_tile[SEC_NONFINITE_KINDS];
    sec_stats_add(&pass->summary.stats, values, pass->dtype, tiles->box.count, first_in_tile);

    for (int kind = 0; kind < SEC_NONFINITE_KINDS; kind++) {
        if (first_in_tile[kind] < 0) continue;
        record_nonfinite_position(&pass->summary, kind, sec_tiles_position(tiles, first_in_tile[kind]));
    }

    if (pass->checksum) {
        const size_t bytes = (size_t)tiles->box.count * (size_t)sec_dtype(pass->dtype)->size;
        XXH3_64bits_update(pass->checksum, values, bytes);
    }
    return true;
}

/* Counts the non-finite floats inside records and lists, which can be read only as text. */
static bool summarise_texts(void *context, const sec_tiles *tiles, const void *elements, const void *unused) {
    (void)unused;
    summary_pass *pass = context;
    const char *const *texts = elements;

    for (int64_t i = 0; i < tiles->box.count; i++) {
        for (sec_nonfinite_kind kind = 0; kind < SEC_NONFINITE_KINDS; kind++) {
            if (!sec_text_holds_nonfinite(texts[i], kind)) continue;

            pass->summary.stats.nonfinite[kind]++;
            record_nonfinite_position(&pass->summary, kind, sec_tiles_position(tiles, i));
        }
    }
    return true;
}

/* Turns the counts of one tile of fill values into those of the whole tensor. */
static void extend_counts(sec_stats *stats, int64_t element_count) {
    if (stats->finite > 0) stats->finite = element_count;
    if (stats->zeros > 0) stats->zeros = element_count;
    for (int kind = 0; kind < SEC_NONFINITE_KINDS; kind++) {
        if (stats->nonfinite[kind] > 0) stats->nonfinite[kind] = element_count;
    }
}

/* A checksum needs the tiles in order, and so a single stretch. */
static int run_summary_passes(sec_file *file, const sec_entry *entry, XXH3_state_t *checksum,
                              sec_tensor_summary *summary) {
    summary_pass passes[SEC_MOST_STRETCHES];
    for (int k = 0; k < SEC_MOST_STRETCHES; k++)
        passes[k] = (summary_pass){.dtype = entry->dtype, .summary = *summary, .checksum = checksum};
    SEC_TRY(for_each_tile(file, entry, entry->dtype ? summarise_numbers : summarise_texts, passes,
                          checksum ? 0 : sizeof *passes));

    for (int k = 0; k < SEC_MOST_STRETCHES; k++) {
        sec_stats_merge(&summary->stats, &passes[k].summary.stats);
        for (int kind = 0; kind < SEC_NONFINITE_KINDS; kind++)
            record_nonfinite_position(summary, kind, passes[k].summary.first_nonfinite[kind]);
    }

    if (entry->is_unwritten) extend_counts(&summary->stats, entry->count);
    return checksum ? sec_check_tensor_checksum(file, entry, XXH3_64bits_digest(checksum)) : 0;
}

int sec_summarise_tensor(sec_file *file, const sec_entry *entry, bool verify_checksum, sec_tensor_summary *summary) {
    *summary = (sec_tensor_summary){.first_nonfinite = {INT64_MAX, INT64_MAX, INT64_MAX}};
    XXH3_state_t *checksum = NULL;
    if (verify_checksum) {
        checksum = XXH3_createState();
        if (!checksum) return SEC_FAIL("out of memory");
        XXH3_64bits_reset(checksum);
    }

    const int status = run_summary_passes(file, entry, checksum, summary);
    XXH3_freeState(checksum);
    return status;
}

typedef struct {
    secant_dtype dtype;
    const sec_stats *stats;
    int bin_count;
    double *histogram;
} histogram_pass;

static bool add_tile_to_histogram(void *context, const sec_tiles *tiles, const void *values, const void *unused) {
    (void)unused;
    const histogram_pass *pass = context;
    sec_stats_add_to_histogram(pass->stats, values, pass->dtype, tiles->box.count, pass->bin_count, pass->histogram);
    return true;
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
    return for_each_tile(file, entry, add_tile_to_histogram, &pass, 0);
}
