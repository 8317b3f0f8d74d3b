/* The range assignor, and what the two assignors share. */
#include "control/groups/assignor.h"

#include <string.h>

int32_t *assignor_counters(struct arena *scratch, int32_t count)
{
    return memset(arena_array(scratch, int32_t, count), 0, sizeof(int32_t) * count);
}

/* The topics of a subscription that have partitions left to give. */
struct open_topics {
    int32_t *topics;
    int32_t count;
};

/* Returns whether the topic has more to give. */
static bool give_range(const struct assignor_task *task, int32_t topic, int32_t subscribers,
                       int32_t rank, int32_t member)
{
    int32_t size = task->starts[topic + 1] - task->starts[topic];
    int32_t share = size / subscribers, extras = size % subscribers;
    int32_t first = rank * share + least(rank, extras);
    int32_t end = first + share + (rank < extras);
    for (int32_t i = first; i < end; i++)
        task->owners[task->starts[topic] + i] = member;
    return end < size;
}

void assignor_range(const struct assignor_task *task, struct arena *scratch)
{
    for (int32_t i = 0; i < task->starts[task->topic_count]; i++)
        task->owners[i] = ASSIGNOR_NOBODY;
    int32_t *sharers = assignor_counters(scratch, task->subscription_count);
    for (int32_t member = 0; member < task->member_count; member++)
        sharers[task->subscription_of[member]]++;

    int32_t *subscribers = assignor_counters(scratch, task->topic_count);
    struct open_topics *open = arena_array(scratch, struct open_topics, task->subscription_count);
    for (int32_t i = 0; i < task->subscription_count; i++) {
        struct assignor_subscription subscription = task->subscriptions[i];
        open[i] = (struct open_topics){arena_array(scratch, int32_t, subscription.count),
                                       subscription.count};
        for (int32_t j = 0; j < subscription.count; j++) {
            open[i].topics[j] = subscription.topics[j];
            subscribers[subscription.topics[j]] += sharers[i];
        }
    }

    /* Dropping spent topics keeps the cost from growing as members times topics. */
    int32_t *ranks = assignor_counters(scratch, task->topic_count);
    for (int32_t member = 0; member < task->member_count; member++) {
        struct open_topics *own = &open[task->subscription_of[member]];
        int32_t kept = 0;
        for (int32_t i = 0; i < own->count; i++) {
            int32_t topic = own->topics[i];
            if (give_range(task, topic, subscribers[topic], ranks[topic]++, member))
                own->topics[kept++] = topic;
        }
        own->count = kept;
    }
}
