/* The code of the consumer group's records. */
#include "common/wire/derive.h"

#include "control/groups/consumer_layout.h"
