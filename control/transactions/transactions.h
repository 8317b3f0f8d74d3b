/* The transaction coordinator: every transactional id of this node, in the shards of
 * __transaction_state. This is what the rest of control/ sees of it.
 */
#pragma once

#include "control/coordinator.h"
#include "dataplane/transactions.h"

/* After groups_new. */
struct transactions *transactions_new(struct broker *broker);

/* To stop: resign, which answers whatever is parked. Once the connections have drained and the
 * groups have resigned, settle, which waits for records and markers on their way. Free it after
 * topics_stop. The next start sends the markers that are still owed. */
void transactions_resign(struct transactions *transactions);
void transactions_settle(struct transactions *transactions, void (*done)(void *context),
                         void *context);
void transactions_free(struct transactions *transactions);

/* See coordinator_prepare. */
void transactions_prepare(struct broker *broker, struct coordinator_waiter *waiter);

void transactions_admit(struct broker *broker, struct admission *admission);
