"""Produce: what is stored, what is refused, and what the reply says."""

import random
import struct
import zlib
from uuid import uuid4

import pytest
from harness.apis import ApiVersions, Produce
from harness.batches import (
    CODECS,
    CONTROL,
    LOG_APPEND_TIME,
    TRANSACTIONAL,
    Record,
    batch,
    encode_record,
    now_ms,
)
from harness.calls import Topic, produce
from harness.client import new_name, succeeded
from harness.errors import Error
from harness.waiting import wait_until

DAY_MS = 86_400_000
COMPRESSED = [codec for codec in CODECS if codec != "none"]


def assert_refused(client, partition, records, error, **fields):
    """The batch gets `error`, leaves no trace, and does not hinder the next."""
    refused = client.produce(partition, records, **fields)
    assert (refused.error, refused.base_offset) == (error, -1)
    assert client.append(partition, batch(Record(b"sound", key=b"key"))) == [0]
    assert client.read_values(partition) == [b"sound"]


@pytest.mark.parametrize("version", Produce.versions)
def test_records_get_consecutive_offsets(client, partition, version):
    client.append(partition, batch(b"a", b"b"), version=version)
    reply = client.call(produce({partition: batch(b"c")}, version=version))
    topic, written = reply.topic, succeeded(reply.partition)
    assert topic.id == partition.topic.id if version >= 13 else topic.name == partition.topic.name
    assert (written.index, written.base_offset, written.log_append_time_ms) == (0, 2, -1)
    assert written.log_start_offset == (0 if version >= 5 else -1)
    assert (written.record_errors, written.message, reply.throttle_ms) == ([], None, 0)
    assert client.read_values(partition) == [b"a", b"b", b"c"]


@pytest.mark.parametrize("acks", [1, -1])
def test_one_request_writes_to_many_partitions_of_many_topics(client, topic, acks):
    partitions = [*topic, *client.create_topic(5)]
    values = {each: f"{each.topic.name} {each.index}".encode() for each in partitions}
    reply = client.call(produce({each: batch(values[each]) for each in partitions}, acks=acks))
    assert [succeeded(each).base_offset for each in reply.all_partitions] == [0] * 9
    for each in partitions:
        assert client.read_values(each) == [values[each]]


def test_acks_zero_gets_no_reply(client, partition):
    client.send(produce({partition: batch(b"quiet")}, acks=0))
    succeeded(client.call(ApiVersions()))
    assert wait_until(lambda: client.read_values(partition), "the record") == [b"quiet"]


def test_acks_zero_is_stored_though_the_client_hangs_up_at_once(broker, client, partition):
    with broker.connect() as hasty:
        hasty.send(*[produce({partition: batch(b"parting")}, acks=0)] * 20)
    wait_until(lambda: client.end_offset(partition) == 20, "all the records")


@pytest.mark.parametrize("fault", ["unknown partition", "bad batch"])
def test_acks_zero_closes_the_connection_when_it_fails(client, partition, fault):
    records = {partition: batch(b"x", crc=1)}
    if fault == "unknown partition":
        records = {partition.topic[9]: batch(b"x")}
    client.send(produce(records, acks=0))
    assert client.is_hung_up()


@pytest.mark.parametrize("acks", [2, -2])
def test_other_acks_are_refused(client, partition, acks):
    assert_refused(client, partition, batch(b"x"), Error.INVALID_REQUIRED_ACKS, acks=acks)


@pytest.mark.parametrize("codec", CODECS)
def test_a_batch_comes_back_as_it_was_sent(client, partition, codec):
    noise = random.Random(1)
    sent = batch(
        Record(b"value", key=b"key", headers=((b"name", b"text"), (b"null", None), (b"", b""))),
        Record(None, key=b"tombstone"),
        Record(b"", key=b""),
        *[noise.randbytes(100) * 30 for _ in range(100)],
        codec=codec,
    )
    assert client.append(partition, sent, sent) == [0, 103]
    first, second = client.read_batches(partition)
    assert first.is_copy_of(sent) and second.is_copy_of(sent)
    assert first.leader_epoch == client.leader_epoch(partition)


@pytest.mark.parametrize("codec", COMPRESSED)
def test_the_size_limit_applies_to_the_compressed_batch(client, partition, codec):
    client.append(partition, batch(*[bytes(1 << 20)] * 8, codec=codec))
    assert client.end_offset(partition) == 8


def test_an_unknown_topic_or_partition_fails_alone(client, topic):
    records = batch(b"x")
    wanted = [topic[0], topic[4], topic[-1], Topic(new_name())[0]]
    reply = client.call(produce(dict.fromkeys(wanted, records), version=12))
    outcomes = {
        (each.name, part.index): (part.error, part.base_offset)
        for each in reply.topics
        for part in each.partitions
    }
    expected = [(Error.NONE, 0)] + [(Error.UNKNOWN_TOPIC_OR_PARTITION, -1)] * 3
    assert [outcomes[each.topic.name, each.index] for each in wanted] == expected


def test_an_unknown_topic_id_is_refused(client):
    refused = client.produce(Topic("", uuid4())[0], batch(b"x"))
    assert (refused.error, refused.base_offset) == (Error.UNKNOWN_TOPIC_ID, -1)


def test_a_bad_batch_fails_alone(client, topic):
    reply = client.call(produce({topic[0]: batch(b"bad", crc=1), topic[1]: batch(b"good")}))
    errors = {each.index: each.error for each in reply.all_partitions}
    assert errors == {0: Error.CORRUPT_MESSAGE, 1: Error.NONE}
    assert [client.end_offset(each) for each in topic] == [0, 1, 0, 0]


def old_message(magic):
    body = struct.pack(">bb", magic, 0) + bytes(8 * magic) + struct.pack(">ii", -1, 60) + bytes(60)
    return struct.pack(">qiI", 0, 4 + len(body), zlib.crc32(body)) + body


RECORD = encode_record(Record(b"value"))
BAD_BATCHES = {
    "wrong CRC": (batch(b"x", crc=1), Error.CORRUPT_MESSAGE),
    "flipped bit": (batch(b"x")[:-2] + b"y\0", Error.CORRUPT_MESSAGE),
    "empty record set": (b"", Error.INVALID_RECORD),
    "cut short": (batch(b"x")[:-1], Error.INVALID_RECORD),
    "length below a header": (batch(b"x", length=5), Error.CORRUPT_MESSAGE),
    "negative length": (batch(b"x", length=-1), Error.CORRUPT_MESSAGE),
    "two batches": (batch(b"x") + batch(b"y"), Error.INVALID_RECORD),
    "format 0": (old_message(0), Error.INVALID_RECORD),
    "format 1": (old_message(1), Error.INVALID_RECORD),
    "format 3": (batch(b"x", magic=3), Error.CORRUPT_MESSAGE),
    "no records": (batch(), Error.INVALID_RECORD),
    "base offset": (batch(b"x", base_offset=5), Error.INVALID_RECORD),
    "count too high": (batch(b"x", count=2, last_offset_delta=1), Error.INVALID_RECORD),
    "count too low": (batch(b"x", b"y", count=1, last_offset_delta=0), Error.INVALID_RECORD),
    "last offset delta": (batch(b"x", last_offset_delta=7), Error.INVALID_RECORD),
    "record cut short": (batch(b"x", payload=RECORD[:-2]), Error.INVALID_RECORD),
    "bytes after the records": (batch(b"x", payload=RECORD + b"\0"), Error.INVALID_RECORD),
    "control batch": (batch(b"x", attributes=CONTROL), Error.INVALID_RECORD),
    "producer without a sequence": (batch(b"x", producer_id=7), Error.INVALID_RECORD),
    "too large": (batch(bytes(1_048_588)), Error.MESSAGE_TOO_LARGE),
}


@pytest.mark.parametrize(("records", "error"), BAD_BATCHES.values(), ids=BAD_BATCHES)
def test_a_bad_batch_is_refused_and_stores_nothing(client, partition, records, error):
    assert_refused(client, partition, records, error)


@pytest.mark.parametrize("codec", COMPRESSED)
def test_the_records_inside_a_compressed_batch_are_checked(client, partition, codec):
    miscounted = batch(b"x", b"y", codec=codec, count=3, last_offset_delta=2)
    assert_refused(client, partition, miscounted, Error.INVALID_RECORD)


UNREADABLE = {
    "null record set": None,
    "unknown codec": batch(b"x", attributes=7),
    "repeated offset": batch(b"x", Record(b"y", offset=0)),
    "transactional": batch(
        b"x", attributes=TRANSACTIONAL, producer_id=7, producer_epoch=0, base_sequence=0
    ),
} | {
    f"damaged {codec}": batch(b"x", codec=codec, payload=CODECS[codec].compress(RECORD * 9)[:-9])
    for codec in COMPRESSED
}


@pytest.mark.differs_from_kafka("Kafka lets some of these through, and answers others with -1")
@pytest.mark.parametrize("records", UNREADABLE.values(), ids=UNREADABLE)
def test_a_batch_that_no_consumer_could_use_gets_a_definite_error(client, partition, records):
    refused = client.produce(partition, records)
    assert refused.error > 0 and refused.base_offset == -1
    assert client.append(partition, batch(b"sound")) == [0]


def test_zstd_needs_version_seven(client, partition):
    records = batch(b"x", codec="zstd")
    assert_refused(client, partition, records, Error.UNSUPPORTED_COMPRESSION_TYPE, version=6)
    client.append(partition, records, version=7)


@pytest.mark.differs_from_kafka("Kafka closes the connection")
@pytest.mark.parametrize("version", [0, 1, 2])
def test_versions_that_are_offered_but_not_served_get_a_clean_error(client, partition, version):
    records = old_message(version // 2)
    assert_refused(client, partition, records, Error.UNSUPPORTED_VERSION, version=version)


def test_a_topic_may_have_a_size_limit_of_its_own(client):
    fits = batch(bytes(2_000_000))
    partition = client.create_topic(configs={"max.message.bytes": len(fits)})[0]
    assert_refused(client, partition, batch(bytes(2_000_001)), Error.MESSAGE_TOO_LARGE)
    client.append(partition, fits)


def test_a_batch_larger_than_a_segment_is_refused(client):
    configs = {"max.message.bytes": 4 << 20, "segment.bytes": 1 << 20}
    partition = client.create_topic(configs=configs)[0]
    assert_refused(client, partition, batch(bytes(2 << 20)), Error.RECORD_LIST_TOO_LARGE)


@pytest.mark.parametrize("codec", ["none", "lz4"])
def test_a_compacted_topic_refuses_a_record_without_a_key(client, codec):
    partition = client.create_topic(configs={"cleanup.policy": "compact"})[0]
    records = batch(Record(b"x", key=b"key"), b"keyless", codec=codec)
    assert [each.batch_index for each in client.produce(partition, records).record_errors] == [1]
    assert_refused(client, partition, records, Error.INVALID_RECORD)


@pytest.mark.parametrize("codec", ["none", "gzip"])
def test_a_timestamp_far_ahead_is_refused(client, partition, codec):
    records = batch(b"now", Record(b"tomorrow", timestamp=now_ms() + DAY_MS), codec=codec)
    assert_refused(client, partition, records, Error.INVALID_TIMESTAMP)


def test_a_topic_may_refuse_old_timestamps(client):
    partition = client.create_topic(configs={"message.timestamp.before.max.ms": DAY_MS})[0]
    records = batch(b"stale", timestamp=now_ms() - 2 * DAY_MS)
    assert_refused(client, partition, records, Error.INVALID_TIMESTAMP)


@pytest.mark.parametrize("codec", ["none", "zstd"])
def test_a_false_max_timestamp_is_put_right(client, partition, codec):
    time = now_ms()
    client.append(partition, batch(b"x", codec=codec, timestamp=time, max_timestamp=2**62))
    (stored,) = client.read_batches(partition)
    assert stored.max_timestamp == time


def test_a_topic_may_stamp_batches_with_the_brokers_time(client):
    partition = client.create_topic(configs={"message.timestamp.type": "LogAppendTime"})[0]
    before = now_ms()
    written = succeeded(client.produce(partition, batch(b"x", timestamp=1000)))
    (stored,) = client.read_batches(partition)
    assert stored.attributes & LOG_APPEND_TIME
    # A broker's clock may be a tick behind.
    assert before - 50 <= written.log_append_time_ms == stored.max_timestamp <= now_ms()
