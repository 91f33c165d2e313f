/* Compiling a plug-in's source for the user. */
#ifndef SEC_RUN_COMMON_COMPILE_H
#define SEC_RUN_COMMON_COMPILE_H

#include "core/option.h"

#include <limits.h>

typedef struct {
    char folder[PATH_MAX - 64], library[PATH_MAX];
} sec_build;

/* Whether a path ends like a C, C++ or CUDA source. */
bool sec_is_source(const char *path);

/* The compiler's messages go to standard error. A build is removed even if compiling failed. */
int sec_compile(sec_build *build, const char *source, const sec_words *flags);
void sec_build_remove(sec_build *build);

#endif
