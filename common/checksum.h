/* CRC32C, of record batches and of our own files. */
#pragma once

#include <isa-l/crc.h>

#include "common/base.h"

static inline uint32_t checksum_crc32c(const void *bytes, size_t length)
{
    require(length <= INT32_MAX);
    return ~crc32_iscsi((unsigned char *)bytes, (int)length, UINT32_MAX);
}
