/* What a pass of compaction knows of transactions: which batches were aborted, and which markers
 * still have records. All of its inputs lie below the last stable offset.
 */
#pragma once

#include <glib.h>

#include "storage/cleaner.h"

struct cleaner_transactions {
    struct cleaner *cleaner;
    struct offset_range window;
    struct abort_list aborts; /* that overlap it, by producer and offset */
    GHashTable *keepers;      /* the producers that have kept records since their last marker */
};

void cleaner_transactions_init(struct cleaner_transactions *transactions, struct cleaner *cleaner);
void cleaner_transactions_release(struct cleaner_transactions *transactions);

/* 1 for a batch of records that was aborted, 0 for any other, and -1 when the pass is to stop. */
int cleaner_transactions_is_aborted(struct cleaner_transactions *transactions,
                                    const uint8_t *header);

/* Tells of each batch of records that stays, in order. */
void cleaner_transactions_keep(struct cleaner_transactions *transactions, const uint8_t *header);

/* Tells of each marker, and says whether it is certain that no record of its transaction is left.
 */
bool cleaner_transactions_end(struct cleaner_transactions *transactions, const uint8_t *header);
