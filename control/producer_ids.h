/* Producer ids. They are taken from the store in blocks, so none is given out twice, whatever
 * crashes.
 */
#pragma once

#include "control/broker.h"

struct producer_ids *producer_ids_new(struct broker *broker);
void producer_ids_free(struct producer_ids *ids);
