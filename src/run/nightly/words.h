/* The words of a suite's commands that name files: their variables, their ~ and their globs. No shell takes part. */
#ifndef SEC_RUN_NIGHTLY_WORDS_H
#define SEC_RUN_NIGHTLY_WORDS_H

#include "core/option.h"

typedef enum {
    SEC_PLAIN_WORD,  /* such as a flag, or a glob of tensors */
    SEC_INPUT_FILES, /* a glob may stand for several words */
    SEC_INPUT_FILE,  /* a glob must match one file */
    SEC_DATA_FILES,  /* the command reads globs and lists itself */
    SEC_OUTPUT_FILE,
    SEC_FOREIGN_WORD, /* of a compiler, of pytest or of a build: it may hold a path, and if it is no flag a glob */
} sec_word_role;

/* Returns a word with its ~, $NAME and ${NAME} replaced from the environment, except for $OUT. Fails if one is not set.
 * A word that names a file in `folder` as it stands is left alone. */
int sec_expand_variables(const char *word, const char *folder, sec_pool *pool, const char **expanded);

/* Returns a word with `value` in place of $NAME and ${NAME}, or NULL if memory has run out. */
const char *sec_replace_variable(const char *word, const char *name, const char *value, sec_pool *pool);

bool sec_has_variable(const char *word, const char *name);

/* Returns the length of the "--flag=" at the start of a word, or 0. */
size_t sec_flag_prefix_length(const char *word);

/* Gives the files that a word names, from `folder` and in the order of their names. One that is no glob stands for
 * itself, whether it exists or not. Fails if a glob matches nothing. */
int sec_match_files(const char *word, const char *folder, sec_pool *pool, sec_words *files);

bool sec_exists_in(const char *folder, const char *path);

#endif
