/* The members of a classic group, their parked requests, and the memory that all those take. */
#include "common/memory.h"
#include "control/groups/classic_private.h"
#include "control/groups/groups.h"

/* An estimate of what GLib and the heap add to an entry of a table. */
enum { SLOT_BYTES = 64 };

void classic_count_bytes(struct classic_group *classic, ptrdiff_t bytes)
{
    classic->bytes += bytes;
    if (classic->is_installed)
        group_count_bytes(classic->group, bytes);
}

/* Copies to `*cursor`, and moves that on. */
static struct wire_string pack(char **cursor, struct wire_string text)
{
    if (!text.data)
        return text;
    struct wire_string copy = {memcpy(*cursor, text.data, text.length), text.length};
    *cursor += text.length;
    return copy;
}

void classic_set_text(struct classic_group *classic, struct wire_string *own,
                      struct wire_string text)
{
    classic_count_bytes(classic, text.length - own->length);
    char *old = (char *)own->data;
    char *memory = text.data ? memory_alloc(text.length) : NULL;
    *own = pack(&memory, text);
    free(old);
}

static int compare_entries(gconstpointer a, gconstpointer b, void *unused)
{
    (void)unused;
    return wire_string_order(a, b);
}

GTree *classic_entries_new(void)
{
    return g_tree_new_full(compare_entries, NULL, free, NULL);
}

size_t classic_entry_bytes(size_t size, struct wire_string name)
{
    return SLOT_BYTES + size + name.length;
}

void *classic_entry_add(struct classic_group *classic, GTree *table, size_t size,
                        struct wire_string name)
{
    struct wire_string *entry = memory_zeroed(1, size + name.length);
    char *cursor = (char *)entry + size;
    *entry = pack(&cursor, name);
    g_tree_insert(table, entry, entry);
    classic_count_bytes(classic, (ptrdiff_t)classic_entry_bytes(size, name));
    return entry;
}

void classic_entry_remove(struct classic_group *classic, GTree *table, size_t size,
                          struct wire_string name)
{
    classic_count_bytes(classic, -(ptrdiff_t)classic_entry_bytes(size, name));
    g_tree_remove(table, &name);
}

static size_t profile_bytes(const struct classic_profile *profile)
{
    size_t bytes = (size_t)profile->id.length + profile->instance_id.length +
                   profile->client_id.length + profile->client_host.length;
    for (int32_t i = 0; i < profile->protocols.count; i++) {
        const struct join_group_request_protocol *protocol = &profile->protocols.items[i];
        bytes += sizeof *protocol + protocol->name.length + protocol->metadata.length;
    }
    return bytes;
}

static size_t own_bytes(const struct classic_profile *profile)
{
    return sizeof(struct classic_member) + 2 * (size_t)SLOT_BYTES + profile_bytes(profile);
}

size_t classic_member_bytes(const struct classic_profile *profile)
{
    size_t bytes = own_bytes(profile);
    for (int32_t i = 0; i < profile->protocols.count; i++)
        bytes +=
            classic_entry_bytes(sizeof(struct classic_support), profile->protocols.items[i].name);
    return bytes;
}

/* The copy is in one allocation, which starts with the protocols. */
static struct classic_profile copy_profile(const struct classic_profile *profile)
{
    struct classic_profile copy = *profile;
    copy.protocols.items = memory_alloc(profile_bytes(profile));
    char *cursor = (char *)(copy.protocols.items + copy.protocols.count);
    copy.id = pack(&cursor, profile->id);
    copy.instance_id = pack(&cursor, profile->instance_id);
    copy.client_id = pack(&cursor, profile->client_id);
    copy.client_host = pack(&cursor, profile->client_host);
    for (int32_t i = 0; i < copy.protocols.count; i++) {
        copy.protocols.items[i].name = pack(&cursor, profile->protocols.items[i].name);
        copy.protocols.items[i].metadata = pack(&cursor, profile->protocols.items[i].metadata);
    }
    return copy;
}

static void take_profile(struct classic_member *member, struct classic_profile copy)
{
    struct classic_group *classic = member->classic;
    member->profile = copy;
    g_tree_insert(classic->by_id, &member->profile.id, member);
    if (copy.instance_id.data)
        g_tree_insert(classic->by_instance_id, &member->profile.instance_id, member);
    classic_count_support(member, +1);
    classic_count_bytes(classic, (ptrdiff_t)own_bytes(&copy));
}

static void drop_profile(struct classic_member *member)
{
    struct classic_group *classic = member->classic;
    g_tree_remove(classic->by_id, &member->profile.id);
    if (member->profile.instance_id.data)
        g_tree_remove(classic->by_instance_id, &member->profile.instance_id);
    classic_count_support(member, -1);
    classic_count_bytes(classic, -(ptrdiff_t)own_bytes(&member->profile));
    free(member->profile.protocols.items);
}

struct classic_member *classic_member_add(struct classic_group *classic,
                                          const struct classic_profile *profile)
{
    struct classic_member *member = memory_new(struct classic_member);
    member->classic = classic;
    member->session.expired = classic_session_expired;
    take_profile(member, copy_profile(profile));
    classic_set_text(classic, &member->assignment, wire_string_from(""));
    list_append(&classic->members, &member->link);
    classic->member_count++;
    if (!classic->leader)
        classic->leader = member;
    return member;
}

void classic_member_update(struct classic_member *member, const struct classic_profile *profile)
{
    struct classic_profile copy = copy_profile(profile);
    drop_profile(member);
    take_profile(member, copy);
}

void classic_member_remove(struct classic_member *member)
{
    struct classic_group *classic = member->classic;
    classic_refuse_parked(member, ERR_UNKNOWN_MEMBER_ID);
    classic_set_owes_sync(member, false);
    group_timer_stop(classic->group, &member->session);
    drop_profile(member);
    classic_set_text(classic, &member->assignment, wire_string_from(NULL));
    list_remove(&member->link);
    classic->member_count--;
    if (classic->leader == member)
        classic->leader = list_first(&classic->members, struct classic_member, link);
    free(member);
}

enum kafka_error classic_member_find(const struct classic_group *classic, struct wire_string id,
                                     struct wire_string instance_id, struct classic_member **member)
{
    *member = instance_id.data ? g_tree_lookup(classic->by_instance_id, &instance_id)
                               : g_tree_lookup(classic->by_id, &id);
    if (!*member)
        return ERR_UNKNOWN_MEMBER_ID;
    return wire_string_equal((*member)->profile.id, id) ? ERR_NONE : ERR_FENCED_INSTANCE_ID;
}

struct request *classic_take_join(struct classic_member *member)
{
    member->classic->joined_count -= member->join != NULL;
    return g_steal_pointer(&member->join);
}

struct request *classic_take_sync(struct classic_member *member)
{
    return g_steal_pointer(&member->sync);
}

void classic_refuse_parked(struct classic_member *member, enum kafka_error error)
{
    /* A member that is unknown must ask for a new id. */
    if (member->join)
        join_group_refuse_member(classic_take_join(member), error,
                                 error == ERR_UNKNOWN_MEMBER_ID ? wire_string_from("")
                                                                : member->profile.id);
    if (member->sync)
        sync_group_refuse(classic_take_sync(member), error);
}

void classic_park_join(struct classic_member *member, struct request *request)
{
    classic_refuse_parked(member, ERR_REBALANCE_IN_PROGRESS);
    request_lighten(request);
    member->join = request;
    member->classic->joined_count++;
}

void classic_park_sync(struct classic_member *member, struct request *request)
{
    classic_refuse_parked(member, ERR_REBALANCE_IN_PROGRESS);
    request_lighten(request);
    member->sync = request;
}

void classic_set_owes_sync(struct classic_member *member, bool owes)
{
    member->classic->owed_sync_count += owes - member->owes_sync;
    member->owes_sync = owes;
}

bool classic_promise_drop(struct classic_group *classic, struct wire_string id)
{
    struct classic_promise *promise = g_tree_lookup(classic->promised_ids, &id);
    if (!promise)
        return false;
    group_timer_stop(classic->group, &promise->expiry);
    classic_entry_remove(classic, classic->promised_ids, sizeof *promise, id);
    return true;
}

struct classic_group *classic_new(struct group *group)
{
    struct classic_group *classic = memory_new(struct classic_group);
    *classic = (struct classic_group){.group = group,
                                      .state_since_ms = clock_wall_ms(),
                                      .by_id = g_tree_new(wire_string_order),
                                      .by_instance_id = g_tree_new(wire_string_order),
                                      .promised_ids = classic_entries_new(),
                                      .support = classic_entries_new(),
                                      .deadline.expired = classic_deadline_expired,
                                      .readmission.expired = classic_readmit,
                                      .bytes = CLASSIC_EMPTY_BYTES};
    list_init(&classic->members);
    return classic;
}

void classic_install(struct classic_group *classic)
{
    group_become(classic->group, &classic_kind, classic);
    classic->is_installed = true;
    group_count_bytes(classic->group, (ptrdiff_t)classic->bytes);
}

static gboolean stop_promise(void *key, void *promise, void *group)
{
    (void)key;
    group_timer_stop(group, &((struct classic_promise *)promise)->expiry);
    return FALSE;
}

void classic_free(struct classic_group *classic, enum kafka_error error)
{
    classic->is_installed = false;
    list_for_each(link, &classic->members) {
        struct classic_member *member = classic_member_at(link);
        classic_refuse_parked(member, error);
        classic_member_remove(member);
    }
    g_tree_foreach(classic->promised_ids, stop_promise, classic->group);
    group_timer_stop(classic->group, &classic->deadline);
    group_timer_stop(classic->group, &classic->readmission);
    classic_forget_topics(classic);
    g_tree_destroy(classic->by_id);
    g_tree_destroy(classic->by_instance_id);
    g_tree_destroy(classic->promised_ids);
    g_tree_destroy(classic->support);
    free((char *)classic->protocol_type.data);
    free((char *)classic->protocol.data);
    free((char *)classic->replaced_leader_id.data);
    free(classic);
}
