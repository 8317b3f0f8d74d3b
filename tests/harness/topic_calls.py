"""Short ways to write the requests of topic_apis.py."""

from harness.calls import nest
from harness.topic_apis import (
    CreatePartitions,
    DeleteRecords,
    DescribeTopicPartitions,
    OffsetForLeaderEpoch,
)


def create_partitions(name, count, assignments=None, **fields):
    """`assignments` has a list of brokers for each new partition."""
    assigned = assignments and [{"brokers": brokers} for brokers in assignments]
    topic = {"name": name, "count": count, "assignments": assigned}
    return CreatePartitions(topics=[topic], **fields)


def delete_records(offset_by_partition, **fields):
    wanted = {each: {"offset": offset} for each, offset in offset_by_partition.items()}
    return DeleteRecords(topics=nest(wanted, with_ids=False), **fields)


def epoch_ends(epoch_by_partition, current=-1, **fields):
    wanted = {
        each: {"leader_epoch": epoch, "current_leader_epoch": current}
        for each, epoch in epoch_by_partition.items()
    }
    return OffsetForLeaderEpoch(topics=nest(wanted, with_ids=False), **fields)


def describe_partitions(*names, **fields):
    return DescribeTopicPartitions(topics=[{"name": name} for name in names], **fields)
