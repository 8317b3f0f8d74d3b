/* Applying a request's edits to what a resource has set. The values are checked later. */
#pragma once

#include "common/settings/table.h"
#include "common/settings/topic_config.h"
#include "common/wire/alter_configs.h"
#include "control/topic_name.h"

/* Kafka's AlterConfigOp.OpType, as on the wire. */
enum edit_operation { EDIT_SET, EDIT_DELETE, EDIT_APPEND, EDIT_SUBTRACT };

typedef struct incremental_alter_configs_request_config_array edit_list;

/* What can be wrong with edits, whatever they are for. */
struct verdict edits_check(edit_list edits);

/* Replaces `values` with the result, which points into `arena` and to the old texts. */
struct verdict edits_apply(edit_list edits, enum scope scope, struct topic_overrides *values,
                           struct arena *arena);

/* Checks a topic's values, and gives each its one spelling, which is short. */
struct verdict edits_respell(const struct settings *defaults, struct topic_overrides *values,
                             struct arena *arena);
