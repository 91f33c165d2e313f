/* Finds the files that --data or --valid names, and reads those that each hold one class. */
#include "datasets/sentiment/files.h"

#include "datasets/data_file.h"
#include "datasets/sentiment/lowercase.h"
#include "datasets/sentiment/table.h"
#include "store/decode.h"
#include "store/hdf5/signature.h"

#include <errno.h>
#include <fnmatch.h>
#include <glob.h>
#include <string.h>
#include <sys/stat.h>

static int read_text_file(sec_dataset *data, const char *path, char **text) {
    uint8_t *bytes;
    int64_t size;
    SEC_TRY(sec_read_data_file(data, path, &bytes, &size));
    return sec_decode_text(path, (char *)bytes, size, &data->pool, text);
}

static int read_table_file(sec_dataset *data, const char *path, sec_labelled_list *list) {
    char *text;
    SEC_TRY(read_text_file(data, path, &text));
    return sec_table_read(data, path, text, list);
}

/* Appends each line of a file that is not blank, as a text with that label. */
static int read_class_file(sec_dataset *data, const char *path, const char *label, sec_labelled_list *list) {
    char *rest;
    SEC_TRY(read_text_file(data, path, &rest));
    sec_lowercase(rest);

    const int64_t count_before = list->count;
    for (int64_t line = 1; rest; line++) {
        const char *text = strsep(&rest, "\n");
        const bool is_blank = text[strspn(text, " \t")] == '\0';
        if (is_blank) continue;

        SEC_TRY(sec_labelled_append(list, (sec_labelled_text){.label = label, .text = text, .line = line}));
    }
    return list->count > count_before ? 0 : SEC_FAIL("%s has only blank lines", path);
}

/* Returns whether the names of all the files are the same up to their first dot, as in reviews.neg and reviews.pos. */
static bool share_one_stem(char *const *paths, size_t count) {
    const char *first_name = basename(paths[0]);
    const size_t length_with_dot = strcspn(first_name, ".") + 1;

    for (size_t k = 1; k < count; k++)
        if (strncmp(basename(paths[k]), first_name, length_with_dot) != 0) return false;
    return true;
}

/* Returns the label that a file's name gives: "pos" for pos.txt, or for reviews.pos if the stem is shared. Returns NULL
 * if memory runs out. */
static const char *label_of_file(const char *path, bool is_stem_shared, sec_pool *pool) {
    const char *name = basename(path);
    if (is_stem_shared) name += strcspn(name, ".");
    if (*name == '.') name++;

    char *label = sec_pool_print(pool, "%.*s", (int)strcspn(name, "."), name);
    if (label) sec_lowercase(label);
    return label;
}

static bool has_label(const sec_labelled_list *list, const char *label) {
    for (int64_t k = 0; k < list->count; k++)
        if (strcmp(list->texts[k].label, label) == 0) return true;
    return false;
}

static int read_class_files(sec_dataset *data, char *const *paths, size_t count, sec_labelled_list *list) {
    const bool is_stem_shared = share_one_stem(paths, count);

    for (size_t k = 0; k < count; k++) {
        const char *path = paths[k];
        if (fnmatch("*.[ct]sv", path, FNM_CASEFOLD) == 0)
            return SEC_FAIL(
                "%s is a table, not the texts of one class; give one table to --data, and any other to --valid", path);

        const char *label = label_of_file(path, is_stem_shared, &data->pool);
        if (!label) return SEC_FAILED;
        if (has_label(list, label))
            return SEC_FAIL("%s would be a second file of the class '%s'; name each file after its class", path, label);

        SEC_TRY(read_class_file(data, path, label, list));
    }
    return 0;
}

/* Returns a glob pattern that matches a path literally, followed by `suffix`; or NULL if memory runs out. */
static const char *literal_pattern(const char *path, const char *suffix, sec_pool *pool) {
    char *pattern = SEC_NEW(pool, char, (int64_t)(2 * strlen(path) + strlen(suffix) + 1));
    if (!pattern) return NULL;

    char *end = pattern;
    for (const char *character = path; *character; character++) {
        if (strchr("*?[\\", *character)) *end++ = '\\';
        *end++ = *character;
    }
    stpcpy(end, suffix);
    return pattern;
}

/* Finds the files of one name: a file, all in a folder, those of a glob, or those that have the name before a dot. */
static int glob_name(const char *name, int glob_flags, sec_pool *pool, glob_t *found) {
    struct stat info;
    const bool exists = stat(name, &info) == 0;

    const char *pattern;
    if (exists)
        pattern = literal_pattern(name, S_ISDIR(info.st_mode) ? "/*" : "", pool);
    else if (strpbrk(name, "*?["))
        pattern = name;
    else
        pattern = sec_pool_print(pool, "%s.*", name);
    if (!pattern) return SEC_FAILED;

    if (glob(pattern, glob_flags, NULL, found) != 0)
        return SEC_FAIL("cannot read %s: %s", name, exists ? "the folder is empty" : strerror(ENOENT));
    return 0;
}

/* Finds at least one file, or fails. Commas join names, unless the whole location exists as a path. */
static int find_files(const char *location, sec_pool *pool, glob_t *found) {
    struct stat info;
    if (stat(location, &info) == 0) return glob_name(location, 0, pool, found);

    char *rest = sec_pool_print(pool, "%s", location);
    if (!rest) return SEC_FAILED;

    int glob_flags = 0;
    do {
        SEC_TRY(glob_name(strsep(&rest, ","), glob_flags, pool, found));
        glob_flags = GLOB_APPEND;
    } while (rest);
    return 0;
}

/* A folder or a pattern may also hold a README, a licence, and the checkpoints that were saved there. */
static bool is_data_file(const char *path) {
    const char *name = basename(path);
    const bool is_documentation = strcasestr(name, "readme") || fnmatch("licen[cs]e*", name, FNM_CASEFOLD) == 0;
    return !is_documentation && !sec_starts_like_hdf5(path);
}

/* Moves the paths of data files to the front, in their order, and returns their number. The others stay in the array,
 * for globfree. */
static size_t move_data_files_to_front(char **paths, size_t count) {
    size_t data_files = 0;
    for (size_t k = 0; k < count; k++) {
        char *path = paths[k];
        if (!is_data_file(path)) continue;

        paths[k] = paths[data_files];
        paths[data_files] = path;
        data_files++;
    }
    return data_files;
}

/* Reads several files as classes, and one as a table. A file that was named alone is read whatever its name. */
static int read_found_files(sec_dataset *data, char **paths, size_t count, sec_labelled_list *list) {
    if (count > 1) count = move_data_files_to_front(paths, count);
    return count > 1 ? read_class_files(data, paths, count, list) : read_table_file(data, paths[0], list);
}

int sec_read_labelled_files(sec_dataset *data, const char *location, sec_labelled_list *list) {
    glob_t found = {0};
    int status = find_files(location, &data->pool, &found);
    if (status == 0) status = read_found_files(data, found.gl_pathv, found.gl_pathc, list);
    globfree(&found);
    return status;
}
