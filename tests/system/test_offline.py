"""What a failed write or flush takes offline, and how that shows. strace makes the calls fail."""

import pytest
from harness.batches import batch
from harness.calls import metadata
from harness.errors import Error
from harness.topic_apis import DescribeLogDirs
from harness.topic_calls import delete_records
from harness.tracing import FLUSHES, RING, traced

pytestmark = pytest.mark.only("sockets", "many")

SEGMENT = f"/t-0/{0:020}.log"
TOO_LARGE_FOR_THE_JOURNAL = bytes(200_000)


def write_large(client, partition):
    return client.produce(partition, batch(TOO_LARGE_FOR_THE_JOURNAL))


def write_small(client, partition):
    return client.produce(partition, batch(b"doubtful"))


def checkpoint(client, partition):
    return client.call(delete_records({partition: 1})).partition


FAULTS = {
    "a segment's write": (SEGMENT, "/^pwrite", write_small),
    "a segment's flush": (SEGMENT, FLUSHES, write_large),
    "the journal's flush": (RING, FLUSHES, write_small),
    "a checkpoint's write": ("/t-0/checkpoint.new", "/^pwrite", checkpoint),
    "a checkpoint's flush": ("/t-0/checkpoint.new", FLUSHES, checkpoint),
    "a partition folder's flush": ("/t-0", FLUSHES, checkpoint),
}


def leaders(client):
    found = client.call(metadata("t")).topic.partitions
    return [(each.error, each.leader, each.offline_replicas) for each in found]


def folders(client):
    return [
        (folder.error, [each.index for topic in folder.topics for each in topic.partitions])
        for folder in client.call(DescribeLogDirs()).folders
    ]


@pytest.mark.parametrize(("path", "calls", "provoke"), FAULTS.values(), ids=FAULTS)
def test_it_is_offline_until_a_restart_and_the_rest_serves(own_broker, path, calls, provoke):
    a, b = own_broker.data / "a", own_broker.data / "b"
    client = own_broker.start({"log.dirs": f"{a},{b}"})
    broken, elsewhere, neighbour = client.create_topic(3, name="t")
    for each in (broken, elsewhere, neighbour):
        client.append(each, batch(b"one"), batch(b"two"))
    with traced(own_broker, calls, "error=EIO", path=f"{a}{path}"):
        assert provoke(client, broken).error == Error.KAFKA_STORAGE_ERROR
    assert "Input/output error; the partition is offline" in own_broker.log

    for attempt in (provoke, write_small, type(client).fetch):
        assert attempt(client, broken).error == Error.KAFKA_STORAGE_ERROR
    online = (Error.NONE, 1, [])
    assert leaders(client) == [(Error.LEADER_NOT_AVAILABLE, -1, [1]), online, online]
    assert folders(client) == [(Error.KAFKA_STORAGE_ERROR, [2]), (Error.NONE, [1])]
    assert client.append(elsewhere, batch(b"three")) == [2]
    assert client.read_values(neighbour) == [b"one", b"two"]
    if path != RING:
        assert client.append(neighbour, batch(b"three")) == [2]

    client = own_broker.restart("kill")
    assert leaders(client) == [online] * 3
    assert client.read_values(broken)[:2] == [b"one", b"two"]
    assert write_small(client, broken).error == Error.NONE
