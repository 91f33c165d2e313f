#include "run/inspect/steps.h"

#include "core/text.h"
#include "store/folder/names.h"
#include "store/io.h"

#include <ctype.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

static const char DIGITS[] = "0123456789";
static const sec_training_time UNKNOWN_TIME = {SEC_UNKNOWN_COUNT, SEC_UNKNOWN_COUNT};

/* The names under which trainers record their step, the most trusted first. */
static const char *const step_attributes[] = {"step",  "global_step", "global_steps", "iteration", "iter_num",
                                              "steps", NULL};

/* ---- What they record ---- */

/* The Trainer of the transformers package keeps the step in a file of its own. */
static int64_t read_trainer_state(const sec_file *file) {
    sec_pool pool = {0};
    const char *path = sec_path_in(file->path, "trainer_state.json", &pool);
    json_t *state = file->is_folder && path ? json_load_file(path, 0, NULL) : NULL;
    sec_pool_free(&pool);

    const json_t *recorded = json_object_get(state, "global_step");
    const int64_t step = json_is_integer(recorded) ? json_integer_value(recorded) : SEC_UNKNOWN_COUNT;
    json_decref(state);
    return step;
}

/* Sets a count that is still unknown from the first of some attributes that holds one. */
static int read_count(sec_file *file, const char *const *names, int64_t *count) {
    for (; *names && *count == SEC_UNKNOWN_COUNT; names++) {
        const char *text;
        int64_t value;
        SEC_TRY(sec_file_attribute(file, &file->entry[0], *names, &file->pool, &text));
        if (text && sec_parse_integer(text, &value) && value >= 0) *count = value;
    }
    return 0;
}

int sec_read_recorded_step(sec_scanned_checkpoint *checkpoint, sec_file *file) {
    checkpoint->recorded.step = read_trainer_state(file);
    SEC_TRY(read_count(file, step_attributes, &checkpoint->recorded.step));
    return read_count(file, SEC_WORDS("epoch"), &checkpoint->recorded.epoch);
}

/* ---- What their names say ---- */

/* Returns the length of the folders that all titles start with. */
static size_t shared_folders_length(const sec_history_of_run *history) {
    const char *first = history->checkpoint[0].title;
    size_t length = strlen(first);
    for (int64_t k = 1; k < history->count; k++) {
        size_t same = 0;
        while (same < length && history->checkpoint[k].title[same] == first[same]) same++;
        length = same;
    }

    while (length > 0 && first[length - 1] != '/') length--;
    return length;
}

static double value_of_suffix(const char *suffix) {
    if (!*suffix || isalpha((unsigned char)suffix[1])) return 1;
    if (tolower((unsigned char)*suffix) == 'k') return 1e3;
    return *suffix == 'M' ? 1e6 : 1;
}

/* Reads a number such as 500, 2k or 1.5M. */
static int64_t count_at(const char *digits) {
    const char *end;
    const double number = sec_strtod(digits, &end);
    const double unit = value_of_suffix(end);
    return unit > 1 && number < 1e12 ? (int64_t)(unit * number) : strtoll(digits, NULL, 10);
}

/* Returns the number that follows the first of some words to have one, as in "iteration_5" or "epoch=5". */
static int64_t count_after(const char *name, const char *const *words) {
    for (; *words; words++) {
        for (const char *at = strcasestr(name, *words); at; at = strcasestr(at + 1, *words)) {
            const char *after_word = at;
            while (isalpha((unsigned char)*after_word)) after_word++;

            const char *digits = after_word + strspn(after_word, "-_=. ");
            if (isdigit((unsigned char)*digits)) return count_at(digits);
        }
    }
    return SEC_UNKNOWN_COUNT;
}

/* Returns the first number of a name that another name, which is otherwise the same, has differently. So the 2 of
 * "gpt2" is no step. */
static int64_t count_that_varies(const sec_history_of_run *history, const char *title) {
    size_t earliest = strlen(title);
    for (int64_t k = 0; k < history->count; k++) {
        const char *other = history->checkpoint[k].title;
        if (strcmp(title, other) == 0 || !sec_differ_only_in_digits(title, other)) continue;

        size_t same = 0;
        while (title[same] == other[same]) same++;
        while (same > 0 && isdigit((unsigned char)title[same - 1])) same--;
        earliest = SEC_MIN(earliest, same);
    }
    return strspn(title + earliest, DIGITS) > 0 ? count_at(title + earliest) : SEC_UNKNOWN_COUNT;
}

static sec_training_time time_in_name(const sec_history_of_run *history, const char *title, size_t shared_length) {
    const char *own_part = title + shared_length;
    sec_training_time time = {
        .epoch = count_after(own_part, SEC_WORDS("epoch")),
        .step = count_after(own_part, SEC_WORDS("step", "iter")),
    };
    if (!sec_is_known_time(time)) time.step = count_that_varies(history, title);
    if (!sec_is_known_time(time)) time.step = count_after(own_part, SEC_WORDS("checkpoint", "ckpt"));
    return time;
}

/* ---- Their order ---- */

static int compare_counts(int64_t a, int64_t b) {
    return (a > b) - (a < b);
}

static int compare_times(sec_training_time a, sec_training_time b) {
    return a.epoch != b.epoch ? compare_counts(a.epoch, b.epoch) : compare_counts(a.step, b.step);
}

/* How many checkpoints one source of times covers. */
typedef struct {
    int64_t steps;
    int64_t epochs;
    int64_t both;
} coverage;

static void cover(coverage *covered, sec_training_time time) {
    covered->steps += time.step != SEC_UNKNOWN_COUNT;
    covered->epochs += time.epoch != SEC_UNKNOWN_COUNT;
    covered->both += time.step != SEC_UNKNOWN_COUNT && time.epoch != SEC_UNKNOWN_COUNT;
}

static int64_t most_covered(coverage covered) {
    return SEC_MAX(covered.steps, covered.epochs);
}

/* Steps and epochs do not compare with each other. So a time keeps what most have, and the other count too if that
 * always comes with it, since steps may start again in each epoch. */
static sec_training_time comparable_part(sec_training_time time, coverage covered) {
    const bool goes_by_steps = covered.steps >= covered.epochs;
    if ((goes_by_steps ? time.step : time.epoch) == SEC_UNKNOWN_COUNT) return UNKNOWN_TIME;

    if (goes_by_steps && covered.both < covered.steps) time.epoch = SEC_UNKNOWN_COUNT;
    if (!goes_by_steps) time.step = SEC_UNKNOWN_COUNT;
    return time;
}

/* One that records no time, as a truncated one cannot, follows the last whose name has a lower number. */
static void place_by_name(const sec_history_of_run *history, sec_scanned_checkpoint *own) {
    const sec_scanned_checkpoint *before = NULL;
    for (int64_t k = 0; k < history->count; k++) {
        const sec_scanned_checkpoint *other = &history->checkpoint[k];
        const bool is_earlier = sec_is_known_time(other->named) && compare_times(other->named, own->named) < 0;
        if (!is_earlier || !sec_is_known_time(other->time) || other->is_placed_by_name) continue;
        if (!before || compare_times(other->time, before->time) > 0) before = other;
    }

    own->is_placed_by_name = true;
    own->time = before ? before->time : (sec_training_time){.epoch = SEC_UNKNOWN_COUNT, .step = 0};
}

/* Chooses the source that gives most checkpoints a time, and returns how many that are. */
static int64_t assign_times(sec_history_of_run *history) {
    const size_t shared_length = shared_folders_length(history);
    coverage recorded = {0};
    coverage named = {0};
    int64_t unreadable = 0;
    for (int64_t k = 0; k < history->count; k++) {
        sec_scanned_checkpoint *own = &history->checkpoint[k];
        own->named = time_in_name(history, own->title, shared_length);
        cover(&recorded, own->recorded);
        cover(&named, own->named);
        unreadable += own->is_unreadable && !sec_is_known_time(own->recorded);
    }

    const bool uses_records = most_covered(recorded) >= 2 && most_covered(recorded) + unreadable >= most_covered(named);
    history->order = uses_records ? SEC_BY_RECORDED_STEP : SEC_BY_NAME;
    for (int64_t k = 0; k < history->count; k++) {
        sec_scanned_checkpoint *own = &history->checkpoint[k];
        own->time = uses_records ? comparable_part(own->recorded, recorded) : comparable_part(own->named, named);
    }

    for (int64_t k = 0; k < history->count && uses_records; k++) {
        sec_scanned_checkpoint *own = &history->checkpoint[k];
        if (!sec_is_known_time(own->time) && sec_is_known_time(own->named)) place_by_name(history, own);
    }
    return most_covered(uses_records ? recorded : named);
}

typedef enum { BEFORE_ALL, AT_ITS_TIME, AFTER_ALL } era;

/* One with no time is taken for a final one, unless its name says that it is the first. */
static era era_of(const sec_scanned_checkpoint *checkpoint) {
    if (sec_is_known_time(checkpoint->time)) return AT_ITS_TIME;
    return strcasestr(sec_file_name(checkpoint->title), "init") ? BEFORE_ALL : AFTER_ALL;
}

static int compare_by_step(const void *left, const void *right) {
    const sec_scanned_checkpoint *a = left;
    const sec_scanned_checkpoint *b = right;
    if (era_of(a) != era_of(b)) return compare_counts(era_of(a), era_of(b));
    if (compare_times(a->time, b->time) != 0) return compare_times(a->time, b->time);
    if (a->is_placed_by_name != b->is_placed_by_name) return compare_counts(a->is_placed_by_name, b->is_placed_by_name);

    const bool is_name_telling = era_of(a) == AT_ITS_TIME && sec_differ_only_in_digits(a->title, b->title);
    const int by_name = is_name_telling ? sec_name_order(a->title, b->title) : 0;
    return by_name ? by_name : compare_counts(a->position, b->position);
}

static int compare_by_age(const void *left, const void *right) {
    const sec_scanned_checkpoint *a = left;
    const sec_scanned_checkpoint *b = right;
    if (a->modified != b->modified) return a->modified > b->modified ? 1 : -1;
    return compare_counts(a->position, b->position);
}

void sec_sort_checkpoints(sec_history_of_run *history) {
    if (assign_times(history) >= 2) {
        qsort(history->checkpoint, (size_t)history->count, sizeof *history->checkpoint, compare_by_step);
        return;
    }

    for (int64_t k = 0; k < history->count; k++) history->checkpoint[k].time = UNKNOWN_TIME;
    history->order = history->checkpoint[0].is_from_folder ? SEC_BY_AGE : SEC_AS_GIVEN;
    if (history->order == SEC_BY_AGE)
        qsort(history->checkpoint, (size_t)history->count, sizeof *history->checkpoint, compare_by_age);
}

bool sec_are_of_one_step(const sec_scanned_checkpoint *a, const sec_scanned_checkpoint *b) {
    if (!sec_is_known_time(a->time) || a->is_placed_by_name || b->is_placed_by_name) return false;
    return compare_times(a->time, b->time) == 0;
}
