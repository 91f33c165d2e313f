/* Selecting the entries of a file by shell-style globs on their names. */
#ifndef SEC_RUN_COMMON_NAME_GLOB_H
#define SEC_RUN_COMMON_NAME_GLOB_H

#include "core/option.h"
#include "store/file.h"

/* Whether a glob matches a name, or one of the groups that contain it. A leading slash in the glob is ignored, and a
 * name always matches itself, even if it has characters that are special in a glob. */
bool sec_glob_matches(const char *glob, const char *name);

/* Whether any of the globs matches a name. */
bool sec_any_glob_matches(const sec_words *globs, const char *name);

/* Fails if one of the globs matches no entry of a file. */
int sec_require_globs_to_match(const sec_words *globs, const sec_file *file);

#endif
