/* The protocols that a classic group's members offer: which one they use, and for consumers, which
 * topics its metadata name. */
#include "common/wire/reader.h"
#include "control/groups/classic_private.h"

struct wire_string classic_metadata(const struct classic_profile *profile,
                                    struct wire_string protocol)
{
    for (int32_t i = 0; i < profile->protocols.count; i++)
        if (wire_string_equal(profile->protocols.items[i].name, protocol))
            return profile->protocols.items[i].metadata;
    return wire_string_from(NULL);
}

static struct classic_support *support_of(const struct classic_group *classic,
                                          struct wire_string name)
{
    return g_tree_lookup(classic->support, &name);
}

void classic_count_support(struct classic_member *member, int change)
{
    struct classic_group *classic = member->classic;
    struct join_group_request_protocol_array protocols = member->profile.protocols;
    classic->support_round++;
    for (int32_t i = 0; i < protocols.count; i++) {
        struct wire_string name = protocols.items[i].name;
        struct classic_support *support = support_of(classic, name);
        if (!support && change > 0)
            support = classic_entry_add(classic, classic->support, sizeof *support, name);
        if (!support || support->round == classic->support_round)
            continue;
        support->round = classic->support_round;
        support->count += change;
        if (support->count == 0)
            classic_entry_remove(classic, classic->support, sizeof *support, name);
    }
}

/* The first of these that every member offers, or NULL. */
static struct classic_support *first_common(const struct classic_group *classic,
                                            struct join_group_request_protocol_array protocols)
{
    for (int32_t i = 0; i < protocols.count; i++) {
        struct classic_support *support = support_of(classic, protocols.items[i].name);
        if (support && support->count == classic->member_count)
            return support;
    }
    return NULL;
}

bool classic_supports(const struct classic_group *classic,
                      struct join_group_request_protocol_array protocols)
{
    return classic->member_count == 0 ? protocols.count > 0
                                      : first_common(classic, protocols) != NULL;
}

struct wire_string classic_vote(struct classic_group *classic)
{
    list_for_each(link, &classic->members) {
        const struct classic_member *member = classic_member_at(link);
        struct classic_support *choice = first_common(classic, member->profile.protocols);
        require(choice);
        choice->votes++;
    }
    /* The leader offers whatever has a vote, and its order breaks a tie. */
    struct join_group_request_protocol_array protocols = classic->leader->profile.protocols;
    struct wire_string winner = {};
    int32_t most_votes = 0;
    for (int32_t i = 0; i < protocols.count; i++) {
        struct classic_support *support = support_of(classic, protocols.items[i].name);
        if (support->votes > most_votes) {
            most_votes = support->votes;
            winner = protocols.items[i].name;
        }
        support->votes = 0;
    }
    return winner;
}

static gboolean uncount_topic(void *name, void *value, void *classic)
{
    (void)value;
    const struct wire_string *topic = name;
    classic_count_bytes(classic, -(ptrdiff_t)classic_entry_bytes(sizeof *topic, *topic));
    return FALSE;
}

void classic_forget_topics(struct classic_group *classic)
{
    if (!classic->topics)
        return;
    g_tree_foreach(classic->topics, uncount_topic, classic);
    g_clear_pointer(&classic->topics, g_tree_destroy);
}

/* Every version of a subscription starts with its version and its topics. `previous` holds the
 * bytes of the last member's topics, which as a rule are the same. */
static bool add_topics(struct classic_group *classic, struct wire_string metadata,
                       struct wire_string *previous)
{
    if (previous->data && metadata.data && metadata.length >= previous->length &&
        memcmp(metadata.data, previous->data, previous->length) == 0)
        return true;
    struct wire_reader reader;
    wire_reader_init(&reader, (const uint8_t *)metadata.data, metadata.length, NULL);
    int16_t version;
    int32_t count;
    if (!wire_read_int16(&reader, &version, WIRE_PLAIN) ||
        !wire_read_length(&reader, sizeof count, &count, WIRE_PLAIN) || count > MOST_PARTITIONS)
        return false;
    for (int32_t i = 0; i < count; i++) {
        struct wire_string topic;
        if (!wire_read_string(&reader, &topic, WIRE_PLAIN))
            return false;
        if (g_tree_lookup(classic->topics, &topic))
            continue;
        if (g_tree_nnodes(classic->topics) >= MOST_PARTITIONS ||
            !groups_have_room(classic->group->broker, classic_entry_bytes(sizeof topic, topic)))
            return false;
        classic_entry_add(classic, classic->topics, sizeof topic, topic);
    }
    *previous =
        (struct wire_string){metadata.data, metadata.length - (int32_t)wire_remaining(&reader)};
    return true;
}

void classic_read_topics(struct classic_group *classic)
{
    classic_forget_topics(classic);
    if (classic->member_count == 0 || !classic_is_of_consumers(classic))
        return;
    classic->topics = classic_entries_new();
    struct wire_string previous = {};
    list_for_each(link, &classic->members) {
        const struct classic_member *member = classic_member_at(link);
        if (!add_topics(classic, classic_metadata(&member->profile, classic->protocol),
                        &previous)) {
            classic_forget_topics(classic);
            return;
        }
    }
}
