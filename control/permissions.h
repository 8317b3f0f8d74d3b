/* What a client is told that it may do: a bit for each of Kafka's ACL operations. */
#pragma once

/* Without access control, that is every operation that applies. */
enum { ALL_TOPIC_OPERATIONS = 0xdf8, ALL_CLUSTER_OPERATIONS = 0x1fa0 };
