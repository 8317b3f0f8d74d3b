/* The handlers that run on workers. */
#pragma once

#include "dataplane/request.h"

/* The isolation level of Fetch and ListOffsets that stops at the last stable offset. */
enum { READ_COMMITTED = 1 };

void produce_handle(struct request *request);
void fetch_handle(struct request *request);
void list_offsets_handle(struct request *request);
void delete_records_handle(struct request *request);
void offset_for_leader_epoch_handle(struct request *request);
void describe_producers_handle(struct request *request);
void describe_log_dirs_handle(struct request *request);

/* A topic's name for a reply, which outlives the frame. */
static inline struct wire_string
request_keep_name(struct request *request, struct topic_match match, struct wire_string name)
{
    if (match.topic)
        return match.topic->key;
    return (struct wire_string){arena_copy(&request->arena, name.data, name.length), name.length};
}

/* Refuses a request whose array of `topics` names too many partitions, and says whether it did. */
#define request_refused_for_size(request, topics)                                              \
    ({                                                                                         \
        int64_t named = 0;                                                                     \
        for (int32_t each = 0; each < (topics).count; each++)                                  \
            named += (topics).items[each].partitions.count;                                    \
        if (named > MOST_PARTITIONS)                                                           \
            request_refuse(request, "a request names more partitions than a broker can have"); \
        named > MOST_PARTITIONS;                                                               \
    })
