/* Every API that is declared. */
#pragma once

#include "common/wire/api_versions.h"
#include "common/wire/create_topics.h"
#include "common/wire/delete_topics.h"
#include "common/wire/describe_groups.h"
#include "common/wire/fetch.h"
#include "common/wire/find_coordinator.h"
#include "common/wire/heartbeat.h"
#include "common/wire/init_producer_id.h"
#include "common/wire/join_group.h"
#include "common/wire/leave_group.h"
#include "common/wire/list_offsets.h"
#include "common/wire/metadata.h"
#include "common/wire/produce.h"
#include "common/wire/sync_group.h"
