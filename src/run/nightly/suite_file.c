/* Reads a suite, and finds its mistakes before anything runs. */
#include "run/nightly/suite_file.h"

#include "core/text.h"
#include "run/nightly/expansion.h"
#include "run/nightly/ini.h"
#include "store/decode.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

enum {
    MAX_FILE_BYTES = 1 << 20,
    MAX_NAME_BYTES = 200,
    MAX_TYPO_EDITS = 2 /* an unknown key that is this close to a real one gets a "did you mean" */
};

typedef enum {
    KEY_RUN,
    KEY_TIMEOUT,
    KEY_REQUIRES,
    KEY_AFTER,
    KEY_KNOWN,
    KEY_LOSS,
    KEY_GOLDEN,
    KEY_RESUME,
    KEY_BUILD,
    KEY_FILES,
    KEY_DEVICES,
    KEY_DTYPES,
    KEY_COUNT
} key_id;

#define FIELD(name) .offset = offsetof(sec_suite_entry, name)

/* The keys of the kind SEC_REPEATS are split into words by set_value. */
static const sec_option keys[KEY_COUNT] = {
    [KEY_RUN] = {.name = "run", .kind = SEC_REPEATS, FIELD(run)},
    [KEY_TIMEOUT] = {.name = "timeout", .kind = SEC_NUMBER, FIELD(timeout), .min = 0.01, .max = 1e7},
    [KEY_REQUIRES] = {.name = "requires", .kind = SEC_REPEATS, FIELD(requires)},
    [KEY_AFTER] = {.name = "after", .kind = SEC_REPEATS, FIELD(after)},
    [KEY_KNOWN] = {.name = "known", .kind = SEC_WORD, FIELD(known)},
    [KEY_LOSS] = {.name = "loss", .kind = SEC_NUMBER, FIELD(loss), .min = 1e-300, .max = 1e300},
    [KEY_GOLDEN] = {.name = "golden", .kind = SEC_REPEATS, FIELD(golden)},
    [KEY_RESUME] = {.name = "resume", .kind = SEC_WHOLE, FIELD(resume), .min = 1, .max = 1e9},
    [KEY_BUILD] = {.name = "build", .kind = SEC_REPEATS, FIELD(build)},
    [KEY_FILES] = {.name = "files", .kind = SEC_REPEATS, FIELD(files)},
    [KEY_DEVICES] = {.name = "devices", .kind = SEC_REPEATS, FIELD(devices)},
    [KEY_DTYPES] = {.name = "dtypes", .kind = SEC_REPEATS, FIELD(dtypes)},
};

typedef struct {
    sec_suite *suite;
    sec_command_validator validate;
    sec_suite_entry section; /* the latest; it has no name before the first */
    int line;                /* the one that is being read or validated, which a message will name */
    int key_line[KEY_COUNT]; /* where the latest entry sets each key, or 0 */
} suite_parser;

static const sec_suite_entry *find_section(const sec_suite *suite, const char *name) {
    for (int64_t k = 0; k < suite->entries; k++)
        if (strcasecmp(suite->entry[k].section, name) == 0) return &suite->entry[k];
    return NULL;
}

static void make_lower_case(char *text) {
    for (char *c = text; *c; c++) *c = (char)tolower((unsigned char)*c);
}

/* Drops a leading "secant" from a command, and puts its name into lower case. */
static void normalize_command(sec_words *command) {
    if (command->count > 1 && strcasecmp(command->item[0], "secant") == 0) {
        command->item++;
        command->count--;
    }
    make_lower_case((char *)command->item[0]);
}

/* Validates the keys that only an entry which trains may have. */
static int validate_training_keys(suite_parser *parser, const sec_suite_entry *entry) {
    static const key_id training_keys[] = {KEY_LOSS, KEY_GOLDEN, KEY_RESUME};
    const bool trains = strcmp(entry->run.item[0], "train") == 0;
    const char *out = sec_flag_value(&entry->run, "--out");
    const bool writes_series = out && strchr(out, '%');

    for (int k = 0; k < SEC_COUNT(training_keys); k++) {
        const key_id key = training_keys[k];
        if (!parser->key_line[key]) continue;

        parser->line = parser->key_line[key];
        if (!trains) return SEC_FAIL("%s is only for an entry that runs train", keys[key].name);
        if (key != KEY_LOSS && writes_series)
            return SEC_FAIL("%s needs one checkpoint, not an --out with %%d", keys[key].name);
    }
    return 0;
}

static int validate_resume(suite_parser *parser, const sec_suite_entry *entry) {
    if (!entry->resume) return 0;
    parser->line = parser->key_line[KEY_RESUME];

    const char *steps_text = sec_flag_value(&entry->run, "--steps");
    int64_t steps = 0;
    const bool has_steps = steps_text && sec_parse_integer(steps_text, &steps);
    if (!has_steps || steps <= entry->resume) return SEC_FAIL("resume needs a step before the --steps of run");
    return 0;
}

static const char *skip_leading_dots(const char *path) {
    return path + strspn(path, "./");
}

static int validate_golden(suite_parser *parser, const sec_suite_entry *entry) {
    const sec_words *golden = &entry->golden;
    if (golden->count == 0) return 0;
    parser->line = parser->key_line[KEY_GOLDEN];

    const char *out = sec_flag_value(&entry->run, "--out");
    if (out && strcmp(skip_leading_dots(out), skip_leading_dots(golden->item[0])) == 0)
        return SEC_FAIL("--out would overwrite the golden checkpoint");

    sec_words diff = {.item = SEC_NEW(&parser->suite->pool, const char *, golden->count + 2)};
    sec_word_role *roles = SEC_NEW(&parser->suite->pool, sec_word_role, golden->count + 2);
    if (!diff.item || !roles) return SEC_FAILED;

    diff.item[diff.count++] = "diff";
    diff.item[diff.count++] = "model";
    for (int k = 0; k < golden->count; k++) diff.item[diff.count++] = golden->item[k];
    return parser->validate(&diff, roles);
}

static int validate_requires(suite_parser *parser, const sec_suite_entry *entry) {
    parser->line = parser->key_line[KEY_REQUIRES];
    for (int k = 0; k < entry->requires.count; k++) {
        const char *words[] = {"devices", entry->requires.item[k]};
        const sec_words command = {.item = words, .count = SEC_COUNT(words)};
        sec_word_role roles[SEC_COUNT(words)];
        SEC_TRY(parser->validate(&command, roles));
    }
    return 0;
}

static int validate_after(suite_parser *parser, const sec_suite_entry *entry) {
    parser->line = parser->key_line[KEY_AFTER];
    for (int k = 0; k < entry->after.count; k++) {
        const char *name = entry->after.item[k];
        if (!find_section(parser->suite, name) && sec_suite_find(parser->suite, name) < 0)
            return SEC_FAIL("no entry above this one is named %s", name);
    }
    return 0;
}

static int validate_keys(suite_parser *parser, const sec_suite_entry *entry) {
    SEC_TRY(validate_training_keys(parser, entry));
    SEC_TRY(validate_resume(parser, entry));
    SEC_TRY(validate_golden(parser, entry));
    return validate_requires(parser, entry);
}

/* Validates the latest section, if there is one, and adds its entries, now that all of its keys have been read. */
static int finish_section(suite_parser *parser) {
    sec_suite *suite = parser->suite;
    sec_suite_entry *section = &parser->section;
    if (!section->name) return 0;
    const int current_line = parser->line;

    parser->line = section->line;
    if (section->run.count == 0) return SEC_FAIL("[%s] has no run = COMMAND", section->name);
    SEC_TRY(validate_after(parser, section));

    const int64_t first = suite->entries;
    parser->line = parser->key_line[KEY_RUN];
    normalize_command(&section->run);
    SEC_TRY(sec_expand_section(suite, section, parser->validate));
    for (int64_t k = first; k < suite->entries; k++)
        if (!suite->entry[k].problem) SEC_TRY(validate_keys(parser, &suite->entry[k]));

    memset(parser->key_line, 0, sizeof parser->key_line);
    parser->line = current_line;
    return 0;
}

/* Reads a line that starts with '['. */
static int begin_section(suite_parser *parser, char *line) {
    sec_suite *suite = parser->suite;
    SEC_TRY(finish_section(parser));

    char *last = line + strlen(line) - 1;
    if (*last != ']') return SEC_FAIL("an entry's line is [NAME], and nothing else");
    *last = 0;

    const char *name = sec_ini_trim(line + 1);
    if (!*name || strlen(name) > MAX_NAME_BYTES) return SEC_FAIL("an entry's name has 1 to %d bytes", MAX_NAME_BYTES);

    const sec_suite_entry *duplicate = find_section(suite, name);
    if (duplicate) return SEC_FAIL("[%s] is already at line %d", name, duplicate->line);

    parser->section = (sec_suite_entry){.name = name, .section = name, .line = parser->line};
    return 0;
}

static int find_key(const char *name, key_id *key) {
    key_id nearest = KEY_RUN;
    for (key_id other = KEY_RUN; other < KEY_COUNT; other++)
        if (sec_edit_distance(name, keys[other].name) < sec_edit_distance(name, keys[nearest].name)) nearest = other;

    const int edits = sec_edit_distance(name, keys[nearest].name);
    if (edits > MAX_TYPO_EDITS)
        return SEC_FAIL("there is no key '%s'; the keys are run, timeout, requires, after, known, loss, golden, "
                        "resume, build, files, devices and dtypes",
                        name);
    if (strcmp(name, keys[nearest].name) != 0)
        return SEC_FAIL("there is no key '%s'; did you mean %s?", name, keys[nearest].name);

    *key = nearest;
    return 0;
}

static int set_value(sec_suite_entry *entry, key_id key, char *value, sec_pool *pool) {
    switch (key) {
    case KEY_RUN: return sec_ini_split(sec_ini_unquote(value), SEC_SPLIT_AT_BLANKS, pool, &entry->run);
    case KEY_GOLDEN: return sec_ini_split(value, SEC_SPLIT_AT_BLANKS, pool, &entry->golden);
    case KEY_REQUIRES: return sec_ini_split(value, SEC_SPLIT_AT_BLANKS_AND_COMMAS, pool, &entry->requires);
    case KEY_AFTER: return sec_ini_split(value, SEC_SPLIT_AT_BLANKS_AND_COMMAS, pool, &entry->after);
    case KEY_BUILD: return sec_ini_split(value, SEC_SPLIT_AT_BLANKS, pool, &entry->build);
    case KEY_FILES: return sec_ini_split(value, SEC_SPLIT_AT_BLANKS_AND_COMMAS, pool, &entry->files);
    case KEY_DEVICES: return sec_ini_split(value, SEC_SPLIT_AT_BLANKS_AND_COMMAS, pool, &entry->devices);
    case KEY_DTYPES: return sec_ini_split(value, SEC_SPLIT_AT_BLANKS_AND_COMMAS, pool, &entry->dtypes);
    default: break;
    }

    if (sec_option_set(&keys[key], entry, sec_ini_unquote(value), pool) == 0) return 0;

    /* The message starts with the name of a flag, and a key has no hyphens. */
    return SEC_FAIL("%s", sec_message() + strspn(sec_message(), "-"));
}

/* Reads a line of the form KEY = VALUE or KEY: VALUE. */
static int read_key(suite_parser *parser, char *line) {
    sec_suite *suite = parser->suite;
    char *separator = strpbrk(line, "=:");
    if (!separator) return SEC_FAIL("a line is [NAME], KEY = VALUE or a comment");
    *separator = 0;

    char *name = sec_ini_trim(line);
    make_lower_case(name);
    key_id key;
    SEC_TRY(find_key(name, &key));
    if (!parser->section.name) return SEC_FAIL("%s comes before any [NAME]", name);
    if (parser->key_line[key]) return SEC_FAIL("%s is already set at line %d", name, parser->key_line[key]);

    char *value = sec_ini_trim(separator + 1);
    if (!*value) return SEC_FAIL("%s has no value", name);

    parser->key_line[key] = parser->line;
    return set_value(&parser->section, key, value, &suite->pool);
}

static int read_lines(suite_parser *parser, char *text) {
    sec_ini_cursor cursor = {.rest = text};
    while (cursor.rest) {
        parser->line = cursor.lines_read + 1;
        char *line = sec_ini_next_line(&cursor);
        if (*line == '[') {
            SEC_TRY(begin_section(parser, line));
        } else if (*line) {
            SEC_TRY(read_key(parser, line));
        }
    }
    return finish_section(parser);
}

int sec_suite_parse(sec_suite *suite, char *text, sec_command_validator validate) {
    suite_parser parser = {.suite = suite, .validate = validate};
    if (read_lines(&parser, text)) return SEC_FAIL("%s:%d: %s", suite->path, parser.line, sec_message());
    if (suite->entries == 0) return SEC_FAIL("%s has no entry", suite->path);
    return 0;
}

/* Gives the file's bytes, in the suite's pool and followed by a zero. */
static int read_file(sec_suite *suite, char **bytes, size_t *size) {
    /* Reading one byte more than the limit shows whether the file is too large. */
    const size_t wanted = MAX_FILE_BYTES + 1;
    *bytes = SEC_NEW(&suite->pool, char, (int64_t)wanted + 1);
    if (!*bytes) return SEC_FAILED;

    FILE *file = fopen(suite->path, "re");
    if (!file) return SEC_FAIL("cannot read %s: %s", suite->path, strerror(errno));

    *size = fread(*bytes, 1, wanted, file);
    const int error = ferror(file) ? errno : 0;
    fclose(file);

    if (error) return SEC_FAIL("cannot read %s: %s", suite->path, strerror(error));
    if (*size > MAX_FILE_BYTES) return SEC_FAIL("%s is too large for a suite, which has at most 1 MiB", suite->path);
    return 0;
}

static int find_folder(sec_suite *suite) {
    const char *slash = strrchr(suite->path, '/');
    const int folder_length = slash ? (int)(slash + 1 - suite->path) : 0;
    const char *relative = sec_pool_print(&suite->pool, "%.*s.", folder_length, suite->path);

    char absolute[PATH_MAX];
    if (!relative || !realpath(relative, absolute))
        return SEC_FAIL("cannot find the folder of %s: %s", suite->path, strerror(errno));

    suite->folder = sec_pool_print(&suite->pool, "%s", absolute);
    return suite->folder ? 0 : SEC_FAILED;
}

int sec_suite_open(sec_suite *suite, const char *path, sec_command_validator validate) {
    *suite = (sec_suite){.path = path};

    char *bytes;
    size_t size;
    SEC_TRY(read_file(suite, &bytes, &size));
    SEC_TRY(find_folder(suite));

    char *text;
    SEC_TRY(sec_decode_text(path, bytes, (int64_t)size, &suite->pool, &text));
    return sec_suite_parse(suite, text, validate);
}
