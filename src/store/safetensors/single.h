/* The format of one safetensors file. */
#ifndef SEC_STORE_SAFETENSORS_SINGLE_H
#define SEC_STORE_SAFETENSORS_SINGLE_H

#include "store/format.h"

extern const sec_format sec_safetensors_format;

#endif
