/* The format of a model in several safetensors files, which is opened by the path of its JSON index. */
#ifndef SEC_STORE_SAFETENSORS_SHARDED_H
#define SEC_STORE_SAFETENSORS_SHARDED_H

#include "store/format.h"

extern const sec_format sec_sharded_format;

#endif
