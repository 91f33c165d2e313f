/* Cuts the code of a plug-in out of the source files that are embedded in the command.
 *
 * A section of such a file starts and ends at markers. A marker is a comment on a line of its own, which reads:
 *
 *     secant new: begin copy                    the section is always copied
 *     secant new: begin copy if NAME is used    it is copied if later code in the plug-in uses NAME
 *     secant new: end copy
 *
 * Lines outside of sections are left out. An #include there of another embedded file brings in that file's sections. */
#ifndef SEC_RUN_NEW_EXCERPT_H
#define SEC_RUN_NEW_EXCERPT_H

#include "core/pool.h"

/* Returns the text of a file that is embedded in the command, by its path under src/; or NULL. */
const char *sec_embedded_source(const char *path);

/* Gives the sections that are to be copied from the embedded file at `path`, in their order and with a blank line
 * before each. `later_code` will follow them in the plug-in, so its uses of names count too. Fails if the file is
 * missing or has no markers. */
int sec_excerpt(const char *path, const char *later_code, sec_pool *pool, const char **code);

#endif
