/* Computes the root hash of a file, and compares hashes with those that it stores. */
#include "store/checksums.h"

#include "core/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

/* The seeds of the two kinds of term. They are part of the file format. */
enum { TENSOR_SEED = 1, ATTRIBUTE_SEED = 2 };

/* Room for one size of a shape as text, with its separator. */
enum { AXIS_TEXT_SIZE = 24 };

void sec_hash_text(uint64_t hash, char text[SEC_HASH_TEXT_SIZE]) {
    snprintf(text, SEC_HASH_TEXT_SIZE, "%016" PRIx64, hash);
}

static uint64_t hash_string(const char *text, uint64_t seed) {
    return XXH3_64bits_withSeed(text, strlen(text), seed);
}

uint64_t sec_root_hash_of_tensor(const char *name, const char *type, const int64_t *shape, int rank) {
    char shape_text[SEC_MAX_FILE_RANK * AXIS_TEXT_SIZE] = "";
    sec_append_list(shape_text, sizeof shape_text, shape, rank);

    uint64_t hash = hash_string(name, TENSOR_SEED);
    hash = hash_string(type, hash);
    return hash_string(shape_text, hash);
}

uint64_t sec_root_hash_of_attribute(const char *owner, const char *name, const char *value) {
    uint64_t hash = hash_string(owner, ATTRIBUTE_SEED);
    hash = hash_string(name, hash);
    return hash_string(value, hash);
}

/* Adds the terms of an entry and of its attributes to `root_hash`. */
static int add_terms(sec_file *file, const sec_entry *entry, sec_pool *scratch, uint64_t *root_hash) {
    if (entry->kind != SEC_GROUP)
        *root_hash += sec_root_hash_of_tensor(entry->name, entry->type, entry->shape, entry->rank);

    sec_stored_attribute *attributes;
    int64_t count;
    SEC_TRY(sec_file_attributes(file, entry, scratch, &attributes, &count));

    const bool is_root = entry->name[0] == '\0';
    for (int64_t k = 0; k < count; k++) {
        if (is_root && strcmp(attributes[k].name, SEC_ROOT_HASH_ATTRIBUTE) == 0) continue;
        *root_hash += sec_root_hash_of_attribute(entry->name, attributes[k].name, attributes[k].value);
    }
    return 0;
}

static int compute_root_hash(sec_file *file, uint64_t *root_hash) {
    *root_hash = 0;
    for (int64_t k = 0; k < file->entries; k++) {
        sec_pool scratch = {0};
        const int status = add_terms(file, &file->entry[k], &scratch, root_hash);
        sec_pool_free(&scratch);
        SEC_TRY(status);
    }
    return 0;
}

/* Returns SEC_DAMAGED unless the entry's attribute of that name holds `hash`. `meaning` says what a mismatch means. */
static int check_stored_hash(sec_file *file, const sec_entry *entry, const char *name, uint64_t hash,
                             const char *meaning) {
    char expected[SEC_HASH_TEXT_SIZE];
    sec_hash_text(hash, expected);

    sec_pool scratch = {0};
    const char *stored;
    const int status = sec_file_attribute(file, entry, name, &scratch, &stored);
    const bool matches = stored && strcmp(stored, expected) == 0;
    sec_pool_free(&scratch);

    SEC_TRY(status);
    return matches ? 0 : SEC_STATUS(SEC_DAMAGED, "checksum mismatch: %s", meaning);
}

bool sec_has_root_hash(sec_file *file) {
    /* The hash of one file in a folder does not cover the others. */
    if (file->has_several_members) return false;

    const sec_entry *root = file->entry;
    const char *root_hash;
    return sec_file_attribute(file, root, SEC_ROOT_HASH_ATTRIBUTE, &file->pool, &root_hash) == 0 && root_hash;
}

/* Fails if the file states a version of the checkpoint format other than ours. */
static int check_format_version(sec_file *file) {
    const sec_entry *root = file->entry;
    const char *stated;
    SEC_TRY(sec_file_attribute(file, root, "secant_format", &file->pool, &stated));
    if (!stated) return 0;

    int64_t version;
    if (sec_parse_integer(stated, &version) && version == SEC_CHECKPOINT_FORMAT) return 0;
    return SEC_FAIL("%s has checkpoint format %s, and this Secant reads format %d: it needs a newer one", file->path,
                    stated, SEC_CHECKPOINT_FORMAT);
}

int sec_check_root_hash(sec_file *file) {
    SEC_TRY(check_format_version(file));

    uint64_t root_hash;
    SEC_TRY(compute_root_hash(file, &root_hash));

    const sec_entry *root = file->entry;
    return check_stored_hash(file, root, SEC_ROOT_HASH_ATTRIBUTE, root_hash,
                             "a name, type, shape or attribute has changed since the file was written");
}

int sec_check_tensor_checksum(sec_file *file, const sec_entry *entry, uint64_t hash) {
    return check_stored_hash(file, entry, SEC_CHECKSUM_ATTRIBUTE, hash,
                             "the values have changed since they were written");
}
