/* The table of the formats that are read. */
#include "store/format_table.h"

#include "store/gguf/reader.h"
#include "store/hdf5/reader.h"
#include "store/io.h"
#include "store/npy.h"
#include "store/parts.h"
#include "store/safetensors/sharded.h"
#include "store/safetensors/single.h"
#include "store/torch/reader.h"
#include "store/unread.h"
#include "store/zip/reader.h"

/* They are tried in this order. The header of a safetensors file may have a length that reads as the start of a pickle.
 */
static const sec_format *const formats[] = {
    &sec_npy_format,         &sec_zip_format,   &sec_gguf_format,    &sec_hdf5_format,
    &sec_safetensors_format, &sec_torch_format, &sec_sharded_format,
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

    const char *advice = sec_describe_unread(file, head);
    return SEC_FAIL("%s", advice ? advice : "it is not an HDF5, .keras, PyTorch, safetensors, GGUF, .npy or .npz file");
}

bool sec_has_binary_format(const char *path) {
    sec_file file = {.path = path, .descriptor = -1};
    const bool is_recognised = sec_file_hold(&file) == 0 && file.size > 0 && sec_recognise_format(&file) == 0;
    const bool is_binary = is_recognised && file.format != &sec_sharded_format;

    sec_file_close(&file);
    return is_binary;
}
