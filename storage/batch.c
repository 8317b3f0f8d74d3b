#include "storage/batch.h"

#include "common/checksum.h"

static uint32_t batch_crc(const uint8_t *batch)
{
    return checksum_crc32c(batch + BATCH_ATTRIBUTES, batch_size(batch) - BATCH_ATTRIBUTES);
}

bool batch_crc_matches(const uint8_t *batch)
{
    return load_be32(batch + BATCH_CRC) == batch_crc(batch);
}

void batch_update_crc(uint8_t *batch)
{
    store_be32(batch + BATCH_CRC, batch_crc(batch));
}
