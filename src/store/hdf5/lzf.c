#include "store/hdf5/lzf.h"

#include <hdf5.h>
#include <limits.h>
#include <lzf.h>

/* h5py's third parameter is the size of an unpacked chunk. The format packs at most 88 bytes into one. */
enum { LZF_FILTER = 32000, CHUNK_BYTES_PARAMETER = 2, MOST_RATIO = 88 };

static size_t unpack(unsigned flags, size_t parameters, const unsigned parameter[], size_t packed_size,
                     size_t *buffer_size, void **buffer) {
    if (!(flags & H5Z_FLAG_REVERSE) || packed_size > UINT_MAX) return 0;

    size_t capacity = packed_size * MOST_RATIO < UINT_MAX ? packed_size * MOST_RATIO : UINT_MAX;
    const size_t stated = parameters > CHUNK_BYTES_PARAMETER ? parameter[CHUNK_BYTES_PARAMETER] : 0;

    /* A checksum that was added before this filter makes a chunk 4 bytes larger, and strings of any length twice. */
    if (stated > 0 && 2 * stated + 4 < capacity) capacity = 2 * stated + 4;

    void *unpacked = H5allocate_memory(capacity, false);
    const size_t size = unpacked ? lzf_decompress(*buffer, (unsigned)packed_size, unpacked, (unsigned)capacity) : 0;
    H5free_memory(size > 0 ? *buffer : unpacked);
    if (size == 0) return 0;

    *buffer = unpacked;
    *buffer_size = capacity;
    return size;
}

void sec_h5_register_lzf(void) {
    static const H5Z_class2_t filter = {
        .version = H5Z_CLASS_T_VERS,
        .id = LZF_FILTER,
        .decoder_present = 1,
        .name = "lzf",
        .filter = unpack,
    };
    H5Zregister(&filter);
}
