/* The git repository that holds a suite. */
#ifndef SEC_RUN_NIGHTLY_REPOSITORY_H
#define SEC_RUN_NIGHTLY_REPOSITORY_H

#include <limits.h>
#include <stdbool.h>

/* Both texts are empty if there is no repository, no commit, or no git. */
typedef struct {
    char top[PATH_MAX];
    char commit[80];
    bool is_dirty; /* a tracked file has changes that are not committed */
} sec_repository;

/* `log_folder` gets what git prints. */
void sec_repository_of(const char *folder, const char *log_folder, sec_repository *repository);

#endif
