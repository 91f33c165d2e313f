/* The task `sentiment`: the class of a text, from its words. */
#include "core/text.h"
#include "datasets/examples.h"
#include "datasets/labelled.h"

#include <ctype.h>
#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

/* Symbol 0 stands for every word that training has less than twice. */
enum { MOST_WORDS = 1024, LONGEST_WORD = 63, HELD_OUT = 10 };

typedef struct {
    char text[LONGEST_WORD + 1];
    int32_t uses, symbol;
} word;

typedef struct {
    sec_dataset *data;
    sec_labelled *rows[2]; /* of --data and --valid */
    int64_t count[2];
    sec_example *examples[2]; /* to train and to validate on */
    int64_t taken[2];
    void *words;
} reader;

static bool is_gap(const char *c) { return (*c && (unsigned char)*c <= ' ') || strncmp(c, "\xc2\xa0", 2) == 0; }
static bool is_letter(const char *c) {
    return *c && !is_gap(c) && (isalnum((unsigned char)*c) || *c & 0x80 || *c == '\'');
}

/* A word is a run of letters, digits and apostrophes; any other mark is a word by itself. */
static bool next_word(const char **at, word *w) {
    int length = 0;
    while (is_gap(*at)) *at += **at & 0x80 ? 2 : 1;
    if (**at && !is_letter(*at))
        w->text[length++] = *(*at)++;
    else
        for (; is_letter(*at); ++*at)
            if (length < LONGEST_WORD) w->text[length++] = **at;
    w->text[length] = 0;
    return length;
}

static int by_text(const void *a, const void *b) { return strcmp(a, b); }

static int count_words(reader *r, const char *text) {
    for (word w = {0}; next_word(&text, &w);) {
        word *const *found = tfind(&w, &r->words, by_text), *copy = found ? NULL : malloc(sizeof w);
        if (copy && !(found = tsearch(memcpy(copy, &w, sizeof w), &r->words, by_text))) free(copy);
        if (!found) return SEC_FAIL("out of memory");
        if (++(*found)->uses == 2)
            (*found)->symbol = (int32_t)r->data->form.symbols++,
            r->data->vocabulary_size += (int64_t)strlen(w.text) + 1;
    }
    return 0;
}

static int encode(reader *r, const char *text, sec_example *example) {
    int32_t symbols[MOST_WORDS] = {0};
    int64_t length = 0;
    for (word w; next_word(&text, &w);) {
        word *const *found = tfind(&w, &r->words, by_text);
        if (length < MOST_WORDS) symbols[length++] = found ? (*found)->symbol : 0;
    }
    example->length = SEC_MAX(length, 1);
    int32_t *kept = SEC_NEW(&r->data->pool, int32_t, example->length);
    return kept ? (example->steps = memcpy(kept, symbols, (size_t)example->length * sizeof *kept), 0) : SEC_FAILED;
}

static void list_word(const void *node, VISIT visit, void *list) {
    const word *w = *(word *const *)node;
    if ((visit == postorder || visit == leaf) && w->symbol) ((const char **)list)[w->symbol] = w->text;
}

static int list_words(reader *r) {
    sec_dataset *data = r->data;
    const char **list = SEC_NEW(&data->pool, const char *, data->form.symbols);
    char *end = SEC_NEW(&data->pool, char, ++data->vocabulary_size + 1);
    if (!list || !end) return SEC_FAILED;
    data->vocabulary = (uint8_t *)end;
    twalk_r(r->words, list_word, (void *)list);
    for (int64_t s = 0; s < data->form.symbols; s++) end = stpcpy(stpcpy(end, s ? list[s] : ""), "\n");
    return 0;
}

static int by_label(const void *first, const void *second) {
    const sec_labelled *a = first, *b = second;
    const int order = strcmp(a->label, b->label);
    return order ? order : (a->line > b->line) - (a->line < b->line);
}

/* With no --valid, every tenth text of each class is held out. An example's `steps` is its text until it is encoded. */
static int split(reader *r) {
    const sec_labelled *train = r->rows[0], *valid = r->rows[1], *end = valid ? valid + r->count[1] : NULL;
    int64_t *classes = &r->data->form.classes;
    char names[1024] = "";
    for (int64_t k = 0, first = 0; k < r->count[0]; k++) {
        if (!k || strcmp(train[k].label, train[k - 1].label) != 0) ++*classes, first = k;
        const int side = !r->count[1] && (k - first) % HELD_OUT == HELD_OUT - 1;
        r->examples[side][r->taken[side]++] = (sec_example){train[k].text, 0, *classes - 1};
        if (k + 1 == r->count[0] || strcmp(train[k].label, train[k + 1].label) != 0)
            SEC_APPEND(names, "%s%s (%" PRId64 ")", first ? ", " : "", train[k].label, k + 1 - first);
        for (; valid != end && strcmp(valid->label, train[k].label) == 0; valid++)
            r->examples[1][r->taken[1]++] = (sec_example){valid->text, 0, *classes - 1};
    }
    r->data->classes = sec_pool_print(&r->data->pool, "%s", names);
    if (valid != end)
        return SEC_FAIL("%s, line %" PRId64 ": the training data has no label '%s'", r->data->settings.valid,
                        valid->line, valid->label);
    return *classes > 1 ? 0 : SEC_FAIL("%s has only one label", r->data->settings.data);
}

static int read_all(reader *r) {
    sec_dataset *data = r->data;
    const char *paths[] = {data->settings.data, data->settings.valid};
    if (!paths[0])
        return SEC_FAIL("--task sentiment needs --data: a table of label and text, or one file for each class");
    for (int side = 0; side < 2 && paths[side]; side++) {
        SEC_TRY(sec_labelled_read(data, paths[side], &r->rows[side], &r->count[side]));
        if (r->count[side]) qsort(r->rows[side], (size_t)r->count[side], sizeof(sec_labelled), by_label);
    }
    for (int side = 0; side < 2; side++)
        if (!(r->examples[side] = SEC_NEW(&data->pool, sec_example, r->count[0] + r->count[1]))) return SEC_FAILED;
    SEC_TRY(split(r));
    data->form.symbols = 1;
    for (int64_t k = 0; k < r->taken[0]; k++) SEC_TRY(count_words(r, r->examples[0][k].steps));
    for (int side = 0; side < 2; side++)
        for (sec_example *e = r->examples[side]; e < r->examples[side] + r->taken[side]; e++)
            SEC_TRY(encode(r, e->steps, e));
    SEC_TRY(list_words(r));
    return sec_examples_open(data, r->examples[0], r->taken[0], r->examples[1], r->taken[1]);
}

static int open_sentiment(sec_dataset *data) {
    reader r = {.data = data};
    int status = read_all(&r);
    tdestroy(r.words, free);
    free(r.rows[0]);
    free(r.rows[1]);
    return status;
}

const sec_task sec_sentiment_task = {
    {.has_lengths = true}, open_sentiment, sec_examples_next, sec_examples_validation, NULL};
