"""The calls of transactions. See schema.py."""

from harness.schema import Api

AddPartitionsToTxn = Api(
    "AddPartitionsToTxn",
    key=24,
    versions="0-5",
    flexible_from=3,
    request="""
        transactions [] 4+
            transactional_id string
            producer_id int64
            producer_epoch int16
            verify_only bool
            topics []
                name string
                partitions [int32]
        transactional_id string 0-3
        producer_id int64 0-3
        producer_epoch int16 0-3
        topics [] 0-3
            name string
            partitions [int32]
    """,
    response="""
        throttle_ms int32
        error error 4+
        transactions [] 4+
            transactional_id string
            topics []
                name string
                partitions []
                    index int32
                    error error
        topics [] 0-3
            name string
            partitions []
                index int32
                error error
    """,
)

AddOffsetsToTxn = Api(
    "AddOffsetsToTxn",
    key=25,
    versions="0-4",
    flexible_from=3,
    request="""
        transactional_id string
        producer_id int64
        producer_epoch int16
        group string
    """,
    response="""
        throttle_ms int32
        error error
    """,
)

EndTxn = Api(
    "EndTxn",
    key=26,
    versions="0-5",
    flexible_from=3,
    request="""
        transactional_id string
        producer_id int64
        producer_epoch int16
        committed bool
    """,
    response="""
        throttle_ms int32
        error error
        producer_id int64 5+ =-1
        producer_epoch int16 5+ =-1
    """,
)

WriteTxnMarkers = Api(
    "WriteTxnMarkers",
    key=27,
    versions="0-2",
    flexible_from=1,
    request="""
        markers []
            producer_id int64
            producer_epoch int16
            committed bool
            topics []
                name string
                partitions [int32]
            coordinator_epoch int32
            transaction_version int8 2+
    """,
    response="""
        markers []
            producer_id int64
            topics []
                name string
                partitions []
                    index int32
                    error error
    """,
)

TxnOffsetCommit = Api(
    "TxnOffsetCommit",
    key=28,
    versions="0-6",
    flexible_from=3,
    request="""
        transactional_id string
        group string
        producer_id int64
        producer_epoch int16
        generation int32 3+ =-1
        member string 3+
        instance string? 3+
        topics []
            name string 0-5
            id uuid 6+
            partitions []
                index int32
                offset int64
                leader_epoch int32 2+ =-1
                metadata string?
    """,
    response="""
        throttle_ms int32
        topics []
            name string 0-5
            id uuid 6+
            partitions []
                index int32
                error error
    """,
)

DescribeProducers = Api(
    "DescribeProducers",
    key=61,
    versions="0",
    flexible_from=0,
    request="""
        topics []
            name string
            partitions [int32]
    """,
    response="""
        throttle_ms int32
        topics []
            name string
            partitions []
                index int32
                error error
                message string?
                producers []
                    producer_id int64
                    producer_epoch int32
                    last_sequence int32
                    last_timestamp int64
                    coordinator_epoch int32
                    transaction_start_offset int64
    """,
)

DescribeTransactions = Api(
    "DescribeTransactions",
    key=65,
    versions="0",
    flexible_from=0,
    request="""
        transactional_ids [string]
    """,
    response="""
        throttle_ms int32
        transactions []
            error error
            transactional_id string
            state string
            timeout_ms int32
            start_time_ms int64
            producer_id int64
            producer_epoch int16
            topics []
                name string
                partitions [int32]
    """,
)

ListTransactions = Api(
    "ListTransactions",
    key=66,
    versions="0-2",
    flexible_from=0,
    request="""
        states [string]
        producer_ids [int64]
        duration_ms int64 1+ =-1
        pattern string? 2+
    """,
    response="""
        throttle_ms int32
        error error
        unknown_states [string]
        transactions []
            transactional_id string
            producer_id int64
            state string
    """,
)

SERVED = [
    TxnOffsetCommit,
    AddPartitionsToTxn,
    AddOffsetsToTxn,
    EndTxn,
    WriteTxnMarkers,
    DescribeProducers,
    DescribeTransactions,
    ListTransactions,
]
