/* Reads the marked sections of embedded source files, and picks those that a plug-in needs. */
#include "run/new/excerpt.h"

#include "run/common/embedded.h"
#include "run/new/tokens.h"

#include <stdio.h>
#include <string.h>

/* WORD_SIZE goes with the widths in the formats for sscanf below. */
enum { MOST_SECTIONS = 64, WORD_SIZE = 128 };

static const char MARKER[] = "/* secant new:";
static const char BEGIN_MARKER[] = "/* secant new: begin copy */\n";
static const char BEGIN_IF_USED_FORMAT[] = "/* secant new: begin copy if %127s is used */";
static const char END_MARKER[] = "/* secant new: end copy */\n";

typedef struct {
    const char *code;
    char if_used[WORD_SIZE]; /* the name on whose use the copy depends; empty for a section that is always copied */
    bool is_copied;
} section;

typedef struct {
    section item[MOST_SECTIONS];
    int count;
} section_list;

const char *sec_embedded_source(const char *path) {
    for (const sec_embedded_file *file = sec_embedded; file->path; file++)
        if (strcmp(file->path, path) == 0) return (const char *)file->text;
    return NULL;
}

static const char *next_line(const char *line) {
    const char *newline = strchrnul(line, '\n');
    return *newline ? newline + 1 : newline;
}

/* Adds the section that begins at `marker` in the file at `path`, and sets `rest` to the line after its end. */
static int read_section(section_list *sections, const char *path, const char *marker, sec_pool *pool,
                        const char **rest) {
    section added = {0};
    const bool is_begin =
        sec_source_starts(marker, BEGIN_MARKER) || sscanf(marker, BEGIN_IF_USED_FORMAT, added.if_used) == 1;
    const char *first = next_line(marker);
    const char *end = strstr(first, MARKER);
    if (!is_begin || !end || !sec_source_starts(end, END_MARKER))
        return SEC_FAIL("the \"secant new:\" markers of src/%s do not pair up", path);
    *rest = next_line(end);

    while (end > first && end[-1] == '\n') end--;
    added.code = sec_pool_print(pool, "%.*s\n", (int)(end - first), first);
    if (!added.code) return SEC_FAILED;

    /* A header that is included twice is copied once. */
    for (int k = 0; k < sections->count; k++)
        if (strcmp(sections->item[k].code, added.code) == 0) return 0;

    if (sections->count == MOST_SECTIONS) return SEC_FAIL("src/%s has too many \"secant new:\" sections", path);
    sections->item[sections->count++] = added;
    return 0;
}

/* Adds the sections of a file, and of the embedded files that it includes. */
static int read_file(section_list *sections, const char *path, sec_pool *pool) {
    const char *line = sec_embedded_source(path);
    if (!line) return 0;

    while (*line) {
        if (sec_source_starts(line, MARKER)) {
            SEC_TRY(read_section(sections, path, line, pool, &line));
            continue;
        }

        char included[WORD_SIZE];
        if (sscanf(line, "#include \"%127[^\"]", included) == 1) SEC_TRY(read_file(sections, included, pool));
        line = next_line(line);
    }
    return 0;
}

/* Whether a section after `position` is copied and uses `name`. */
static bool is_used_after(const section_list *sections, int position, const char *name) {
    for (int k = position + 1; k < sections->count; k++)
        if (sections->item[k].is_copied && sec_source_uses(sections->item[k].code, name)) return true;
    return false;
}

/* Decides which sections are copied. C defines a name before its uses, so one pass from the end is enough. */
static void choose_sections(section_list *sections, const char *later_code) {
    for (int k = sections->count - 1; k >= 0; k--) {
        section *candidate = &sections->item[k];
        const char *name = candidate->if_used;
        const bool is_unconditional = name[0] == 0;
        candidate->is_copied =
            is_unconditional || sec_source_uses(later_code, name) || is_used_after(sections, k, name);
    }
}

int sec_excerpt(const char *path, const char *later_code, sec_pool *pool, const char **code) {
    const char *source = sec_embedded_source(path);
    if (!source || !strstr(source, MARKER))
        return SEC_FAIL("there is no src/%s with \"secant new:\" markers to copy from", path);

    section_list sections = {0};
    SEC_TRY(read_file(&sections, path, pool));
    choose_sections(&sections, later_code);

    *code = "";
    for (int k = 0; k < sections.count; k++) {
        if (!sections.item[k].is_copied) continue;

        *code = sec_pool_print(pool, "%s\n%s", *code, sections.item[k].code);
        if (!*code) return SEC_FAILED;
    }
    return 0;
}
