/* GGUF, the format of llama.cpp. A quantised tensor is read as the floats that it stands for. */
#ifndef SEC_STORE_GGUF_READER_H
#define SEC_STORE_GGUF_READER_H

#include "store/format.h"

extern const sec_format sec_gguf_format;

#endif
