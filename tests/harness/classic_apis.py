"""The calls of the classic group protocol, in the notation of schema.py."""

from harness.schema import Api

JoinGroup = Api(
    "JoinGroup",
    key=11,
    versions="0-9",
    flexible_from=6,
    request="""
        group string
        session_timeout_ms int32 =60000
        rebalance_timeout_ms int32 1+ =60000
        member_id string
        instance_id string? 5+
        protocol_type string ="consumer"
        protocols []
            name string
            metadata bytes
        reason string? 8+
    """,
    response="""
        throttle_ms int32 2+
        error error
        generation int32
        protocol_type string? 7+
        protocol string?
        leader string
        skip_assignment bool 9+
        member_id string
        members []
            member_id string
            instance_id string? 5+
            metadata bytes
    """,
)

Heartbeat = Api(
    "Heartbeat",
    key=12,
    versions="0-4",
    flexible_from=4,
    request="""
        group string
        generation int32
        member_id string
        instance_id string? 3+
    """,
    response="""
        throttle_ms int32 1+
        error error
    """,
)

LeaveGroup = Api(
    "LeaveGroup",
    key=13,
    versions="0-5",
    flexible_from=4,
    request="""
        group string
        member_id string 0-2
        members [] 3+
            member_id string
            instance_id string?
            reason string? 5+
    """,
    response="""
        throttle_ms int32 1+
        error error
        members [] 3+
            member_id string
            instance_id string?
            error error
    """,
)

SyncGroup = Api(
    "SyncGroup",
    key=14,
    versions="0-5",
    flexible_from=4,
    request="""
        group string
        generation int32
        member_id string
        instance_id string? 3+
        protocol_type string? 5+
        protocol string? 5+
        assignments []
            member_id string
            assignment bytes
    """,
    response="""
        throttle_ms int32 1+
        error error
        protocol_type string? 5+
        protocol string? 5+
        assignment bytes
    """,
)

DescribeGroups = Api(
    "DescribeGroups",
    key=15,
    versions="0-6",
    flexible_from=5,
    request="""
        groups [string]
        include_operations bool 3+
    """,
    response="""
        throttle_ms int32 1+
        groups []
            error error
            message string? 6+
            id string
            state string
            protocol_type string
            protocol string
            members []
                member_id string
                instance_id string? 4+
                client_id string
                client_host string
                metadata bytes
                assignment bytes
            operations int32 3+ =-2147483648
    """,
)
