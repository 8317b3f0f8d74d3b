/* Completing a prepared transaction.
 *
 * Once the verdict is on disk, every partition is sent its marker, side by side. Those that fail
 * are sent it again, for as long as it takes. A partition whose topic is gone needs none.
 */
#pragma once

#include "control/transactions/transaction.h"

/* Ends in transaction_complete, perhaps at once. */
void completion_start(struct transaction *transaction);

/* Before the transaction is freed. Markers on their way still arrive, but none is sent again. */
void completion_abandon(struct completion *completion);
