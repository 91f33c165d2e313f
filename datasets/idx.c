/* Parses IDX files. One holds two zero bytes, a code for its type, its rank, each size as a big-endian uint32, and then
 * the elements. */
#include "datasets/idx.h"

#include "datasets/data_file.h"

#include <inttypes.h>

enum { TYPE_OFFSET = 2, RANK_OFFSET = 3, SHAPE_OFFSET = 4, BYTES_PER_SIZE = 4 };

/* The first and the last of the codes for types. */
enum { TYPE_UNSIGNED_BYTE = 0x08, TYPE_DOUBLE = 0x0e };

static bool starts_like_idx(const uint8_t *bytes, int64_t size) {
    if (size < SHAPE_OFFSET || bytes[0] != 0 || bytes[1] != 0) return false;
    return bytes[TYPE_OFFSET] >= TYPE_UNSIGNED_BYTE && bytes[TYPE_OFFSET] <= TYPE_DOUBLE;
}

static int64_t big_endian_size(const uint8_t *bytes) {
    int64_t size = 0;
    for (int k = 0; k < BYTES_PER_SIZE; k++) size = size << 8 | bytes[k];
    return size;
}

static int fail_wrong_kind(const char *path, sec_idx_kind kind) {
    if (kind == SEC_IDX_LABELS) return SEC_FAIL("%s does not hold labels, which are unsigned bytes with 1 axis", path);
    return SEC_FAIL("%s does not hold images, which are unsigned bytes with 3 axes", path);
}

static int fail_truncated(const char *path, int64_t size, double needed) {
    return SEC_FAIL("%s is truncated: it has %" PRId64 " bytes, and should have %.0f", path, size, needed);
}

int sec_idx_read(sec_dataset *data, const char *path, sec_idx_kind kind, sec_idx_array *array) {
    uint8_t *bytes;
    int64_t size;
    SEC_TRY(sec_read_data_file(data, path, &bytes, &size));

    const int64_t rank = kind;
    const int64_t header_size = SHAPE_OFFSET + rank * BYTES_PER_SIZE;
    if (!starts_like_idx(bytes, size)) return SEC_FAIL("%s is not an IDX file", path);
    if (bytes[TYPE_OFFSET] != TYPE_UNSIGNED_BYTE || bytes[RANK_OFFSET] != rank) return fail_wrong_kind(path, kind);
    if (size < header_size) return fail_truncated(path, size, (double)header_size);

    *array = (sec_idx_array){.values = bytes + header_size};
    double count = 1; /* a double, because three sizes can overflow an integer */
    for (int64_t axis = 0; axis < rank; axis++) {
        array->shape[axis] = big_endian_size(bytes + SHAPE_OFFSET + axis * BYTES_PER_SIZE);
        count *= (double)array->shape[axis];
    }

    const double needed = (double)header_size + count;
    if (needed > (double)size) return fail_truncated(path, size, needed);
    return count > 0 ? 0 : SEC_FAIL("%s is empty", path);
}
