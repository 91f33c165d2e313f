/* The table of the formats that are read, and of those that are declined with advice. */
#include "store/format_table.h"

#include "store/format.h"
#include "store/hdf5/reader.h"
#include "store/io.h"
#include "store/npy.h"
#include "store/safetensors/sharded.h"
#include "store/safetensors/single.h"
#include "store/zip/reader.h"

#include <string.h>

/* They are tried in this order. */
static const sec_format *const formats[] = {
    &sec_npy_format, &sec_zip_format, &sec_hdf5_format, &sec_safetensors_format, &sec_sharded_format,
};

static const struct {
    const char *first_bytes;
    const char *advice;
} declined[] = {
    {"\x80\x02", SEC_PICKLE_HINT},
    {"\x80\x03", SEC_PICKLE_HINT},
    {"\x80\x04", SEC_PICKLE_HINT},
    {"\x80\x05", SEC_PICKLE_HINT},
    {"version https://git-lfs", "it is only a Git LFS pointer; fetch the file with git lfs pull"},
    {"MATLAB 5.0", "it is a MATLAB file from before 7.3; save it with -v7.3"},
    {"CDF\x01", "it is classic netCDF; convert it with nccopy -k nc4"},
    {"CDF\x02", "it is classic netCDF; convert it with nccopy -k nc4"},
    {"\x1f\x8b", "it is gzipped; unpack it first"},
};

int sec_recognise_format(sec_file *file) {
    unsigned char head[SEC_HEAD_SIZE + 1] = {0};
    SEC_TRY(sec_read_at(file->descriptor, 0, head, (size_t)SEC_MIN(file->size, SEC_HEAD_SIZE)));

    for (int k = 0; k < SEC_COUNT(formats); k++) {
        if (formats[k]->recognises(file, head)) {
            file->format = formats[k];
            return 0;
        }
    }

    for (int k = 0; k < SEC_COUNT(declined); k++) {
        const char *first_bytes = declined[k].first_bytes;
        if (strncmp((const char *)head, first_bytes, strlen(first_bytes)) == 0)
            return SEC_FAIL("%s", declined[k].advice);
    }
    return SEC_FAIL("it is not an HDF5, .keras, safetensors, .npy or .npz file");
}
