"""Compaction, as clients see it and under everything else that may happen meanwhile."""

import random
import re
from contextlib import closing, suppress

import pytest
from harness import calls, probes
from harness.batches import CODECS, LOG_APPEND_TIME, Record, batch, now_ms
from harness.cleaning import (
    COMPACTED,
    FILLER,
    PROMPT,
    make_gaps,
    read_over_gaps,
    records_of,
    start_offset,
    wait_for_offsets,
)
from harness.client import succeeded
from harness.configs import resource_of, set_configs
from harness.kcat import Kcat
from harness.load import in_background
from harness.waiting import PATIENCE_S, wait_until
from kafka import KafkaConsumer, TopicPartition

pytestmark = [pytest.mark.settings(PROMPT), pytest.mark.only("many")]

DELETE_HORIZON = 0x40
DAY_MS = 86_400_000


def keyed(*keys):
    return [Record(b"value", key.encode()) for key in keys]


@pytest.mark.only("sockets")
@pytest.mark.parametrize("codec", CODECS)
def test_a_batch_keeps_its_offsets_codec_producer_and_surviving_records(client, codec):
    partition, producer = client.create_topic(configs=COMPACTED)[0], client.new_producer()
    time, headers = now_ms(), ((b"name", b"text"), (b"null", None))
    records = [
        Record(b"%d" % at * 40_000, b"%d" % key, time - at, headers, at)
        for at, key in enumerate([0, 1, 0, 2, 3])
    ]
    sent = producer.batch(*records, codec=codec)
    client.append(partition, sent, batch(*keyed("3")), batch(FILLER))
    wait_for_offsets(client, partition, [1, 2, 3, 5, 6])
    first = next(read_over_gaps(client, partition))
    assert (first.base_offset, first.last_offset_delta) == (0, 4)
    assert (first.producer_id, first.base_sequence) == (producer.id, 0)
    assert first.attributes == CODECS[codec].number
    assert (first.records, first.max_timestamp) == (records[1:4], time - 1)
    assert client.append(partition, sent) == [0]


@pytest.mark.only("sockets")
@pytest.mark.parametrize("time_type", ["CreateTime", "LogAppendTime"])
def test_a_tombstone_gets_a_delete_horizon_and_keeps_its_timestamp(client, time_type):
    partition = client.create_topic(configs=COMPACTED | {"message.timestamp.type": time_type})[0]
    began = now_ms()
    client.append(partition, batch(*keyed("a"), Record(None, b"a"), timestamp=began - 5))
    before = next(read_over_gaps(client, partition))
    client.append(partition, batch(FILLER))
    wait_for_offsets(client, partition, [1, 2])
    after = next(read_over_gaps(client, partition))
    assert after.attributes == before.attributes | DELETE_HORIZON
    assert began <= after.base_timestamp - DAY_MS <= now_ms()
    assert after.max_timestamp == before.max_timestamp
    assert after.attributes & LOG_APPEND_TIME or after.records == before.records[1:]


@pytest.mark.only("sockets")
@pytest.mark.differs_from_kafka("Kafka compacts only when more is written")
def test_a_quiet_partition_is_compacted_at_its_maximum_lag_and_loses_its_tombstones(client):
    configs = COMPACTED | {"max.compaction.lag.ms": 50, "delete.retention.ms": 50}
    partition = client.create_topic(configs=configs)[0]
    client.append(partition, batch(*keyed("a", "b"), Record(None, b"a"), *keyed("b")))
    wait_for_offsets(client, partition, [3])


@pytest.mark.only("sockets")
def test_keyless_records_from_before_the_policy_are_dropped(client):
    partition = client.create_topic(configs=COMPACTED | {"cleanup.policy": "delete"})[0]
    client.append(partition, batch(b"keyless", *keyed("a", "a")), batch(FILLER))
    set_configs(client, resource_of(partition.topic), {"cleanup.policy": "compact"})
    wait_for_offsets(client, partition, [2, 3])


@pytest.mark.only("sockets")
def test_compact_and_delete_does_both(client):
    partition = client.create_topic(configs=COMPACTED | {"cleanup.policy": "compact,delete"})[0]
    client.append(partition, batch(*keyed("a", "a")), batch(FILLER))
    wait_for_offsets(client, partition, [1, 2])
    set_configs(client, resource_of(partition.topic), {"retention.bytes": 1000})
    wait_until(lambda: start_offset(client, partition) == 2, "the cleaned segment to go")


def test_a_fetch_from_every_offset_moves_on_and_kcat_reads_to_the_end(broker, client):
    partition, left = make_gaps(client, CODECS)
    for offset in range(max(left) - 2):
        records = (
            each for one in read_over_gaps(client, partition, offset) for each in one.records
        )
        found = next(each.offset for each in records if each.offset >= offset)
        assert found == min(each for each in left if each >= offset)
    lines = Kcat(broker).consume(partition.topic.name, "-f", r"%o\n")
    assert lines == list(map(str, left))


@pytest.mark.only("sockets")
@pytest.mark.differs_from_kafka("kafka-python fails on a reply of empty batches, which Kafka sends")
@pytest.mark.parametrize("fetch_bytes", [1, 1 << 20])
def test_kafka_python_reads_over_gaps_and_empty_batches(broker, client, fetch_bytes):
    partition, left = make_gaps(client, CODECS)
    consumer = KafkaConsumer(
        bootstrap_servers=broker.address,
        api_version=(2, 5),
        auto_offset_reset="earliest",
        max_partition_fetch_bytes=fetch_bytes,
        consumer_timeout_ms=PATIENCE_S * 1000,
    )
    with closing(consumer):
        consumer.assign([TopicPartition(partition.topic.name, 0)])
        read = [next(consumer) for _ in left]
    assert {each.offset: each.value for each in read} == left


@pytest.mark.only("sockets")
def test_a_pass_keeps_to_the_throttle_and_is_logged(own_broker):
    client = own_broker.start(PROMPT | {"log.cleaner.io.max.bytes.per.second": 3_000_000})
    topic = client.create_topic(configs=COMPACTED)
    client.append(topic[0], batch(*keyed("a", "a"), Record(bytes(200_000), b"b")), batch(FILLER))
    line = rf"compacted {topic.name}-0: (\d+) bytes to (\d+) in (\d+) ms"
    found = wait_until(lambda: re.search(line, own_broker.log), "the pass")
    before, after, elapsed_ms = map(int, found.groups())
    assert 200_000 < after < before
    assert elapsed_ms >= (before + after) / 3000


@pytest.mark.only("sockets")
def test_neither_a_deletion_nor_a_stop_waits_for_a_long_pass(own_broker):
    client = own_broker.start(PROMPT | {"log.cleaner.io.max.bytes.per.second": 1})
    running, queued, last = [client.create_topic(configs=COMPACTED)[0] for _ in range(3)]

    def is_being_read(partition):
        """The first segment, which nothing but a pass has open once it is archived."""
        first = own_broker.segments(partition)[0]
        return first.with_suffix(".sparse").exists() and str(first) in probes.open_files(own_broker)

    # Archiving has the segment open for a moment too, so the cleaner itself must have stirred.
    at_rest = probes.cpu_seconds(own_broker, "helper-clean")
    for each in (running, queued, last):
        client.append(each, batch(*keyed("a", "a")), batch(FILLER))
        wait_until(lambda: probes.cpu_seconds(own_broker, "helper-clean") > at_rest, "the cleaner")
        wait_until(lambda: is_being_read(running), "a pass")
    for each in (queued, running):
        succeeded(client.call(calls.delete_topics(each.topic.name)).topic)
    wait_until(lambda: is_being_read(last), "the next pass")
    assert len(records_of(own_broker.restart(), last)) == 3


class Writer:
    """Overwrites a few keys with values that say where they were acknowledged."""

    def __init__(self, partition, client):
        self.partition, self.producer = partition, client.new_producer()
        self.dice = random.Random(partition.index)
        self.written, self.unanswered = [], None

    def write(self, client):
        if not self.unanswered:
            records = [
                Record(b"%8d" % (len(self.written) + at) * 1000, b"%d" % self.dice.randrange(200))
                for at in range(10)
            ]
            codec = self.dice.choice(["none", "none", "lz4"])
            self.unanswered = records, self.producer.batch(*records, codec=codec)
        records, sent = self.unanswered
        assert client.append(self.partition, sent) == [len(self.written)]
        self.written += [each.key for each in records]
        self.unanswered = None

    def check(self, client):
        """What is read was written there, and each key has reached its latest acknowledged."""
        latest = {key: offset for offset, key in enumerate(list(self.written))}
        read = records_of(client, self.partition)
        assert all(each.value == b"%8d" % each.offset * 1000 for each in read)
        found = {each.key: each.offset for each in read}
        assert all(found[key] >= offset for key, offset in latest.items())


def test_kills_during_compaction_under_load_lose_and_repeat_nothing(own_broker):
    client = own_broker.start(
        PROMPT | {"log.cleaner.threads": 2, "log.cleaner.dedupe.buffer.size": 8192}
    )
    writers = [Writer(each, client) for each in client.create_topic(2, COMPACTED)]

    def step(work):
        action, connection = work
        with suppress(ConnectionError):
            action(connection)

    for _ in range(4):
        actions = [each.write for each in writers] + [writers[0].check]
        passes = own_broker.log.count("compacted ")
        with in_background(step, [(each, own_broker.connect()) for each in actions]) as load:
            load.wait_until(lambda n=passes: own_broker.log.count("compacted ") > n + 3, "passes")
            load.wait_until(lambda: any(own_broker.data.glob("*/cleaning")), "a draft")
            own_broker.kill()
            own_broker.cut_off_clients()
        client = own_broker.start()
        for each in writers:
            each.write(client)
            each.check(client)
