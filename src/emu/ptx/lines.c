#include "emu/ptx/lines.h"

#include "core/random.h"
#include "emu/ptx/literals.h"

#include <stdlib.h>

typedef struct {
    int64_t file;
    int64_t line;
    int64_t column;
} location;

bool emu_is_library_file(const char *path) {
    static const char *const folders[] = {
        "-linux/include/", "/bin/../include/", "/include/cccl/",    "/include/crt/",
        "/usr/include/",   "/secant/half.h",   "/triton/language/",
    };

    for (int k = 0; k < SEC_COUNT(folders); k++)
        if (strstr(path, folders[k])) return true;
    return false;
}

const char *emu_file_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* Returns the text of a string, whose bytes beyond ASCII may be escaped in octal. */
static const char *unquoted(sec_pool *pool, emu_token string) {
    char *text = SEC_NEW(pool, char, (int64_t)string.length);
    if (!text) return NULL;

    char *next = text;
    for (size_t k = 1; k + 1 < string.length; k++) {
        const bool is_escaped = string.text[k] == '\\';
        if (is_escaped) k++;

        const char *digit = string.text + k;
        const bool is_octal = is_escaped && strspn(digit, "01234567") >= 3;
        *next = is_octal ? (char)((digit[0] & 7) << 6 | (digit[1] & 7) << 3 | (digit[2] & 7)) : *digit;
        next++;
        if (is_octal) k += 2;
    }
    return text;
}

static int add_file(emu_lines *lines, const char *after_directive) {
    emu_lexer lexer = emu_lexer_start(after_directive);
    const emu_token number = emu_take(&lexer);
    if (number.kind != EMU_NUMBER_TOKEN || lexer.token.kind != EMU_STRING_TOKEN) return 0;

    SEC_TRY(sec_grow((void *)&lines->file, lines->files, sizeof *lines->file));
    lines->file[lines->files] = unquoted(&lines->module->pool, lexer.token);
    if (!lines->file[lines->files]) return SEC_FAILED;

    lines->files++;
    return emu_map_set(&lines->file_by_number, strtoull(number.text, NULL, 10), lines->files);
}

static int add_site(emu_module *module, emu_site site) {
    SEC_TRY(sec_grow(&module->site, module->sites, sizeof *module->site));
    module->site[module->sites] = site;
    module->sites++;
    return 0;
}

int emu_lines_open(emu_lines *lines, const char *text) {
    static const char directive[] = ".file";

    for (const char *found = strstr(text, directive); found; found = strstr(found + 1, directive))
        SEC_TRY(add_file(lines, found + strlen(directive)));
    return add_site(lines->module, (emu_site){.file = ""});
}

static uint64_t line_key(location place) {
    return (uint64_t)place.file << 32 | (uint64_t)place.line;
}

static uint64_t location_key(location place) {
    return sec_hash(line_key(place), (uint64_t)place.column);
}

static const char *file_of(const emu_lines *lines, location place) {
    const int64_t position = emu_map_get(&lines->file_by_number, (uint64_t)place.file);
    return position ? lines->file[position - 1] : "";
}

/* Makes a line the current site. */
static int enter_line(emu_lines *lines, const emu_lexer *lexer, location place, int32_t caller) {
    emu_module *module = lines->module;
    const uint64_t key = sec_hash(line_key(place), (uint64_t)caller);
    if (!emu_map_get(&lines->site_by_line, key)) {
        if (module->sites == EMU_MOST_SOURCE_LINES)
            return EMU_SYNTAX_ERROR(lexer, "it comes from over %d lines of source", EMU_MOST_SOURCE_LINES - 1);
        SEC_TRY(add_site(module, (emu_site){file_of(lines, place), (int)place.line, caller}));
        SEC_TRY(emu_map_set(&lines->site_by_line, key, module->sites));
    }

    lines->site = (int32_t)emu_map_get(&lines->site_by_line, key) - 1;
    return 0;
}

/* Line 0 marks code that the compiler has merged from several lines. */
static int enter_inlined_line(emu_lines *lines, const emu_lexer *lexer, location place, location caller) {
    const int64_t known = emu_map_get(&lines->site_by_location, location_key(caller));
    if (known)
        lines->site = (int32_t)known - 1;
    else
        SEC_TRY(enter_line(lines, lexer, caller, 0));
    if (place.line == 0 || emu_is_library_file(file_of(lines, place))) return 0;

    const int32_t further_out = lines->module->site[lines->site].caller;
    return enter_line(lines, lexer, place, further_out ? further_out : lines->site);
}

static int parse_numbers(emu_lexer *lexer, location *place) {
    SEC_TRY(emu_parse_count(lexer, "the number of a file", INT32_MAX, &place->file));
    SEC_TRY(emu_parse_count(lexer, "a line", INT32_MAX, &place->line));
    return emu_parse_count(lexer, "a column", INT32_MAX, &place->column);
}

/* Reads "function_name NAME, inlined_at FILE LINE COLUMN". */
static int parse_caller(emu_lexer *lexer, location *caller) {
    SEC_TRY(emu_skip_past(lexer, "inlined_at"));
    return parse_numbers(lexer, caller);
}

int emu_parse_location(emu_lines *lines, emu_lexer *lexer) {
    location place = {0};
    location caller = {0};
    SEC_TRY(parse_numbers(lexer, &place));

    if (emu_accept(lexer, ",")) {
        SEC_TRY(parse_caller(lexer, &caller));
        SEC_TRY(enter_inlined_line(lines, lexer, place, caller));
    } else if (place.line > 0) {
        SEC_TRY(enter_line(lines, lexer, place, 0));
    }
    return emu_map_set(&lines->site_by_location, location_key(place), lines->site + 1);
}

void emu_lines_close(emu_lines *lines) {
    free((void *)lines->file);
    emu_map_free(&lines->file_by_number);
    emu_map_free(&lines->site_by_line);
    emu_map_free(&lines->site_by_location);
}
