/* The DPDK port's addresses, the listeners, and what is advertised for each. */
#include <arpa/inet.h>

#include "common/settings/resolve.h"

enum { IPV4_BITS = 32, MAX_HOST_BYTES = 255 };

/* One "NAME://host:port". */
struct endpoint {
    const char *name;
    const char *host;
    uint16_t port;
};

static bool parse_subnet(const char *text, struct dpdk_settings *dpdk)
{
    g_auto(GStrv) parts = g_strsplit(text, "/", 2);
    int64_t length;
    if (!parts[1] || inet_pton(AF_INET, parts[0], &dpdk->address) != 1 || !dpdk->address.s_addr ||
        !g_ascii_string_to_signed(parts[1], 10, 1, IPV4_BITS, &length, NULL))
        return false;
    dpdk->prefix_length = (int)length;
    return true;
}

static bool is_neighbour(const struct dpdk_settings *dpdk, struct in_addr other)
{
    uint32_t difference = ntohl(dpdk->address.s_addr ^ other.s_addr);
    return difference && !(difference >> (IPV4_BITS - dpdk->prefix_length));
}

/* Leaves `prefix_length` 0 unless there is a port with a sound address. */
static void resolve_dpdk(struct setting_values *values, struct dpdk_settings *dpdk)
{
    struct setting_value device = values_get(values, "dpdk.device");
    struct setting_value address = values_get(values, "dpdk.address");
    struct setting_value gateway = values_get(values, "dpdk.gateway");
    struct setting_value mtu = values_get(values, "dpdk.mtu");
    dpdk->device = device.text;
    dpdk->mtu = (int32_t)mtu.number;
    if (!device.text) {
        const struct setting_value *stray = address.text   ? &address
                                            : gateway.text ? &gateway
                                                           : &mtu;
        if (!setting_is_default(table_get(SCOPE_BROKER, stray->key), stray))
            values_problem(values, stray, "there is no port; set dpdk.device too");
        return;
    }

    if (!address.text)
        values_problem(values, &device, "the port needs dpdk.address, such as 10.0.0.2/24");
    else if (!parse_subnet(address.text, dpdk))
        values_problem(values, &address,
                       "expected an IPv4 address and prefix such as 10.0.0.2/24, not \"%.100s\"",
                       address.text);
    if (!gateway.text)
        return;
    if (inet_pton(AF_INET, gateway.text, &dpdk->gateway) != 1)
        values_problem(values, &gateway, "expected an IPv4 address, not \"%.100s\"", gateway.text);
    else if (dpdk->prefix_length && !is_neighbour(dpdk, dpdk->gateway))
        values_problem(values, &gateway, "%s must be another address in the port's subnet, %s",
                       gateway.text, address.text);
}

static bool parse_endpoint(const char *text, struct arena *arena, struct endpoint *endpoint)
{
    static const char pattern[] =
        "^([a-z0-9_.-]+)://(?|\\[([a-z0-9_:.%-]+)\\]|([a-z0-9_.-]*)):(.+)$";
    g_auto(GStrv) parts = g_regex_split_simple(pattern, text, G_REGEX_RAW | G_REGEX_CASELESS, 0);
    guint64 port;
    if (g_strv_length(parts) < 4 || strlen(parts[2]) > MAX_HOST_BYTES ||
        !g_ascii_string_to_unsigned(parts[3], 10, 0, UINT16_MAX, &port, NULL))
        return false;
    g_autofree char *name = g_ascii_strup(parts[1], -1);
    *endpoint = (struct endpoint){arena_printf(arena, "%s", name),
                                  arena_printf(arena, "%s", parts[2]), (uint16_t)port};
    return true;
}

static const struct endpoint *find_endpoint(const struct endpoint *endpoints, int count,
                                            const char *name)
{
    for (int i = 0; i < count; i++)
        if (strcmp(endpoints[i].name, name) == 0)
            return &endpoints[i];
    return NULL;
}

/* Returns how many of the list's endpoints are not the controller's, or -1. */
static int parse_endpoints(struct setting_values *values, const struct setting_value *list,
                           struct endpoint endpoints[SETTINGS_MAX_LISTENERS])
{
    const char *names = values_get(values, "controller.listener.names").text;
    g_autofree char *controllers = g_ascii_strup(names ? names : "", -1);
    g_auto(GStrv) items = setting_split(list->text);
    if (g_strv_length(items) > SETTINGS_MAX_LISTENERS) {
        values_problem(values, list, "there can be at most %d", SETTINGS_MAX_LISTENERS);
        return -1;
    }

    int count = 0, result = 0;
    for (char **item = items; *item; item++) {
        struct endpoint endpoint;
        if (!parse_endpoint(*item, values->arena, &endpoint))
            result = values_problem(values, list,
                                    "expected NAME://host:port, such as PLAINTEXT://127.0.0.1:9092 "
                                    "or PLAINTEXT://[::1]:9092, not \"%.100s\"",
                                    *item);
        else if (find_endpoint(endpoints, count, endpoint.name))
            result = values_problem(values, list,
                                    "two are named %s; give each a name of its own, and map it in "
                                    "listener.security.protocol.map",
                                    endpoint.name);
        else if (!setting_list_has(controllers, endpoint.name))
            endpoints[count++] = endpoint;
        else if (strcmp(list->key, "listeners") == 0)
            values_note(values, list, "%s is KRaft's, and is not bound", endpoint.name);
    }
    return result < 0 ? -1 : count;
}

/* From each name to its protocol, both in upper case. */
static GHashTable *parse_protocols(struct setting_values *values)
{
    struct setting_value map = values_get(values, "listener.security.protocol.map");
    GHashTable *protocols = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autofree char *upper = g_ascii_strup(map.text, -1);
    g_auto(GStrv) items = setting_split(upper);
    for (char **item = items; *item; item++) {
        g_auto(GStrv) pair = g_strsplit(*item, ":", 2);
        if (!pair[1] ||
            !setting_list_has("PLAINTEXT, SSL, SASL_PLAINTEXT, SASL_SSL", g_strstrip(pair[1])))
            values_problem(values, &map,
                           "expected NAME:PROTOCOL, such as INTERNAL:PLAINTEXT, not \"%.100s\"",
                           *item);
        else if (!g_hash_table_insert(protocols, g_strdup(g_strstrip(pair[0])), g_strdup(pair[1])))
            values_problem(values, &map, "%.100s is mapped twice; keep one", pair[0]);
    }
    return protocols;
}

static void check_protocol(struct setting_values *values, const struct setting_value *list,
                           GHashTable *protocols, const char *name)
{
    const char *protocol = g_hash_table_lookup(protocols, name);
    if (!protocol)
        values_problem(values, list,
                       "%s has no protocol; add %s:PLAINTEXT to listener.security.protocol.map",
                       name, name);
    else if (strcmp(protocol, "PLAINTEXT") != 0)
        values_problem(values, list,
                       "%s uses %s, which is refused, since this version has no TLS or "
                       "authentication; only PLAINTEXT listeners can be served",
                       name, protocol);
}

static bool is_wildcard(const char *host)
{
    struct in_addr v4;
    struct in6_addr v6;
    return !*host || (inet_aton(host, &v4) && !v4.s_addr) ||
           (inet_pton(AF_INET6, host, &v6) == 1 && IN6_IS_ADDR_UNSPECIFIED(&v6));
}

static void advertise(struct listener_settings *listener, const struct endpoint *endpoint)
{
    listener->advertised_host = is_wildcard(endpoint->host) ? g_get_host_name() : endpoint->host;
    listener->advertised_port = endpoint->port;
}

static void add_listener(struct settings *settings, const struct setting_value *list,
                         const struct endpoint *endpoint)
{
    for (int i = 0; i < settings->listener_count; i++) {
        const struct listener_settings *other = &settings->listeners[i];
        if (other->port && other->port == endpoint->port &&
            strcmp(other->host, endpoint->host) == 0)
            values_problem(settings->values, list, "%s and %s share port %d; give each its own",
                           other->name, endpoint->name, other->port);
    }
    struct in_addr address;
    struct listener_settings *listener = &settings->listeners[settings->listener_count++];
    *listener = (struct listener_settings){
        .name = endpoint->name,
        .host = endpoint->host,
        .port = endpoint->port,
        .on_dpdk_port = settings->dpdk.prefix_length &&
                        inet_pton(AF_INET, endpoint->host, &address) == 1 &&
                        address.s_addr == settings->dpdk.address.s_addr,
    };
    advertise(listener, endpoint);
    if (listener->on_dpdk_port && !listener->port)
        values_problem(settings->values, list, "%s is on the DPDK port, so its port cannot be 0",
                       listener->name);
}

/* Returns false when the list cannot be read, so that nothing can be checked against it. */
static bool resolve_listeners(struct settings *settings)
{
    struct setting_values *values = settings->values;
    struct setting_value list = values_get(values, "listeners");
    g_autoptr(GHashTable) protocols = parse_protocols(values);
    struct endpoint endpoints[SETTINGS_MAX_LISTENERS];
    int count = parse_endpoints(values, &list, endpoints);
    if (count == 0)
        values_problem(values, &list,
                       "none is for clients; add one such as PLAINTEXT://127.0.0.1:9092");

    bool port_is_used = false;
    for (int i = 0; i < count; i++) {
        check_protocol(values, &list, protocols, endpoints[i].name);
        add_listener(settings, &list, &endpoints[i]);
        port_is_used |= settings->listeners[i].on_dpdk_port;
    }
    if (count > 0 && settings->dpdk.prefix_length && !port_is_used) {
        struct setting_value address = values_get(values, "dpdk.address");
        values_problem(values, &address,
                       "no listener is on this address; set listeners=PLAINTEXT://%.*s:9092",
                       (int)strcspn(address.text, "/"), address.text);
    }
    return count > 0;
}

static struct listener_settings *find_listener(struct settings *settings, const char *name)
{
    for (int i = 0; i < settings->listener_count; i++)
        if (strcmp(settings->listeners[i].name, name) == 0)
            return &settings->listeners[i];
    return NULL;
}

void resolve_network(struct settings *settings)
{
    struct setting_values *values = settings->values;
    resolve_dpdk(values, &settings->dpdk);
    bool has_listeners = resolve_listeners(settings);

    struct setting_value list = values_get(values, "advertised.listeners");
    struct endpoint endpoints[SETTINGS_MAX_LISTENERS];
    int count = parse_endpoints(values, &list, endpoints);
    for (int i = 0; i < count; i++) {
        struct listener_settings *listener = find_listener(settings, endpoints[i].name);
        if (*endpoints[i].host && is_wildcard(endpoints[i].host))
            values_problem(values, &list,
                           "clients cannot connect to %s; give a name or address that they reach",
                           endpoints[i].host);
        else if (listener)
            advertise(listener, &endpoints[i]);
        else if (has_listeners)
            values_problem(values, &list, "there is no listener named %s; add it to listeners",
                           endpoints[i].name);
    }
    if (count > 0 && !values_get(values, "listeners").origin)
        values_note(values, &list,
                    "listeners is unset, so only clients on this machine can connect; Kafka's "
                    "default is listeners=PLAINTEXT://:9092");
}
