/* What a coordinator stands on: state in memory, in shards, each rebuilt from one partition of a
 * compacted internal topic.
 *
 * The owner changes its state first and writes the records after. A shard has one append in flight,
 * always durable, and what is written meanwhile goes into the next. Replies are held until what
 * they tell of is on disk. After a failed append they are refused, and the shard is loaded again.
 */
#pragma once

#include "common/timer.h"
#include "common/wire/record.h"
#include "control/broker.h"

/* Records that are written without a return to the loop share a batch, up to this size. */
enum { SHARD_ATOMIC_BYTES = 16 * MIB };

struct coordinator;
struct shard;

/* Answers a request with nothing but an error, by request_reply. */
typedef void coordinator_refusal(struct request *request, enum kafka_error error);
