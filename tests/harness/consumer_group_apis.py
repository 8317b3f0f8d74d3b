"""The calls of the consumer group protocol (KIP-848), in the notation of schema.py."""

from harness.schema import Api

ConsumerGroupHeartbeat = Api(
    "ConsumerGroupHeartbeat",
    key=68,
    versions="0-1",
    flexible_from=0,
    request="""
        group string
        member_id string
        epoch int32
        instance_id string?
        rack string?
        rebalance_timeout_ms int32 =-1
        names [string]?
        pattern string? 1+
        assignor string?
        owned []?
            id uuid
            partitions [int32]
    """,
    response="""
        throttle_ms int32
        error error
        message string?
        member_id string?
        epoch int32
        interval_ms int32
        assignment {}?
            topics []
                id uuid
                partitions [int32]
    """,
)

ConsumerGroupDescribe = Api(
    "ConsumerGroupDescribe",
    key=69,
    versions="0-1",
    flexible_from=0,
    request="""
        groups [string]
        include_operations bool
    """,
    response="""
        throttle_ms int32
        groups []
            error error
            message string?
            id string
            state string
            epoch int32
            assignment_epoch int32
            assignor string
            members []
                member_id string
                instance_id string?
                rack string?
                epoch int32
                client_id string
                client_host string
                names [string]
                pattern string?
                assignment {}
                    topics []
                        id uuid
                        name string
                        partitions [int32]
                target {}
                    topics []
                        id uuid
                        name string
                        partitions [int32]
                type int8 1+ =-1
            operations int32
    """,
)
