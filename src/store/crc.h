/* The CRC-32 of a part of a file, as zip archives keep it. */
#ifndef SEC_STORE_CRC_H
#define SEC_STORE_CRC_H

#include <stdint.h>

int sec_crc_of_range(int descriptor, int64_t start, int64_t size, uint32_t *crc);

#endif
