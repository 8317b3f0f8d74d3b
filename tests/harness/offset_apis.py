"""The calls for committed offsets, and those that list and delete groups. See schema.py."""

from harness.schema import Api

OffsetCommit = Api(
    "OffsetCommit",
    key=8,
    versions="2-10",
    flexible_from=8,
    request="""
        group string
        generation int32 =-1
        member string
        instance string? 7+
        retention_ms int64 2-4 =-1
        topics []
            name string 0-9
            id uuid 10+
            partitions []
                index int32
                offset int64
                leader_epoch int32 6+ =-1
                metadata string?
    """,
    response="""
        throttle_ms int32 3+
        topics []
            name string 0-9
            id uuid 10+
            partitions []
                index int32
                error error
    """,
)

OffsetFetch = Api(
    "OffsetFetch",
    key=9,
    versions="1-10",
    flexible_from=6,
    request="""
        group string 0-7
        topics []? 0-7
            name string
            partitions [int32]
        groups [] 8+
            group string
            member string? 9+
            epoch int32 9+ =-1
            topics []?
                name string 8-9
                id uuid 10+
                partitions [int32]
        require_stable bool 7+
    """,
    response="""
        throttle_ms int32 3+
        topics [] 0-7
            name string
            partitions []
                index int32
                offset int64
                leader_epoch int32 5+ =-1
                metadata string?
                error error
        error error 2-7
        groups [] 8+
            group string
            topics []
                name string 8-9
                id uuid 10+
                partitions []
                    index int32
                    offset int64
                    leader_epoch int32 =-1
                    metadata string?
                    error error
            error error
    """,
)

OffsetDelete = Api(
    "OffsetDelete",
    key=47,
    versions="0",
    flexible_from=1,
    request="""
        group string
        topics []
            name string
            partitions []
                index int32
    """,
    response="""
        error error
        throttle_ms int32
        topics []
            name string
            partitions []
                index int32
                error error
    """,
)

ListGroups = Api(
    "ListGroups",
    key=16,
    versions="0-5",
    flexible_from=3,
    request="""
        states [string] 4+
        types [string] 5+
    """,
    response="""
        throttle_ms int32 1+
        error error
        groups []
            group string
            protocol_type string
            state string 4+
            type string 5+
    """,
)

DeleteGroups = Api(
    "DeleteGroups",
    key=42,
    versions="0-3",
    flexible_from=2,
    request="""
        groups [string]
    """,
    response="""
        throttle_ms int32
        groups []
            group string
            error error
            message string? 3+
    """,
)
