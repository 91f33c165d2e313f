#include "store/unread.h"

#include "store/io.h"

#include <string.h>

#define NOT_READ(format) "it is " format ", which is not read; save its weights as safetensors"

static const struct {
    int offset;
    const char *bytes;
    const char *advice;
} by_content[] = {
    {0, "version https://git-lfs", "it is only a Git LFS pointer; fetch the file with git lfs pull"},
    {0, "<!DOCTYPE html", "it is a web page, so its download may have failed"},
    {0, "<!doctype html", "it is a web page, so its download may have failed"},
    {0, "<html", "it is a web page, so its download may have failed"},
    {0, "MATLAB 5.0", "it is a MATLAB file from before 7.3; save it with -v7.3"},
    {0, "CDF\x01", "it is classic netCDF; convert it with nccopy -k nc4"},
    {0, "CDF\x02", "it is classic netCDF; convert it with nccopy -k nc4"},
    {0, "\x1f\x8b", "it is gzipped; unpack it first"},
    {0, "BZh", "it is compressed with bzip2; unpack it first"},
    {0,
     "\xfd"
     "7zXZ",
     "it is compressed with xz; unpack it first"},
    {0, "\x28\xb5\x2f\xfd", "it is compressed with zstd; unpack it first"},
    {257, "ustar", "it is a tar archive, such as a .nemo or a file of PyTorch 0.1; unpack it first"},
    {0, "lmgg", "it is GGML, which came before GGUF; convert it with llama.cpp"},
    {0, "fmgg", "it is GGML, which came before GGUF; convert it with llama.cpp"},
    {0, "tjgg", "it is GGML, which came before GGUF; convert it with llama.cpp"},
    {4, "TFL3", NOT_READ("a TensorFlow Lite model")},
    {4, "ET12", NOT_READ("an ExecuTorch program")},
    {4, "ORTM", NOT_READ("a model of ONNX Runtime")},
    {0, "ftrt", NOT_READ("a TensorRT engine")},
    {0, "PAR1", "it is a Parquet table, which is not read"},
};

/* These have no magic bytes. */
static const struct {
    const char *part_of_name;
    const char *advice;
} by_name[] = {
    {".onnx", NOT_READ("an ONNX model")},
    {".mlmodel", NOT_READ("a Core ML model")},
    {".data-0", NOT_READ("a part of a TensorFlow checkpoint")},
    {"ckpt.index", NOT_READ("the index of a TensorFlow checkpoint")},
    {"variables.index", NOT_READ("the index of a TensorFlow checkpoint")},
    {".pb", NOT_READ("a TensorFlow graph")},
    {".msgpack", NOT_READ("a Flax checkpoint in MessagePack")},
};

/* The protocol buffer starts with a small version in its field 1, and goes on with the producer, the graph or another
 * field of a known number. */
static bool starts_like_onnx(const unsigned char *head) {
    enum { VERSION_TAG = 0x08, MOST_VERSION = 32 };

    return head[0] == VERSION_TAG && head[1] >= 3 && head[1] <= MOST_VERSION && head[2] &&
           strchr("\x12\x1a\x22\x28\x32\x3a\x42", head[2]);
}

/* A map of a few entries, the first of which has a short string as its key. */
static bool starts_like_flax(const unsigned char *head) {
    return head[0] > 0x80 && head[0] <= 0x8f && head[1] > 0xa0 && head[1] <= 0xbf && head[2] >= ' ' && head[2] <= '~';
}

const char *sec_describe_unread(const sec_file *file, const unsigned char *head) {
    for (int k = 0; k < SEC_COUNT(by_content); k++)
        if (memcmp(head + by_content[k].offset, by_content[k].bytes, strlen(by_content[k].bytes)) == 0)
            return by_content[k].advice;

    for (int k = 0; k < SEC_COUNT(by_name); k++)
        if (strstr(sec_file_name(file->path), by_name[k].part_of_name)) return by_name[k].advice;

    if (starts_like_onnx(head)) return NOT_READ("an ONNX model");
    return starts_like_flax(head) ? NOT_READ("a Flax checkpoint in MessagePack") : NULL;
}
