/* Splits texts into words, and numbers the words. A word is a run of letters, digits and apostrophes; any other mark is
 * a word by itself. Symbol 0 stands for every word that the training texts have less than twice. */
#ifndef SEC_DATASETS_SENTIMENT_VOCABULARY_H
#define SEC_DATASETS_SENTIMENT_VOCABULARY_H

#include "datasets/examples.h"

/* It starts as {0}. */
typedef struct {
    void *words;           /* a tsearch tree of all the words that have been counted */
    const char **frequent; /* the words of symbols 1, 2 and so on, in the order in which they were met a second time */
    int64_t frequent_count;
} sec_vocabulary;

/* Counts the words of a training text, and gives a symbol to each that is met for the second time. */
int sec_vocabulary_count(sec_vocabulary *vocabulary, const char *text);

/* Sets an example's steps to the symbols of a text, of which it keeps the first 1024. A text with no word gets one
 * 0. */
int sec_vocabulary_encode(const sec_vocabulary *vocabulary, const char *text, sec_pool *pool, sec_example *example);

/* Sets the dataset's `vocabulary` and its number of symbols. */
int sec_vocabulary_store(const sec_vocabulary *vocabulary, sec_dataset *data);

/* Releases the words. What was encoded or stored stays. */
void sec_vocabulary_free(sec_vocabulary *vocabulary);

#endif
