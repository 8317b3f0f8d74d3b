#include "storage/cleaner_transactions.h"

#include <errno.h>

/* It bounds the aborts that are in memory. */
enum { WINDOW_OFFSETS = 64 * 1024 };

void cleaner_transactions_init(struct cleaner_transactions *transactions, struct cleaner *cleaner)
{
    *transactions = (struct cleaner_transactions){
        .cleaner = cleaner,
        .keepers = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL)};
}

void cleaner_transactions_release(struct cleaner_transactions *transactions)
{
    abort_list_release(&transactions->aborts);
    g_hash_table_unref(transactions->keepers);
}

/* A producer's transactions do not overlap, so one that holds the other compares as equal. */
static int compare(const void *left, const void *right)
{
    const struct aborted *a = left, *b = right;
    if (a->producer_id != b->producer_id)
        return a->producer_id < b->producer_id ? -1 : 1;
    return (a->first_offset > b->marker_offset) - (a->marker_offset < b->first_offset);
}

static int move_window(struct cleaner_transactions *transactions, int64_t offset)
{
    struct cleaner *cleaner = transactions->cleaner;
    struct abort_list *aborts = &transactions->aborts;
    transactions->window = (struct offset_range){offset, offset + WINDOW_OFFSETS};
    aborts->count = 0;
    if (abort_search_run(&cleaner->aborts, transactions->window, aborts, &cleaner->error) < 0) {
        cleaner->outcome = errno ? CLEANER_FAILED : CLEANER_DAMAGED;
        return -1;
    }
    if (aborts->count > 1)
        qsort(aborts->all, aborts->count, sizeof *aborts->all, compare);
    return 0;
}

int cleaner_transactions_is_aborted(struct cleaner_transactions *transactions,
                                    const uint8_t *header)
{
    /* An earlier pass has left no such batch below the dirty offset. */
    if (!batch_opens_transaction(header) ||
        batch_next_offset(header) <= transactions->cleaner->dirty_offset)
        return 0;
    int64_t offset = batch_base_offset(header);
    if ((offset < transactions->window.from || offset >= transactions->window.to) &&
        move_window(transactions, offset) < 0)
        return -1;
    const struct abort_list *aborts = &transactions->aborts;
    struct aborted batch = {batch_producer_id(header), offset, offset};
    return aborts->count > 0 && bsearch(&batch, aborts->all, aborts->count, sizeof batch, compare);
}

void cleaner_transactions_keep(struct cleaner_transactions *transactions, const uint8_t *header)
{
    int64_t id = batch_producer_id(header);
    if (batch_opens_transaction(header) && !g_hash_table_contains(transactions->keepers, &id))
        g_hash_table_add(transactions->keepers, g_memdup2(&id, sizeof id));
}

bool cleaner_transactions_end(struct cleaner_transactions *transactions, const uint8_t *header)
{
    const struct cleaner *cleaner = transactions->cleaner;
    int64_t id = batch_producer_id(header);
    bool has_seen_all = cleaner->inputs[0].base_offset <= cleaner->start_offset;
    return !g_hash_table_remove(transactions->keepers, &id) && has_seen_all;
}
