"""The calls that administer topics and describe the broker."""

from harness.schema import Api

DeleteRecords = Api(
    "DeleteRecords",
    key=21,
    versions="0-2",
    flexible_from=2,
    request="""
        topics []
            name string
            partitions []
                index int32
                offset int64
        timeout_ms int32 =30000
    """,
    response="""
        throttle_ms int32
        topics []
            name string
            partitions []
                index int32
                low_watermark int64
                error error
    """,
)

OffsetForLeaderEpoch = Api(
    "OffsetForLeaderEpoch",
    key=23,
    versions="2-4",
    flexible_from=4,
    request="""
        replica_id int32 3+ =-1
        topics []
            name string
            partitions []
                index int32
                current_leader_epoch int32 =-1
                leader_epoch int32
    """,
    response="""
        throttle_ms int32
        topics []
            name string
            partitions []
                error error
                index int32
                leader_epoch int32
                end_offset int64
    """,
)

DescribeLogDirs = Api(
    "DescribeLogDirs",
    key=35,
    versions="0-5",
    flexible_from=2,
    request="""
        topics []?
            name string
            partitions [int32]
    """,
    response="""
        throttle_ms int32
        error error 3+
        folders []
            error error
            path string
            topics []
                name string
                partitions []
                    index int32
                    size int64
                    offset_lag int64
                    is_future bool
            total_bytes int64 4+ =-1
            usable_bytes int64 4+ =-1
            is_cordoned bool 5+
    """,
)

CreatePartitions = Api(
    "CreatePartitions",
    key=37,
    versions="0-3",
    flexible_from=2,
    request="""
        topics []
            name string
            count int32
            assignments []?
                brokers [int32]
        timeout_ms int32 =30000
        validate_only bool
    """,
    response="""
        throttle_ms int32
        topics []
            name string
            error error
            message string?
    """,
)

DescribeCluster = Api(
    "DescribeCluster",
    key=60,
    versions="0-2",
    flexible_from=0,
    request="""
        include_operations bool
        endpoint_type int8 1+ =1
        include_fenced bool 2+
    """,
    response="""
        throttle_ms int32
        error error
        message string?
        endpoint_type int8 1+ =1
        cluster_id string
        controller_id int32
        brokers []
            node_id int32
            host string
            port int32
            rack string?
            is_fenced bool 2+
        operations int32
    """,
)

DescribeTopicPartitions = Api(
    "DescribeTopicPartitions",
    key=75,
    versions="0",
    flexible_from=0,
    request="""
        topics []
            name string
        limit int32 =2000
        cursor {}?
            name string
            index int32
    """,
    response="""
        throttle_ms int32
        topics []
            error error
            name string?
            id uuid
            is_internal bool
            partitions []
                error error
                index int32
                leader_id int32
                leader_epoch int32
                replicas [int32]
                in_sync [int32]
                eligible [int32]?
                last_known_eligible [int32]?
                offline [int32]
            operations int32
        cursor {}?
            name string
            index int32
    """,
)
