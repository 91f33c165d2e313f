/* The tokeniser of the task `sentiment`, and its tree of words. */
#include "datasets/sentiment/vocabulary.h"

#include <ctype.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_WORDS_PER_TEXT = 1024,
    MAX_WORD_LENGTH = 63, /* in bytes; the rest of a longer word is dropped */
    USES_FOR_A_SYMBOL = 2,
    RARE_WORD_SYMBOL = 0
};

static const char NO_BREAK_SPACE[] = "\xc2\xa0";

typedef struct {
    char text[MAX_WORD_LENGTH + 1];
    int32_t uses;
    int32_t symbol;
} vocabulary_word;

/* Returns the bytes of the space or control character that a text starts with, or 0 if it starts with none. */
static size_t space_size(const char *text) {
    if (*text != '\0' && (unsigned char)*text <= ' ') return 1;
    return strncmp(text, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)) == 0 ? strlen(NO_BREAK_SPACE) : 0;
}

/* Every byte beyond ASCII counts as part of a letter. */
static bool starts_with_word_character(const char *text) {
    const unsigned char byte = (unsigned char)*text;
    return space_size(text) == 0 && (isalnum(byte) || !isascii(byte) || byte == '\'');
}

/* Reads the next word of a text, and moves `text` past it. Returns false if no word is left. */
static bool take_word(const char **text, vocabulary_word *word) {
    const char *start = *text;
    while (space_size(start) > 0) start += space_size(start);
    if (*start == '\0') return false;

    const char *end = start + 1;
    if (starts_with_word_character(start))
        while (starts_with_word_character(end)) end++;

    *word = (vocabulary_word){.symbol = RARE_WORD_SYMBOL};
    memcpy(word->text, start, (size_t)SEC_MIN(end - start, MAX_WORD_LENGTH));
    *text = end;
    return true;
}

static int compare_words(const void *a, const void *b) {
    return strcmp(((const vocabulary_word *)a)->text, ((const vocabulary_word *)b)->text);
}

/* Returns the word in the tree that has the same text, or NULL. */
static vocabulary_word *find_word(const sec_vocabulary *vocabulary, const vocabulary_word *word) {
    vocabulary_word *const *node = (vocabulary_word *const *)tfind(word, &vocabulary->words, compare_words);
    return node ? *node : NULL;
}

/* Puts a copy of a new word in the tree, and returns it; or NULL if memory runs out. */
static vocabulary_word *insert_word(sec_vocabulary *vocabulary, const vocabulary_word *word) {
    vocabulary_word *copy = malloc(sizeof *copy);
    if (!copy) return NULL;

    *copy = *word;
    if (tsearch(copy, &vocabulary->words, compare_words)) return copy;

    free(copy);
    return NULL;
}

static int assign_symbol(sec_vocabulary *vocabulary, vocabulary_word *word) {
    SEC_TRY(sec_grow((void *)&vocabulary->frequent, vocabulary->frequent_count, sizeof *vocabulary->frequent));
    vocabulary->frequent[vocabulary->frequent_count++] = word->text;
    word->symbol = (int32_t)vocabulary->frequent_count;
    return 0;
}

int sec_vocabulary_count(sec_vocabulary *vocabulary, const char *text) {
    vocabulary_word word;
    while (take_word(&text, &word)) {
        vocabulary_word *known = find_word(vocabulary, &word);
        if (!known) known = insert_word(vocabulary, &word);
        if (!known) return SEC_FAIL("out of memory");

        known->uses++;
        if (known->uses == USES_FOR_A_SYMBOL) SEC_TRY(assign_symbol(vocabulary, known));
    }
    return 0;
}

int sec_vocabulary_encode(const sec_vocabulary *vocabulary, const char *text, sec_pool *pool, sec_example *example) {
    int32_t symbols[MAX_WORDS_PER_TEXT] = {RARE_WORD_SYMBOL};
    int64_t length = 0;
    vocabulary_word word;
    while (length < MAX_WORDS_PER_TEXT && take_word(&text, &word)) {
        const vocabulary_word *known = find_word(vocabulary, &word);
        symbols[length++] = known ? known->symbol : RARE_WORD_SYMBOL;
    }

    example->length = SEC_MAX(length, 1);
    int32_t *steps = SEC_NEW(pool, int32_t, example->length);
    if (!steps) return SEC_FAILED;

    memcpy(steps, symbols, (size_t)example->length * sizeof *steps);
    example->steps = steps;
    return 0;
}

int sec_vocabulary_store(const sec_vocabulary *vocabulary, sec_dataset *data) {
    /* Each symbol has a line, and that of the rare words is empty. */
    const int64_t symbols = 1 + vocabulary->frequent_count;
    int64_t size = symbols;
    for (int64_t k = 0; k < vocabulary->frequent_count; k++) size += (int64_t)strlen(vocabulary->frequent[k]);

    char *lines = SEC_NEW(&data->pool, char, size + 1);
    if (!lines) return SEC_FAILED;

    char *end = stpcpy(lines, "\n");
    for (int64_t k = 0; k < vocabulary->frequent_count; k++) {
        end = stpcpy(end, vocabulary->frequent[k]);
        end = stpcpy(end, "\n");
    }

    data->form.symbols = symbols;
    data->vocabulary = (uint8_t *)lines;
    data->vocabulary_size = size;
    return 0;
}

void sec_vocabulary_free(sec_vocabulary *vocabulary) {
    tdestroy(vocabulary->words, free);
    free((void *)vocabulary->frequent);
}
