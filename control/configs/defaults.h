/* The defaults of topic settings that were set at run time, for this node and for the cluster.
 *
 * The store keeps each level as JSON, under "configs/nodes/<id>" and "configs/cluster". The
 * broker's `defaults` are its settings with both on top.
 */
#pragma once

#include "common/settings/setting.h"
#include "control/broker.h"
#include "control/store.h"

/* Sets the broker's `defaults` from its store, at the start. */
int config_defaults_open(struct broker *broker, struct error *error);

/* Frees defaults that are no longer in force. */
void config_defaults_free(const struct settings *defaults);

/* What one of the two levels has set. It lives in `arena`. */
struct topic_overrides config_defaults_get(const struct settings *defaults,
                                           enum config_source level, struct arena *arena);

/* New defaults, like `defaults` but with these values at one level, and the write that stores them.
 * NULL when the values are wrong. */
struct settings *config_defaults_change(const struct broker *broker,
                                        const struct settings *defaults, enum config_source level,
                                        struct topic_overrides values, struct store_write *write,
                                        struct arena *arena, struct error *error);
