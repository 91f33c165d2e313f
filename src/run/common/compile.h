/* Compiles the source of a user's plug-in into a shared library, in a temporary folder. */
#ifndef SEC_RUN_COMMON_COMPILE_H
#define SEC_RUN_COMMON_COMPILE_H

#include "core/option.h"
#include "store/temporary.h"

#include <limits.h>

typedef struct {
    sec_temporary folder;
    char library[PATH_MAX];
    bool is_emulated; /* it takes the CUDA runtime from the emulator */
} sec_build;

/* Whether a path ends like that of a C, C++ or CUDA source. */
bool sec_is_source(const char *path);

/* Compiles a source, for which sec_is_source holds, with the user's `flags`. CUDA is compiled for the GPU that `device`
 * names, which may be NULL. The compiler's messages go to standard error. The build must be removed even if compiling
 * failed. */
int sec_compile(sec_build *build, const char *source, const sec_words *flags, const char *device);

/* Deletes a build's folder with all that is in it. Does nothing to a build that is zeroed. */
void sec_build_remove(sec_build *build);

#endif
