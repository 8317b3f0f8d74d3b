"""What one client can make the broker hold, and what the others feel of it."""

import contextlib
import functools
import select
import struct

import pytest
from harness.apis import ApiVersions, Fetch
from harness.batches import CODECS, Record, batch, encode_record, values_in
from harness.calls import Topic, create_topic, delete_topics, fetch, produce
from harness.client import frame, succeeded
from harness.errors import Error
from harness.probes import cpu_seconds, open_files
from harness.tracing import helper_held
from harness.waiting import PATIENCE_S, wait_until

MIB = 1 << 20
LITTLE_MEMORY = {"memory.limit.bytes": 16 * MIB, "socket.request.max.bytes": 8 * MIB}


def long_poll(partition, mentions):
    topic = {"name": partition.topic.name, "id": partition.topic.id}
    partitions = [{"index": partition.index, "offset": 0, "max_bytes": MIB}] * mentions
    return Fetch(topics=[topic | {"partitions": partitions}], max_wait_ms=600_000, min_bytes=1)


@pytest.mark.only("sockets", "one")
def test_a_long_poll_does_not_keep_the_memory_of_its_frame(own_broker):
    client = own_broker.start(LITTLE_MEMORY)
    quiet, *busy = client.create_topic(9)
    poller = own_broker.connect()
    poller.send(long_poll(quiet, 5000))
    assert poller.is_silent()
    # So large that it is read only when no other frame holds memory.
    reply = client.call(produce(dict.fromkeys(busy, batch(bytes(MIB - 1000)))))
    assert not any(each.error for each in reply.all_partitions)
    client.append(quiet, batch(b"wake"))
    assert values_in(poller.receive().all_partitions[0].records) == [b"wake"]


@pytest.mark.only("sockets", "one")
def test_the_connection_that_holds_most_is_closed_at_the_memory_limit(own_broker):
    client = own_broker.start(LITTLE_MEMORY)
    [partition] = client.create_topic()
    modest, greedy, greedier = (own_broker.connect() for _ in range(3))
    for each, mentions in ((modest, 1), (greedy, 20_000)):
        each.send(long_poll(partition, mentions))
        assert each.is_silent()
    greedier.send(long_poll(partition, 30_000))
    assert greedier.is_hung_up()
    assert "memory.limit.bytes is reached" in own_broker.log
    client.append(partition, batch(b"wake"))
    for each in (modest, greedy):
        assert values_in(each.receive().all_partitions[0].records) == [b"wake"]


@pytest.mark.only("sockets", "one")
def test_half_a_request_loses_its_memory_to_one_that_waits(own_broker):
    client = own_broker.start(LITTLE_MEMORY)
    [partition] = client.create_topic()
    staller = own_broker.connect()
    staller.socket.sendall((8 * MIB).to_bytes(4) + bytes(100))
    assert staller.is_silent()
    client.append(partition, batch(b"small"))
    assert staller.is_silent()
    client.append(partition, batch(bytes(100_000)))
    assert staller.is_hung_up()
    assert "it has stalled" in own_broker.log


@pytest.mark.only("sockets", "one")
def test_without_room_for_a_session_a_fetch_goes_on_without_one(own_broker):
    client = own_broker.start(LITTLE_MEMORY)
    unknown = dict.fromkeys(Topic("x" * 5000, partition_count=1000), 0)
    reply = client.call(fetch(unknown, session_epoch=0, version=12))
    assert (reply.session_id, len(reply.all_partitions)) == (0, len(unknown))
    [partition] = client.create_topic()
    assert client.call(fetch({partition: 0}, session_epoch=0)).session_id != 0


@pytest.mark.only("one")
def test_max_connections_turns_the_next_away_until_one_leaves(own_broker):
    client = own_broker.start({"max.connections": 2})
    [partition] = client.create_topic()
    second = own_broker.connect()
    succeeded(second.call(ApiVersions()))
    assert own_broker.connect().is_hung_up()
    assert "max.connections" in own_broker.log

    def is_admitted():
        with contextlib.suppress(ConnectionError), own_broker.connect() as third:
            return third.call(ApiVersions())

    # It leaves with a request behind a long poll, so no read comes upon the end.
    second.send(long_poll(partition, 1), ApiVersions())
    assert second.is_silent()
    second.close()
    wait_until(is_admitted, "a free place")


@pytest.mark.only("sockets")
def test_a_fetch_of_more_partitions_than_descriptors_gets_them_all_in_turn(own_broker):
    client = own_broker.start(prefix=["prlimit", "--nofile=400"])
    topic = client.create_topic(500)
    reply = client.call(produce(dict.fromkeys(topic, batch(b"x")), acks=1))
    assert not any(each.error for each in reply.all_partitions)
    offsets = dict.fromkeys(topic, 0)
    while not all(offsets.values()):
        answers = [succeeded(each) for each in client.call(fetch(offsets)).all_partitions]
        served = {topic[each.index]: 1 for each in answers if each.records}
        assert served and len(open_files(own_broker)) < 400
        offsets |= served


@pytest.mark.only("sockets", "one")
def test_requests_with_too_many_items_or_partitions_are_refused(own_broker):
    client = own_broker.start(LITTLE_MEMORY)
    [partition] = client.create_topic()
    too_wide = create_topic("wide", partition_count=10_001)
    assert client.call(too_wide).topic.error == Error.POLICY_VIOLATION

    # By hand, since the harness takes seconds to encode so many.
    no_topics = struct.pack(">hhih", 3, 1, 1, -1)
    metadata = no_topics + (1_000_001).to_bytes(4) + bytes(2) * 1_000_001
    one_topic = struct.pack(">hhihiih", 2, 1, 1, -1, -1, 1, 0)
    list_offsets = one_topic + (100_001).to_bytes(4) + bytes(12) * 100_001
    for body, reason in ((metadata, "1000000 elements"), (list_offsets, "more partitions")):
        greedy = own_broker.connect()
        greedy.socket.sendall(frame(body))
        assert greedy.is_hung_up()
        assert reason in own_broker.log
    client.append(partition, batch(b"still served"))


@functools.cache
def inflating(mebibytes):
    """A batch of a few kilobytes, of zstd frames that each hold one record."""
    records = [Record(bytes(16 * MIB - 100))] * (mebibytes // 16)
    frames = (CODECS["zstd"].compress(encode_record(each, at)) for at, each in enumerate(records))
    return batch(*[b""] * len(records), codec="zstd", payload=b"".join(frames))


@pytest.mark.only("sockets", "many")
def test_a_request_may_inflate_to_512_mib_and_a_helper_does_that(own_broker):
    client = own_broker.start(LITTLE_MEMORY)
    first, second = client.create_topic(2)
    small, large = batch(b"x", codec="zstd"), inflating(256)
    other = client.create_topic(3)
    client.send(
        produce({first: small, second: large, other[0]: small, other[1]: large, other[2]: large}),
        produce({second: small, other[1]: small}),
    )
    greedy, next_one = (reply.all_partitions for reply in client.receive_all())
    assert [each.error for each in greedy] == [Error.NONE] * 4 + [Error.MESSAGE_TOO_LARGE]
    assert [each.base_offset for each in next_one] == [16, 16]
    assert cpu_seconds(own_broker, "helper-check") > 0


@pytest.mark.only("sockets", "one")
def test_batches_that_inflate_greatly_keep_no_other_write_waiting(own_broker):
    client = own_broker.start(LITTLE_MEMORY)
    [partition] = client.create_topic()
    crowd = [own_broker.connect() for _ in range(33)]
    with helper_held(own_broker, "helper-check"):
        for each in crowd:
            each.send(produce({partition: inflating(32)}))
        [[refused], _, _] = select.select([each.socket for each in crowd], [], [], PATIENCE_S)
        assert client.append(partition, batch(b"x" * 1000, codec="zstd")) == [0]
    errors = {each.socket: each.receive().partition.error for each in crowd}
    assert errors.pop(refused) == Error.REQUEST_TIMED_OUT
    assert set(errors.values()) == {Error.NONE}


@pytest.mark.only("sockets", "one")
def test_a_connection_and_a_topic_may_go_while_a_helper_has_their_batch(own_broker):
    client = own_broker.start(LITTLE_MEMORY)
    [kept], [deleted] = client.create_topic(), client.create_topic()
    leaver, stayer = own_broker.connect(), own_broker.connect()
    with helper_held(own_broker, "helper-check"):
        leaver.send(produce({kept: inflating(32)}))
        stayer.send(produce({deleted: inflating(32)}))
        assert stayer.is_silent()
        leaver.reset()
        succeeded(client.call(delete_topics(deleted.topic.name)).topic)
    assert stayer.receive().partition.error == Error.UNKNOWN_TOPIC_OR_PARTITION
    wait_until(lambda: client.end_offset(kept) == 2, "the leaver's batch")
