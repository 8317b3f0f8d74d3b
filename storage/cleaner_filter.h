/* Which records of a batch outlive a pass of compaction, and the batch that holds just those. */
#pragma once

#include "storage/cleaner.h"
#include "storage/key_map.h"

struct cleaner_filter {
    const struct cleaner *cleaner;
    struct key_map keys;
    int64_t now_ms;
    struct offset_set survivors; /* of one batch */
    struct records_scanner *scanner;
    struct compressor *compressor;
};

void cleaner_filter_init(struct cleaner_filter *filter, const struct cleaner *cleaner);
void cleaner_filter_release(struct cleaner_filter *filter);

/* First each batch in the range of `keys` goes here, in order. False when it is damaged. */
bool cleaner_filter_note(struct cleaner_filter *filter, const uint8_t *batch);

/* Whether its header is enough to tell that nothing of a batch survives. */
bool cleaner_filter_is_dead(const struct cleaner_filter *filter, const uint8_t *header);

/* Sets `*result` to the batch itself, to a new one that lasts until the next call, or to NULL when
 * nothing survives. False when it is damaged. */
bool cleaner_filter_apply(struct cleaner_filter *filter, const uint8_t *batch,
                          const uint8_t **result);

/* The same for a marker, which `is_alone` when no record of its transaction is left. */
bool cleaner_filter_apply_to_marker(struct cleaner_filter *filter, const uint8_t *batch,
                                    bool is_alone, const uint8_t **result);

/* A batch with the offsets and producer of `header`, and no records. */
void cleaner_filter_make_empty(const uint8_t *header, uint8_t empty[BATCH_HEADER_BYTES]);
