/* Writing a batch in any codec, from records that arrive a piece at a time.
 *
 * One thread uses a compressor, for one batch after another. It holds the batch as written so far
 * and the codec's own state, never the uncompressed records. Every Kafka client reads what it
 * writes: snappy has xerial's framing, and lz4 is one frame of independent blocks.
 */
#pragma once

#include "storage/compression.h"

struct compressor;

struct compressor *compressor_new(void);
void compressor_free(struct compressor *compressor);

/* Starts a batch, and drops any that was not finished. `codec` may be none. `level` is a value of
 * the codec's compression.*.level, as in a topic's codec_levels. */
void compressor_start(struct compressor *compressor, enum codec codec, int level,
                      uint32_t max_batch_bytes);

/* Takes the next bytes of uncompressed records, which may be cut anywhere. False once the batch is
 * known to be too large. */
bool compressor_add(struct compressor *compressor, struct chunk records);

/* The batch: `header`'s BATCH_HEADER_BYTES, with the length, codec and CRC put right, and then the
 * records. NULL when it is too large. It lasts until the next start, or compressor_rest. */
uint8_t *compressor_finish(struct compressor *compressor, const uint8_t *header);

/* Gives back the memory that an unusual batch took. */
void compressor_rest(struct compressor *compressor);
