/* What a consumer group's members ask for: topics by name and by pattern, and an assignor. */
#include "common/memory.h"
#include "control/groups/consumer_private.h"

static guint hash_subscription(gconstpointer key)
{
    const struct subscription *subscription = key;
    guint hash = g_direct_hash(subscription->pattern);
    for (int32_t i = 0; i < subscription->topics.count; i++)
        hash = hash * 31 + catalog_hash_name(&subscription->topics.items[i]);
    return hash;
}

static gboolean same_subscription(gconstpointer first, gconstpointer second)
{
    const struct subscription *a = first, *b = second;
    return a->pattern == b->pattern && name_set_equal(a->topics, b->topics);
}

static void free_subscription(void *subscription)
{
    name_set_release(&((struct subscription *)subscription)->topics);
    free(subscription);
}

static void free_pattern(void *pattern)
{
    name_set_release(&((struct pattern *)pattern)->matches);
    free(pattern);
}

void consumer_subscriptions_init(struct consumer_group *consumer)
{
    consumer->subscriptions =
        g_hash_table_new_full(hash_subscription, same_subscription, free_subscription, NULL);
    consumer->patterns =
        g_hash_table_new_full(catalog_hash_name, catalog_same_name, NULL, free_pattern);
    consumer->topic_counts = name_counts_new();
}

void consumer_subscriptions_free(struct consumer_group *consumer)
{
    g_hash_table_destroy(consumer->subscriptions);
    g_hash_table_destroy(consumer->patterns);
    g_hash_table_destroy(consumer->topic_counts);
}

/* Names take memory in their set, and about twice as much in the counts. */
static void count_topics(struct consumer_group *consumer, struct string_array set, int change)
{
    name_counts_change(consumer->topic_counts, set, change);
    consumer_count_bytes(consumer, (ptrdiff_t)names_bytes(set) * 3 * change);
}

struct subscription *consumer_subscribe(struct consumer_group *consumer, struct string_array topics,
                                        struct wire_string pattern)
{
    struct subscription wanted = {
        .topics = topics,
        .pattern = pattern.length > 0 ? consumer_pattern_get(consumer, pattern) : NULL};
    struct subscription *subscription = g_hash_table_lookup(consumer->subscriptions, &wanted);
    if (!subscription) {
        subscription = memory_new(struct subscription);
        *subscription =
            (struct subscription){.topics = name_set_retain(topics), .pattern = wanted.pattern};
        g_hash_table_add(consumer->subscriptions, subscription);
        count_topics(consumer, topics, 1);
        if (wanted.pattern)
            wanted.pattern->subscription_count++;
    }
    subscription->member_count++;
    return subscription;
}

void consumer_unsubscribe(struct consumer_group *consumer, struct subscription *subscription)
{
    if (--subscription->member_count > 0)
        return;
    if (subscription->pattern)
        subscription->pattern->subscription_count--;
    count_topics(consumer, subscription->topics, -1);
    g_hash_table_remove(consumer->subscriptions, subscription);
}

struct pattern *consumer_pattern_get(struct consumer_group *consumer, struct wire_string text)
{
    struct pattern *pattern = g_hash_table_lookup(consumer->patterns, &text);
    if (!pattern) {
        pattern = memory_zeroed(1, sizeof *pattern + text.length);
        pattern->text =
            (struct wire_string){memcpy(pattern + 1, text.data, text.length), text.length};
        g_hash_table_insert(consumer->patterns, &pattern->text, pattern);
    }
    return pattern;
}

void consumer_pattern_remove(struct consumer_group *consumer, struct pattern *pattern)
{
    count_topics(consumer, pattern->matches, -1);
    g_hash_table_remove(consumer->patterns, &pattern->text);
}

void consumer_pattern_set_matches(struct consumer_group *consumer, struct pattern *pattern,
                                  struct string_array matches)
{
    count_topics(consumer, matches, 1);
    count_topics(consumer, pattern->matches, -1);
    name_set_release(&pattern->matches);
    pattern->matches = matches;
}

enum assignor consumer_assignor_named(const struct consumer_group_settings *settings,
                                      struct wire_string name)
{
    bool is_offered = false;
    for (int i = 0; i < settings->assignor_count; i++)
        is_offered |= wire_string_equal(name, wire_string_from(settings->assignors[i]));
    for (enum assignor assignor = 0; is_offered && assignor < ASSIGNOR_COUNT; assignor++)
        if (wire_string_equal(name, wire_string_from(ASSIGNOR_NAMES[assignor])))
            return assignor;
    return ASSIGNOR_COUNT;
}

enum assignor consumer_assignor(const struct consumer_group *consumer)
{
    const struct consumer_group_settings *settings = consumer_settings(consumer);
    enum assignor winner = ASSIGNOR_COUNT;
    for (int i = 0; i < settings->assignor_count; i++) {
        enum assignor assignor =
            consumer_assignor_named(settings, wire_string_from(settings->assignors[i]));
        require(assignor < ASSIGNOR_COUNT);
        if (winner == ASSIGNOR_COUNT || consumer->votes[assignor] > consumer->votes[winner])
            winner = assignor;
    }
    require(winner < ASSIGNOR_COUNT);
    return winner;
}
