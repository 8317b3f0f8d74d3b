/* What a request about settings names: a topic, this node, or the cluster's defaults. */
#pragma once

#include "common/settings/setting.h"
#include "control/topics.h"

/* Kafka's ConfigResource.Type, as on the wire. */
enum resource_type {
    RESOURCE_TOPIC = 2,
    RESOURCE_BROKER = 4,
    RESOURCE_BROKER_LOGGER = 8,
    RESOURCE_CLIENT_METRICS = 16,
    RESOURCE_GROUP = 32,
};

struct config_resource {
    enum config_source level; /* that of a topic, the node or the cluster */
    struct topic *topic;      /* NULL when there is no such topic */
};

extern const struct verdict RESOURCE_NO_TOPIC;

/* Whether Kafka has the type. */
bool resource_type_is_known(int type);

/* Fails for a wrong name, and for a type that has no settings here. */
struct verdict resource_find(struct request *request, int type, struct wire_string name,
                             struct config_resource *resource);
