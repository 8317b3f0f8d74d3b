/* The code of the transaction coordinator's record. */
#include "common/wire/derive.h"

#include "control/transactions/state_record.h"
