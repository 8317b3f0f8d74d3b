"""The segment files: their format, when they roll, and the room that is set aside in them."""

import pytest
from harness.batches import batch, batches_in, now_ms
from harness.waiting import wait_until

SEGMENT_BYTES = 1 << 20
THIRD = batch(bytes(340_000))


def base_offsets(broker, partition):
    return [int(segment.stem) for segment in broker.segments(partition)]


def test_a_segment_holds_the_batches_as_they_are_fetched(broker, client, partition):
    client.append(partition, batch(b"plain"), batch(b"packed", codec="zstd"))
    (segment,) = broker.segments(partition)
    fetched, stored = client.fetch(partition).records, segment.read_bytes()
    assert segment.name == "00000000000000000000.log"
    assert len(batches_in(fetched)) == 2
    assert stored.rstrip(b"\0") == fetched.rstrip(b"\0")


def test_a_full_segment_is_rolled_and_trimmed(broker, client):
    partition = client.create_topic(configs={"segment.bytes": SEGMENT_BYTES})[0]
    client.append(partition, *[THIRD] * 10)
    assert base_offsets(broker, partition) == [0, 3, 6, 9]
    rolled = broker.segments(partition)[:-1]
    wait_until(lambda: {each.stat().st_size for each in rolled} == {3 * len(THIRD)}, "the trim")
    assert [each.base_offset for each in client.read_batches(partition)] == list(range(10))


def test_an_old_segment_is_rolled(broker, client):
    partition = client.create_topic(configs={"segment.ms": 300})[0]

    def has_rolled():
        client.append(partition, batch(b"tick"), acks=1)
        return len(broker.segments(partition)) > 1

    began = now_ms()
    wait_until(has_rolled, "a second segment")
    assert now_ms() - began >= 250
    assert len(client.read_values(partition)) == client.end_offset(partition)


@pytest.mark.differs_from_kafka("Kafka measures a segment's age by its records' timestamps")
def test_a_timestamp_ahead_cannot_keep_a_segment_open(broker, client):
    partition = client.create_topic(configs={"segment.ms": 100})[0]
    ahead = batch(b"early", timestamp=now_ms() + 1_800_000)
    wait_until(
        lambda: client.append(partition, ahead) and len(broker.segments(partition)) > 1,
        "a second segment",
    )


@pytest.mark.only("sockets")
def test_room_is_set_aside_ahead_of_the_writer_and_given_back_at_a_stop(own_broker):
    client = own_broker.start()
    quiet, busy = client.create_topic(2)
    small = batch(b"little")
    client.append(quiet, small)
    client.append(busy, *[THIRD] * 60, acks=1)
    written = {own_broker.segments(quiet)[0]: len(small)}
    written[own_broker.segments(busy)[0]] = 60 * len(THIRD)

    spare = [file.stat().st_size - size for file, size in written.items()]
    assert 0 < spare[0] <= 1 << 20 and spare[0] < spare[1]
    for file in written:
        assert file.stat().st_blocks * 512 >= file.stat().st_size, "the room is only a hole"
    own_broker.stop()
    assert {file: file.stat().st_size for file in written} == written


@pytest.mark.only("sockets")
def test_there_may_be_more_segments_than_descriptors(own_broker):
    own_broker.wrapper = ["prlimit", "--nofile=256"]
    client = own_broker.start()
    topic = client.create_topic(300)
    for value in (b"one", b"two"):
        for each in topic:
            client.append(each, batch(value), acks=1)
    client = own_broker.restart()
    for each in topic:
        assert client.read_values(each) == [b"one", b"two"]
