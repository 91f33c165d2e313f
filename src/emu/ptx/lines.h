/* Follows .file and .loc, to tell which line of the source each instruction comes from.
 *
 * Code that was inlined from a library, such as atomicAdd or CUB, is put down to the user's line that called it. */
#ifndef SEC_EMU_PTX_LINES_H
#define SEC_EMU_PTX_LINES_H

#include "emu/ptx/lexer.h"
#include "emu/ptx/map.h"
#include "emu/ptx/program.h"

/* It starts as {.module = ...}. */
typedef struct {
    emu_module *module;
    int32_t site; /* of the instructions that come next */

    const char **file;
    int64_t files;
    emu_map file_by_number;   /* each of these maps gives 1 + a position */
    emu_map site_by_line;     /* by file, line and caller */
    emu_map site_by_location; /* by file, line and column, as of the latest .loc that had them */
} emu_lines;

/* Reads every .file of a text, since they may come after their use, and adds site 0, which is no line. */
int emu_lines_open(emu_lines *lines, const char *text);

/* Reads what follows .loc. */
int emu_parse_location(emu_lines *lines, emu_lexer *lexer);

void emu_lines_close(emu_lines *lines);

/* Returns whether a path is that of a header of the CUDA Toolkit, of the system or of Secant, or of Triton's library.
 */
bool emu_is_library_file(const char *path);

/* Returns a path without its folders. */
const char *emu_file_name(const char *path);

#endif
