"""Committing and fetching offsets in a line. Other keywords become the request's own fields."""

from itertools import groupby

from harness.apis import FindCoordinator
from harness.batches import batch, now_ms
from harness.calls import EARLIEST, nest
from harness.client import new_name, succeeded
from harness.errors import Error
from harness.offset_apis import ListGroups, OffsetCommit, OffsetDelete, OffsetFetch
from harness.waiting import wait_until

OFFSETS_TOPIC = "__consumer_offsets"


def commit_request(group, offsets, metadata=None, leader_epoch=-1, **fields):
    common = {"metadata": metadata, "leader_epoch": leader_epoch}
    wanted = {partition: {"offset": offset} | common for partition, offset in offsets.items()}
    return OffsetCommit(group=group, topics=nest(wanted), **fields)


def fetch_request(group, partitions=None, version=None, **member):
    """Without partitions, it asks for all."""
    topics = plain = None
    if partitions is not None:
        topics = [
            {"name": topic.name, "id": topic.id, "partitions": [each.index for each in run]}
            for topic, run in groupby(partitions, lambda each: each.topic)
        ]
        plain = [{"name": each["name"], "partitions": each["partitions"]} for each in topics]
    groups = [{"group": group, "topics": topics} | member]
    return OffsetFetch(version, group=group, topics=plain, groups=groups)


def delete_request(group, partitions):
    return OffsetDelete(group=group, topics=nest({each: {} for each in partitions}, with_ids=False))


def commit_offsets(client, group, offsets, **fields):
    """The error of each partition."""
    reply = client.call(commit_request(group, offsets, **fields))
    return [each.error for each in reply.all_partitions]


def fetch_offsets(client, group, partitions=None, **fields):
    """The group's part of the reply, which has `error` and `topics` in every version."""
    reply = client.call(fetch_request(group, partitions, **fields))
    return reply.groups[0] if reply.groups else reply


def store(client, group, offsets, **fields):
    assert set(commit_offsets(client, group, offsets, **fields)) == {Error.NONE}


def committed(client, group):
    """All of a group's offsets, as {(topic name, partition index): offset}."""
    found = succeeded(fetch_offsets(client, group, version=9))
    return {
        (topic.name, each.index): succeeded(each).offset
        for topic in found.topics
        for each in topic.partitions
    }


def stable_offset(client, group, partition):
    """The offset as a read_committed consumer asks for it, or else the error."""
    request = fetch_request(group, [partition], version=9)
    request.fields["require_stable"] = True
    part = succeeded(client.call(request).groups[0]).partition
    return part.error or part.offset


def listed(client, **fields):
    return {each.group: each for each in succeeded(client.call(ListGroups(**fields))).groups}


def wait_for_coordinator(client):
    """Has the offsets topic made, and returns the client when every group can be served."""
    find = FindCoordinator(3, key="any")
    wait_until(lambda: not client.call(find).error, "a coordinator")
    wait_until(
        lambda: not fetch_offsets(client, "any").error and not client.call(ListGroups()).error,
        "the groups to load",
    )
    return client


def new_group(client):
    """The id of a group that no other test uses."""
    wait_for_coordinator(client)
    return f"group-of-{new_name()}"


def log_of(client):
    """The partition of the only shard."""
    return client.describe(OFFSETS_TOPIC)[0]


def logged(client):
    return [record for each in client.read_batches(log_of(client)) for record in each.records]


def restart_with(broker, client, *record_lists, codec="none"):
    """Adds a batch for each list to the shard's log, while the broker is stopped."""
    log = log_of(client)
    store(client, "first", {log: 0})
    return restart_with_batches(broker, client, log, record_lists, codec)


def restart_with_batches(broker, client, log, record_lists, codec="none"):
    """The same for any partition that has a segment."""
    offset, epoch = client.end_offset(log), client.leader_epoch(log)
    broker.stop()
    with broker.segments(log)[-1].open("ab") as segment:
        for records in record_lists:
            segment.write(batch(*records, codec=codec, base_offset=offset, leader_epoch=epoch))
            offset += len(records)
    return broker.start()


def expire_first_batch(client, expired, kept):
    """A new partition, once retention has taken its first records. The broker must check often."""
    hour_ms = 3_600_000
    partition = client.create_topic(configs={"retention.ms": hour_ms})[0]
    client.append(partition, batch(*[b"old"] * expired, timestamp=now_ms() - 2 * hour_ms))
    wait_until(lambda: client.list_offset(partition, EARLIEST).offset == expired, "retention")
    client.append(partition, batch(*[b"new"] * kept))
    return partition
