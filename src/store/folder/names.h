/* What the name of a file or a folder tells about its part in a checkpoint. */
#ifndef SEC_STORE_FOLDER_NAMES_H
#define SEC_STORE_FOLDER_NAMES_H

#include <stdbool.h>
#include <stddef.h>

/* The "-00001-of-00002" in the name of a shard. */
typedef struct {
    int start; /* of its first digit, in the name */
    int digits;
    long number;
    long count;
    int end; /* of its last digit */
} sec_shard_number;

/* Returns whether a name is that of a numbered shard. */
bool sec_find_shard_number(const char *name, sec_shard_number *shard);

/* Returns what follows the last dot of a name, or "" if that is not a word. */
const char *sec_extension_of(const char *name);

/* Returns the length of a file's name without its extension, its shard's number or its .index.json. */
int sec_stem_length(const char *name);

bool sec_is_index_name(const char *name);

/* A list of words that ends with NULL. */
#define SEC_WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Returns whether the first `length` bytes of a text are one of the words, in upper or lower case. */
bool sec_is_among(const char *const *words, const char *text, size_t length);

/* Returns whether a name holds any of the words, in upper or lower case. */
bool sec_holds_any(const char *name, const char *const *words);

/* Returns whether a file's or a tensor's name is that of a trainer's state, such as an optimiser's, and not of a model.
 */
bool sec_names_training_state(const char *name);

bool sec_differ_only_in_digits(const char *a, const char *b);

/* Returns whether a name holds a word such as "step" or "epoch". */
bool sec_has_step_word(const char *name);

/* Returns whether a stem names one checkpoint of a run, as "checkpoint-500" does. Beside a model's own weights, a
 * number alone is enough only if it is long, and no fraction. */
bool sec_names_a_step(const char *stem, bool is_beside_weights);

#endif
