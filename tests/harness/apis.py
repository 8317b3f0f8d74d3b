"""The calls that Millrace serves, in the notation of schema.py.

Like things have like names in every call (topics, name, id, partitions, index, error), whatever
Kafka calls them. A request's defaults are what a plain consumer or producer would send.
"""

from harness import (
    classic_apis,
    configs,
    consumer_group_apis,
    offset_apis,
    topic_apis,
    transaction_apis,
)
from harness.schema import Api

Produce = Api(
    "Produce",
    key=0,
    versions="3-13",
    flexible_from=9,
    request="""
        transactional_id string? 3+
        acks int16 =-1
        timeout_ms int32 =30000
        topics []
            name string 0-12
            id uuid 13+
            partitions []
                index int32
                records bytes?
    """,
    response="""
        topics []
            name string 0-12
            id uuid 13+
            partitions []
                index int32
                error error
                base_offset int64
                log_append_time_ms int64 2+ =-1
                log_start_offset int64 5+ =-1
                record_errors [] 8+
                    batch_index int32
                    message string?
                message string? 8+
        throttle_ms int32 1+
    """,
)

Fetch = Api(
    "Fetch",
    key=1,
    versions="4-18",
    flexible_from=12,
    request="""
        replica_id int32 0-14 =-1
        max_wait_ms int32
        min_bytes int32 =1
        max_bytes int32 =52428800
        isolation_level int8
        session_id int32 7+
        session_epoch int32 7+ =-1
        topics []
            name string 0-12
            id uuid 13+
            partitions []
                index int32
                leader_epoch int32 9+ =-1
                offset int64
                last_fetched_epoch int32 12+ =-1
                log_start_offset int64 5+ =-1
                max_bytes int32 =1048576
        forgotten [] 7+
            name string 7-12
            id uuid 13+
            partitions [int32]
        rack string 11+
        cluster_id string? 12+ #0
    """,
    response="""
        throttle_ms int32
        error error 7+
        session_id int32 7+
        topics []
            name string 0-12
            id uuid 13+
            partitions []
                index int32
                error error
                high_watermark int64
                last_stable_offset int64
                log_start_offset int64 5+ =-1
                aborted []?
                    producer_id int64
                    first_offset int64
                preferred_replica int32 11+ =-1
                records bytes?
                diverging {} 12+ #0
                    epoch int32
                    end_offset int64
                current_leader {} 12+ #1
                    id int32
                    epoch int32
    """,
)

ListOffsets = Api(
    "ListOffsets",
    key=2,
    versions="1-11",
    flexible_from=6,
    request="""
        replica_id int32 =-1
        isolation_level int8 2+
        topics []
            name string
            partitions []
                index int32
                leader_epoch int32 4+ =-1
                timestamp int64
        timeout_ms int32 10+ =30000
    """,
    response="""
        throttle_ms int32 2+
        topics []
            name string
            partitions []
                index int32
                error error
                timestamp int64
                offset int64
                leader_epoch int32 4+ =-1
    """,
)

Metadata = Api(
    "Metadata",
    key=3,
    versions="0-13",
    flexible_from=9,
    request="""
        topics []?
            id uuid 10+
            name string?
        allow_auto_creation bool 4+
        include_cluster_operations bool 8-10
        include_topic_operations bool 8+
    """,
    response="""
        throttle_ms int32 3+
        brokers []
            node_id int32
            host string
            port int32
            rack string? 1+
        cluster_id string? 2+
        controller_id int32 1+ =-1
        topics []
            error error
            name string?
            id uuid 10+
            is_internal bool 1+
            partitions []
                error error
                index int32
                leader int32
                leader_epoch int32 7+ =-1
                replicas [int32]
                isr [int32]
                offline_replicas [int32] 5+
            operations int32 8+ =-2147483648
        cluster_operations int32 8-10 =-2147483648
        error error 13+
    """,
)

FindCoordinator = Api(
    "FindCoordinator",
    key=10,
    versions="0-6",
    flexible_from=3,
    request="""
        key string 0-3
        key_type int8 1+
        keys [string] 4+
    """,
    response="""
        throttle_ms int32 1+
        error error 0-3
        message string? 1-3
        node_id int32 0-3
        host string 0-3
        port int32 0-3
        coordinators [] 4+
            key string
            node_id int32
            host string
            port int32
            error error
            message string?
    """,
)

ApiVersions = Api(
    "ApiVersions",
    key=18,
    versions="0-5",
    flexible_from=3,
    request="""
        software_name string 3+ ="harness"
        software_version string 3+ ="1"
        cluster_id string? 5+
        node_id int32 5+ =-1
    """,
    response="""
        error error
        apis []
            key int16
            min_version int16
            max_version int16
        throttle_ms int32 1+
        supported_features [] 3+ #0
            name string
            min_version int16
            max_version int16
        finalized_features_epoch int64 3+ #1 =-1
        finalized_features [] 3+ #2
            name string
            max_level int16
            min_level int16
    """,
)

CreateTopics = Api(
    "CreateTopics",
    key=19,
    versions="2-7",
    flexible_from=5,
    request="""
        topics []
            name string
            partition_count int32 =1
            replication_factor int16 =1
            assignments []
                index int32
                brokers [int32]
            configs []
                name string
                value string?
        timeout_ms int32 =30000
        validate_only bool
    """,
    response="""
        throttle_ms int32
        topics []
            name string
            id uuid 7+
            error error
            message string?
            partition_count int32 5+ =-1
            replication_factor int16 5+ =-1
            configs []? 5+
                name string
                value string?
                read_only bool
                source int8
                is_sensitive bool
    """,
)

DeleteTopics = Api(
    "DeleteTopics",
    key=20,
    versions="1-6",
    flexible_from=4,
    request="""
        topics [] 6+
            name string?
            id uuid
        names [string] 0-5
        timeout_ms int32 =30000
    """,
    response="""
        throttle_ms int32
        topics []
            name string?
            id uuid 6+
            error error
            message string? 5+
    """,
)

InitProducerId = Api(
    "InitProducerId",
    key=22,
    versions="0-5",
    flexible_from=2,
    request="""
        transactional_id string?
        transaction_timeout_ms int32 =60000
        producer_id int64 3+ =-1
        producer_epoch int16 3+ =-1
    """,
    response="""
        throttle_ms int32
        error error
        producer_id int64
        producer_epoch int16
    """,
)

_DECLARATIONS = [
    globals().copy(),
    vars(classic_apis),
    vars(configs),
    vars(consumer_group_apis),
    vars(offset_apis),
    vars(topic_apis),
]
SERVED = [api for each in _DECLARATIONS for api in each.values() if isinstance(api, Api)]
SERVED += transaction_apis.SERVED
