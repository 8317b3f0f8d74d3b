/* The consumer protocol that is embedded in JoinGroup and SyncGroup: a version, and then a struct.
 * Later versions only add fields at the end. */
#include "control/groups/migration.h"
#include "control/topics.h"

/* Last, so that it turns only the declarations below into code. */
#include "common/wire/derive.h"

enum { NEWEST_VERSION = 3 };

#define EMBEDDED_TOPIC(FIELD) \
    FIELD(string, name)       \
    FIELD(int32_array, partitions)
WIRE_STRUCT(embedded_topic, EMBEDDED_TOPIC)

#define EMBEDDED_SUBSCRIPTION(FIELD)                \
    FIELD(string_array, topics)                     \
    FIELD(bytes, user_data, NULLABLE)               \
    FIELD(embedded_topic_array, owned, SINCE(1))    \
    FIELD(int32, generation, SINCE(2), DEFAULT(-1)) \
    FIELD(string, rack_id, SINCE(3), NULLABLE, DEFAULT_NULL)
WIRE_STRUCT(embedded_subscription, EMBEDDED_SUBSCRIPTION)

#define EMBEDDED_ASSIGNMENT(FIELD)      \
    FIELD(embedded_topic_array, topics) \
    FIELD(bytes, user_data, NULLABLE)
WIRE_STRUCT(embedded_assignment, EMBEDDED_ASSIGNMENT)

static bool read_version(struct wire_reader *reader, struct wire_string bytes, struct arena *arena)
{
    wire_reader_init(reader, (const uint8_t *)bytes.data, bytes.length, arena);
    int16_t version;
    if (!wire_read_int16(reader, &version, WIRE_PLAIN) || version < 0)
        return false;
    reader->version = least(version, (int16_t)NEWEST_VERSION);
    return true;
}

static bool read_subscription(struct wire_string bytes, struct arena *arena,
                              struct embedded_subscription *subscription)
{
    struct wire_reader reader;
    return read_version(&reader, bytes, arena) &&
           wire_read_embedded_subscription(&reader, subscription, WIRE_PLAIN);
}

static struct partition_set to_set(struct embedded_topic_array topics,
                                   const struct catalog *catalog, int32_t epoch)
{
    GArray *draft = partition_draft_new();
    for (int32_t i = 0; i < topics.count; i++) {
        const struct topic *topic = catalog_by_name(catalog, topics.items[i].name);
        struct int32_array indexes = topics.items[i].partitions;
        for (int32_t j = 0; topic && j < indexes.count; j++)
            if (indexes.items[j] >= 0 && indexes.items[j] < topic->partition_count)
                partition_draft_add(draft, topic->id, (struct int32_array){&indexes.items[j], 1},
                                    epoch);
    }
    return partition_draft_finish(draft);
}

static const struct catalog *catalog_for(const struct consumer_member *member)
{
    return topics_catalog(member->consumer->group->broker->topics);
}

/* That of its favourite protocol. They differ only in their assignors' own data. */
static struct wire_string metadata_of(const struct consumer_member *member)
{
    struct classic_offer_array offers = member->profile.classic->protocols;
    return offers.count > 0 ? offers.items[0].metadata : wire_string_from("");
}

bool migration_read_profile(const struct classic_profile *classic, struct arena *arena,
                            struct consumer_profile_value *profile)
{
    struct join_group_request_protocol_array protocols = classic->protocols;
    struct embedded_subscription subscription;
    if (protocols.count == 0 ||
        !read_subscription(protocols.items[0].metadata, arena, &subscription))
        return false;
    struct classic_terms terms = {
        classic->session_timeout_ms,
        {arena_array(arena, struct classic_offer, protocols.count), protocols.count}};
    for (int32_t i = 0; i < protocols.count; i++)
        terms.protocols.items[i] =
            (struct classic_offer){protocols.items[i].name, protocols.items[i].metadata};
    *profile = (struct consumer_profile_value){
        .instance_id = classic->instance_id,
        .rack_id = subscription.rack_id.length > 0 ? subscription.rack_id : wire_string_from(NULL),
        .client_id = classic->client_id,
        .client_host = classic->client_host,
        .topics = subscription.topics,
        .pattern = wire_string_from(""),
        .rebalance_timeout_ms = classic->rebalance_timeout_ms,
        .classic = arena_copy(arena, &terms, sizeof terms)};
    return true;
}

struct partition_set migration_owned(const struct consumer_member *member)
{
    struct arena arena = {};
    struct embedded_subscription subscription;
    struct partition_set owned = {};
    if (read_subscription(metadata_of(member), &arena, &subscription))
        owned = to_set(subscription.owned, catalog_for(member), member->progress.epoch);
    arena_release(&arena);
    return owned;
}

bool migration_read_assignment(struct wire_string bytes, const struct catalog *catalog,
                               int32_t epoch, struct partition_set *partitions)
{
    struct arena arena = {};
    struct wire_reader reader;
    struct embedded_assignment assignment = {};
    bool is_good =
        bytes.length == 0 || (read_version(&reader, bytes, &arena) &&
                              wire_read_embedded_assignment(&reader, &assignment, WIRE_PLAIN) &&
                              assignment.user_data.length == 0);
    if (is_good)
        *partitions = to_set(assignment.topics, catalog, epoch);
    arena_release(&arena);
    return is_good;
}

static struct wire_string flatten(struct output *output, struct arena *arena)
{
    struct wire_string bytes = {.length = (int32_t)output_length(output)};
    bytes.data = output_copy(output, arena_alloc(arena, bytes.length));
    output_release(output);
    return bytes;
}

struct wire_string migration_assignment(const struct consumer_member *member, struct arena *arena)
{
    struct held_topic_array held = partition_set_topics(member->progress.assigned, arena);
    struct embedded_assignment assignment = {
        .topics.items = arena_array(arena, struct embedded_topic, held.count)};
    for (int32_t i = 0; i < held.count; i++) {
        const struct topic *topic = catalog_by_id(catalog_for(member), held.items[i].topic_id);
        if (topic)
            assignment.topics.items[assignment.topics.count++] =
                (struct embedded_topic){topic->key, held.items[i].partitions};
    }
    /* In the version that the member wrote. */
    struct wire_reader reader;
    read_version(&reader, metadata_of(member), arena);
    struct output output = {};
    struct wire_writer writer = {.output = &output};
    wire_write_int16(writer, &(int16_t){(int16_t)reader.version}, WIRE_PLAIN);
    wire_write_embedded_assignment(writer, &assignment, WIRE_PLAIN);
    return flatten(&output, arena);
}
