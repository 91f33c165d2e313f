#include "datasets/labelled.h"

#include "store/decode.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <glob.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <wctype.h>

void sec_lower(char *text) {
    static locale_t unicode;
    if (!unicode) unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    for (unsigned char *c = (unsigned char *)text; *c; c++) {
        if (*c < 0x80) *c = (unsigned char)tolower(*c);
        const wint_t lower =
            unicode && *c >> 5 == 6 && c[1] >> 6 == 2 ? towlower_l((*c & 0x1fU) << 6 | (c[1] & 0x3fU), unicode) : 0;
        if (lower >= 0x80 && lower < 0x800)
            c[0] = (unsigned char)(0xc0 | lower >> 6), c[1] = (unsigned char)(0x80 | (lower & 0x3f));
    }
}

static int read_text(sec_dataset *data, const char *path, char **text) {
    uint8_t *bytes;
    int64_t size;
    SEC_TRY(sec_dataset_slurp(data, path, &bytes, &size));
    return sec_decode_text(path, (char *)bytes, size, &data->pool, text);
}

static int read_class(sec_dataset *data, const char *path, const char *label, sec_labelled **rows, int64_t *count) {
    const int64_t before = *count;
    char *text;
    SEC_TRY(read_text(data, path, &text));
    sec_lower(text);
    for (int64_t line = 1; text; line++) {
        const char *row = strsep(&text, "\n");
        if (!row[strspn(row, " \t")]) continue;
        SEC_TRY(sec_grow(rows, *count, sizeof **rows));
        (*rows)[(*count)++] = (sec_labelled){label, row, line};
    }
    return *count > before ? 0 : SEC_FAIL("%s has only blank lines", path);
}

/* A class is named by its file, less what all the files' names start with up to a dot. */
static int read_classes(sec_dataset *data, char *const *paths, size_t files, sec_labelled **rows, int64_t *count) {
    bool has_one_stem = true;
    for (size_t k = 0; k < files; k++)
        has_one_stem &= strncmp(basename(paths[k]), basename(paths[0]), strcspn(basename(paths[0]), ".") + 1) == 0;
    for (size_t k = 0; k < files; k++) {
        const char *name = basename(paths[k]) + (has_one_stem ? strcspn(basename(paths[k]), ".") : 0);
        name += *name == '.';
        char *label = sec_pool_print(&data->pool, "%.*s", (int)strcspn(name, "."), name);
        if (!label) return SEC_FAILED;
        sec_lower(label);
        if (!fnmatch("*.[ct]sv", paths[k], FNM_CASEFOLD))
            return SEC_FAIL(
                "%s is a table, not the texts of one class; give one table to --data, and any other to --valid",
                paths[k]);
        for (int64_t r = 0; r < *count; r++)
            if (strcmp((*rows)[r].label, label) == 0)
                return SEC_FAIL("%s would be a second file of the class '%s'; name each file after its class", paths[k],
                                label);
        SEC_TRY(read_class(data, paths[k], label, rows, count));
    }
    return 0;
}

static int find_files(sec_dataset *data, const char *where, glob_t *found) {
    struct stat about;
    char *list = sec_pool_print(&data->pool, "%s", where);
    for (int flags = 0; list; flags = GLOB_APPEND) {
        const char *item = stat(where, &about) == 0 ? strsep(&list, "") : strsep(&list, ",");
        const bool exists = stat(item, &about) == 0;
        char *pattern = SEC_NEW(&data->pool, char, 2 * (int64_t)strlen(item) + 3), *end = pattern;
        if (!pattern) return SEC_FAILED;
        for (const char *c = item; *c; *end++ = *c++)
            if (exists && strchr("*?[\\", *c)) *end++ = '\\';
        stpcpy(end, exists ? (S_ISDIR(about.st_mode) ? "/*" : "") : strpbrk(item, "*?[") ? "" : ".*");
        if (glob(pattern, flags, NULL, found))
            return SEC_FAIL("cannot read %s: %s", item, exists ? "the folder is empty" : strerror(ENOENT));
    }
    return data->pool.failed ? SEC_FAILED : 0;
}

/* A folder or a pattern may also hold notes, and the checkpoints that were saved there. */
static bool is_bystander(const char *path) {
    char head[4] = "";
    FILE *file = fopen(path, "re");
    const bool is_hdf5 =
        file && fread(head, 1, sizeof head, file) == sizeof head && memcmp(head, "\211HDF", sizeof head) == 0;
    if (file) fclose(file);
    return is_hdf5 || strcasestr(basename(path), "readme") || !fnmatch("licen[cs]e*", basename(path), FNM_CASEFOLD);
}

int sec_labelled_read(sec_dataset *data, const char *where, sec_labelled **rows, int64_t *count) {
    glob_t found = {0};
    char *text;
    int status = find_files(data, where, &found);
    size_t files = 0;
    if (!status && !found.gl_pathc) status = SEC_FAIL("cannot read %s: %s", where, strerror(ENOENT));
    for (size_t k = 0; !status && k < found.gl_pathc; k++) {
        char *path = found.gl_pathv[k];
        if (found.gl_pathc == 1 || !is_bystander(path))
            found.gl_pathv[k] = found.gl_pathv[files], found.gl_pathv[files++] = path;
    }
    if (!status && files > 1)
        status = read_classes(data, found.gl_pathv, files, rows, count);
    else if (!status && !(status = read_text(data, found.gl_pathv[0], &text)))
        status = sec_table_read(found.gl_pathv[0], text, &data->pool, rows, count);
    globfree(&found);
    return status;
}
