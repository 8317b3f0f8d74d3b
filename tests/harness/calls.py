"""Short ways to write the usual requests. Other keywords become the request's own fields."""

from dataclasses import dataclass
from itertools import groupby
from uuid import UUID

from harness.apis import CreateTopics, DeleteTopics, Fetch, ListOffsets, Metadata, Produce
from harness.schema import NO_ID

# What ListOffsets takes in place of a time.
LATEST = -1
EARLIEST = -2
MAX_TIMESTAMP = -3
EARLIEST_LOCAL = -4
LATEST_TIERED = -5
EARLIEST_PENDING_UPLOAD = -6

READ_COMMITTED = 1


@dataclass(frozen=True)
class Topic:
    """`topic[2]` is a partition, whether it exists or not; iterating gives those that do."""

    name: str
    id: UUID = NO_ID
    partition_count: int = 1

    def __getitem__(self, index):
        return Partition(self, index)

    def __iter__(self):
        return (self[index] for index in range(self.partition_count))


@dataclass(frozen=True)
class Partition:
    topic: Topic
    index: int


def nest(fields_by_partition, with_ids=True):
    """Groups neighbours by topic, so that the order of the partitions stays as given."""
    return [
        {"name": topic.name}
        | ({"id": topic.id} if with_ids else {})
        | {"partitions": [{"index": partition.index} | fields for partition, fields in group]}
        for topic, group in groupby(fields_by_partition.items(), lambda item: item[0].topic)
    ]


def produce(records_by_partition, **fields):
    wanted = {each: {"records": records} for each, records in records_by_partition.items()}
    return Produce(topics=nest(wanted), **fields)


def fetch(offset_by_partition, partition_max_bytes=1 << 20, leader_epoch=-1, forget=(), **fields):
    common = {"max_bytes": partition_max_bytes, "leader_epoch": leader_epoch}
    wanted = {each: {"offset": offset} | common for each, offset in offset_by_partition.items()}
    forgotten = [
        {"name": each.topic.name, "id": each.topic.id, "partitions": [each.index]}
        for each in forget
    ]
    return Fetch(topics=nest(wanted), forgotten=forgotten, **fields)


def list_offsets(time_by_partition, leader_epoch=-1, **fields):
    wanted = {
        each: {"timestamp": time, "leader_epoch": leader_epoch}
        for each, time in time_by_partition.items()
    }
    return ListOffsets(topics=nest(wanted, with_ids=False), **fields)


def metadata(*names, **fields):
    return Metadata(topics=[{"name": name} for name in names], **fields)


def create_topic(name, configs=None, version=None, validate_only=False, **topic_fields):
    configs = [{"name": key, "value": str(value)} for key, value in (configs or {}).items()]
    topic = {"name": name, "configs": configs} | topic_fields
    return CreateTopics(version, topics=[topic], validate_only=validate_only)


def delete_topics(*names, **fields):
    return DeleteTopics(names=names, topics=[{"name": name} for name in names], **fields)
