/* The members of a consumer group, and the tables and counts that follow from them. */
#include "common/memory.h"
#include "control/groups/consumer_private.h"

/* Of a member's structure, its entries in the tables, its subscription and its seat. */
enum { MEMBER_BYTES = sizeof(struct consumer_member) + 384 };

struct consumer_group *consumer_new(struct group *group)
{
    struct consumer_group *consumer = memory_new(struct consumer_group);
    *consumer = (struct consumer_group){
        .group = group,
        .epoch = 1,
        .assignment_epoch = 1,
        .by_id = g_hash_table_new(catalog_hash_name, catalog_same_name),
        .by_instance_id = g_hash_table_new(catalog_hash_name, catalog_same_name),
        .owners = g_hash_table_new(held_partition_hash, held_partition_same),
        .protocol_counts = name_counts_new(),
        .topics_version = 1,
        .next_plan = {.expired = consumer_start_plan},
        .bytes = CONSUMER_GROUP_BYTES};
    list_init(&consumer->members);
    consumer_subscriptions_init(consumer);
    return consumer;
}

void consumer_install(struct consumer_group *consumer)
{
    group_become(consumer->group, &consumer_kind, consumer);
    group_count_bytes(consumer->group, (ptrdiff_t)consumer->bytes);
}

void consumer_count_bytes(struct consumer_group *consumer, ptrdiff_t bytes)
{
    consumer->bytes += bytes;
    if (consumer->group->state == consumer)
        group_count_bytes(consumer->group, bytes);
}

/* The group's id is in each of a member's three keys. It counts, so that the bound on memory also
 * holds what is written when all members go at once. */
static void count_member(struct consumer_group *consumer, int change)
{
    consumer->member_count += change;
    consumer_count_bytes(consumer, (ptrdiff_t)consumer->group->id.length * 3 * change);
}

static void remove_member(struct consumer_member *member, enum kafka_error error)
{
    struct consumer_group *consumer = member->consumer;
    if (member->parked)
        member->dialect->refuse(member->parked, error);
    if (member->seat)
        member->seat->member = NULL;
    group_timer_stop(consumer->group, &member->session);
    group_timer_stop(consumer->group, &member->deadline);
    group_timer_stop(consumer->group, &member->patience);
    consumer_member_set_profile(member, NULL);
    consumer_member_set_target(member, (struct partition_set){});
    consumer_member_set_progress(member, (struct progress){});
    consumer->settled_count -= consumer_member_is_settled(member);
    count_member(consumer, -1);
    g_hash_table_remove(consumer->by_id, &member->id);
    list_remove(&member->link);
    free((void *)member->id.data);
    free(member);
}

void consumer_member_remove(struct consumer_member *member)
{
    remove_member(member, ERR_UNKNOWN_MEMBER_ID);
}

void consumer_free(struct consumer_group *consumer, enum kafka_error error)
{
    list_for_each(link, &consumer->members)
        remove_member(consumer_member_at(link), error);
    if (consumer->plan) {
        consumer->plan->consumer = NULL;
        atomic_store(&consumer->plan->is_abandoned, true);
    }
    group_timer_stop(consumer->group, &consumer->next_plan);
    consumer_subscriptions_free(consumer);
    g_hash_table_destroy(consumer->by_id);
    g_hash_table_destroy(consumer->by_instance_id);
    g_hash_table_destroy(consumer->owners);
    g_hash_table_destroy(consumer->protocol_counts);
    free(consumer);
}

void consumer_set_assignment_epoch(struct consumer_group *consumer, int32_t epoch)
{
    consumer->assignment_epoch = epoch;
    consumer->settled_count = 0;
    list_for_each(link, &consumer->members)
        consumer->settled_count += consumer_member_is_settled(consumer_member_at(link));
}

void consumer_member_rename(struct consumer_member *member, struct wire_string id)
{
    if (member->id.data)
        g_hash_table_remove(member->consumer->by_id, &member->id);
    free((void *)member->id.data);
    member->id =
        (struct wire_string){memcpy(memory_alloc(id.length), id.data, id.length), id.length};
    g_hash_table_insert(member->consumer->by_id, &member->id, member);
}

struct consumer_member *consumer_member_add(struct consumer_group *consumer, struct wire_string id)
{
    struct consumer_member *member = memory_new(struct consumer_member);
    *member = (struct consumer_member){.consumer = consumer,
                                       .session = {.expired = consumer_session_expired},
                                       .deadline = {.expired = consumer_deadline_expired},
                                       .patience = {.expired = consumer_patience_expired}};
    consumer_member_rename(member, id);
    list_append(&consumer->members, &member->link);
    count_member(consumer, 1);
    consumer->settled_count += consumer_member_is_settled(member);
    return member;
}

enum kafka_error consumer_member_find(const struct consumer_group *consumer, struct wire_string id,
                                      struct wire_string instance_id,
                                      struct consumer_member **member)
{
    *member = instance_id.data ? g_hash_table_lookup(consumer->by_instance_id, &instance_id)
                               : g_hash_table_lookup(consumer->by_id, &id);
    if (!*member)
        return ERR_UNKNOWN_MEMBER_ID;
    return wire_string_equal((*member)->id, id) ? ERR_NONE : ERR_FENCED_INSTANCE_ID;
}

/* Enters a key for a member, or takes it out. In a replay a later member may have taken it over. */
static void index_key(GHashTable *table, void *key, struct consumer_member *member, int change)
{
    if (change > 0)
        g_hash_table_replace(table, key, member);
    else if (g_hash_table_lookup(table, key) == member)
        g_hash_table_remove(table, key);
}

static void index_instance(struct consumer_member *member, int change)
{
    if (member->profile.instance_id.data)
        index_key(member->consumer->by_instance_id, &member->profile.instance_id, member, change);
}

static void index_partitions(struct consumer_member *member, int change)
{
    struct partition_set sets[] = {member->progress.assigned, member->progress.revoking};
    for (size_t i = 0; i < count_of(sets); i++)
        for (int32_t j = 0; j < sets[i].count; j++)
            index_key(member->consumer->owners, &sets[i].items[j], member, change);
}

void consumer_reindex(struct consumer_group *consumer)
{
    list_for_each(link, &consumer->members) {
        index_instance(consumer_member_at(link), 1);
        index_partitions(consumer_member_at(link), 1);
    }
}

/* The size of a copy of all but its topics. */
static size_t copy_bytes(const struct consumer_profile_value *profile)
{
    size_t bytes = (size_t)profile->instance_id.length + profile->rack_id.length +
                   profile->client_id.length + profile->client_host.length +
                   profile->pattern.length + profile->assignor.length;
    if (!profile->classic)
        return bytes;
    struct classic_offer_array offers = profile->classic->protocols;
    for (int32_t i = 0; i < offers.count; i++)
        bytes +=
            sizeof *offers.items + offers.items[i].name.length + offers.items[i].metadata.length;
    return bytes + sizeof *profile->classic;
}

/* Topics that members share count for each, as each has them in its record and its description. */
size_t consumer_profile_bytes(struct wire_string id, const struct consumer_profile_value *profile)
{
    return MEMBER_BYTES + id.length + copy_bytes(profile) + profile->pattern.length +
           names_bytes(profile->topics);
}

static void *take(char **cursor, const void *bytes, size_t size)
{
    void *copy = size > 0 ? memcpy(*cursor, bytes, size) : *cursor;
    *cursor += size;
    return copy;
}

static void take_text(char **cursor, struct wire_string *text)
{
    if (text->data)
        text->data = take(cursor, text->data, text->length);
}

/* Points the profile at a copy of what it pointed to, and returns that memory. */
static void *make_own(struct consumer_profile_value *profile)
{
    char *memory = memory_alloc(copy_bytes(profile)), *cursor = memory;
    if (profile->classic) {
        profile->classic = take(&cursor, profile->classic, sizeof *profile->classic);
        struct classic_offer_array *offers = &profile->classic->protocols;
        offers->items = take(&cursor, offers->items, offers->count * sizeof *offers->items);
        for (int32_t i = 0; i < offers->count; i++) {
            take_text(&cursor, &offers->items[i].name);
            take_text(&cursor, &offers->items[i].metadata);
        }
    }
    struct wire_string *texts[] = {&profile->instance_id, &profile->rack_id, &profile->client_id,
                                   &profile->client_host, &profile->pattern, &profile->assignor};
    for (size_t i = 0; i < count_of(texts); i++)
        take_text(&cursor, texts[i]);
    return memory;
}

static void count_protocols(struct consumer_group *consumer, struct classic_offer_array offers,
                            int change)
{
    g_autofree struct wire_string *names = g_new(struct wire_string, offers.count);
    for (int32_t i = 0; i < offers.count; i++)
        names[i] = offers.items[i].name;
    struct string_array set = name_set_from((struct string_array){names, offers.count});
    name_counts_change(consumer->protocol_counts, set, change);
    name_set_release(&set);
    consumer->classic_count += change;
}

static void count_profile(struct consumer_member *member, int change)
{
    struct consumer_group *consumer = member->consumer;
    index_instance(member, change);
    enum assignor vote =
        consumer_assignor_named(consumer_settings(consumer), member->profile.assignor);
    if (vote < ASSIGNOR_COUNT)
        consumer->votes[vote] += change;
    if (member->profile.classic)
        count_protocols(consumer, member->profile.classic->protocols, change);
    consumer_count_bytes(consumer, (ptrdiff_t)member->profile_bytes * change);
}

void consumer_member_set_profile(struct consumer_member *member,
                                 const struct consumer_profile_value *profile)
{
    /* The new one may point into the old. */
    struct consumer_profile_value copy = {};
    struct subscription *subscription = NULL;
    void *memory = NULL;
    if (profile) {
        copy = *profile;
        memory = make_own(&copy);
        subscription = consumer_subscribe(member->consumer, copy.topics, copy.pattern);
        copy.topics = subscription->topics;
    }
    count_profile(member, -1);
    if (member->subscription)
        consumer_unsubscribe(member->consumer, member->subscription);
    free(member->memory);

    member->profile = copy;
    member->memory = memory;
    member->subscription = subscription;
    member->profile_bytes = profile ? consumer_profile_bytes(member->id, &copy) : 0;
    count_profile(member, 1);
}

void consumer_member_set_target(struct consumer_member *member, struct partition_set target)
{
    consumer_count_bytes(member->consumer, (ptrdiff_t)(target.count - member->target.count) *
                                               CONSUMER_PARTITION_BYTES);
    partition_set_release(&member->target);
    member->target = target;
}

static void count_progress(struct consumer_member *member, int change)
{
    ptrdiff_t held = member->progress.assigned.count + member->progress.revoking.count;
    consumer_count_bytes(member->consumer, held * CONSUMER_PARTITION_BYTES * change);
    member->consumer->settled_count += consumer_member_is_settled(member) * change;
    index_partitions(member, change);
}

void consumer_member_set_progress(struct consumer_member *member, struct progress progress)
{
    count_progress(member, -1);
    partition_set_release(&member->progress.assigned);
    partition_set_release(&member->progress.revoking);
    member->progress = progress;
    count_progress(member, 1);
}
