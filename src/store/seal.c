#include "store/seal.h"

#include "core/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

void sec_hash_text(uint64_t hash, char text[SEC_HASH_TEXT]) { snprintf(text, SEC_HASH_TEXT, "%016" PRIx64, hash); }

static uint64_t chain(uint64_t hash, const char *a, const char *b, const char *c) {
    const char *const texts[] = {a, b, c};
    for (int k = 0; k < 3; k++) hash = XXH3_64bits_withSeed(texts[k], strlen(texts[k]), hash);
    return hash;
}

uint64_t sec_seal_tensor(const char *name, const char *type, const int64_t *shape, int rank) {
    char list[SEC_MAX_FILE_RANK * 24] = "";
    sec_append_list(list, sizeof list, shape, rank);
    return chain(1, name, type, list);
}

uint64_t sec_seal_note(const char *owner, const char *name, const char *value) { return chain(2, owner, name, value); }

static int add_terms(sec_file *file, const sec_entry *entry, uint64_t *sum) {
    sec_pool pool = {0};
    sec_note *notes;
    int64_t count;
    int status = sec_file_attributes(file, entry, &pool, &notes, &count);
    if (entry->kind != SEC_GROUP) *sum += sec_seal_tensor(entry->name, entry->type, entry->shape, entry->rank);
    for (int64_t k = 0; !status && k < count; k++)
        if (*entry->name || strcmp(notes[k].name, SEC_ROOT_HASH) != 0)
            *sum += sec_seal_note(entry->name, notes[k].name, notes[k].value);
    sec_pool_free(&pool);
    return status;
}

static int compare_note(sec_file *file, const sec_entry *entry, const char *name, uint64_t hash, bool *is_same) {
    sec_pool pool = {0};
    const char *stored;
    char text[SEC_HASH_TEXT];
    sec_hash_text(hash, text);
    int status = sec_file_attribute(file, entry, name, &pool, &stored);
    *is_same = stored && strcmp(stored, text) == 0;
    sec_pool_free(&pool);
    return status;
}

bool sec_seal_is_claimed(sec_file *file) {
    const char *hash;
    return sec_file_attribute(file, file->entry, SEC_ROOT_HASH, &file->pool, &hash) == 0 && hash;
}

static int check_format(sec_file *file) {
    const char *format;
    int64_t version;
    SEC_TRY(sec_file_attribute(file, file->entry, "secant_format", &file->pool, &format));
    if (!format || (sec_parse_integer(format, &version) && version == SEC_CHECKPOINT_FORMAT)) return 0;
    return SEC_FAIL("%s has checkpoint format %s, and this Secant reads format %d: it needs a newer one", file->path,
                    format, SEC_CHECKPOINT_FORMAT);
}

int sec_seal_check_root(sec_file *file) {
    uint64_t sum = 0;
    bool is_same;
    SEC_TRY(check_format(file));
    for (int64_t k = 0; k < file->entries; k++) SEC_TRY(add_terms(file, &file->entry[k], &sum));
    SEC_TRY(compare_note(file, file->entry, SEC_ROOT_HASH, sum, &is_same));
    return is_same ? 0
                   : SEC_STATUS(SEC_DAMAGED, "checksum mismatch: a name, type, shape or attribute has changed since "
                                             "the file was written");
}

int sec_seal_check_tensor(sec_file *file, const sec_entry *entry, uint64_t hash) {
    bool is_same;
    SEC_TRY(compare_note(file, entry, SEC_CHECKSUM, hash, &is_same));
    return is_same ? 0 : SEC_STATUS(SEC_DAMAGED, "checksum mismatch: the values have changed since they were written");
}
