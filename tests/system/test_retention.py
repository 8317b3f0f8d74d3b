"""Retention by time and by size, and the rest of what a worker does by the clock."""

import time

import pytest
from harness import probes
from harness.batches import batch, now_ms
from harness.cleaning import PROMPT, SEGMENT_BYTES, start_offset
from harness.configs import resource_of, set_configs
from harness.errors import Error
from harness.kcat import Kcat
from harness.tracing import traced
from harness.waiting import wait_until

pytestmark = [pytest.mark.settings(PROMPT), pytest.mark.only("many")]

HOUR_MS = 3_600_000
THIRD = bytes(340_000)


def wait_for_start(client, partition, offset):
    wait_until(lambda: start_offset(client, partition) >= offset, f"the start to reach {offset}")
    assert start_offset(client, partition) == offset


def test_the_oldest_segments_go_while_the_rest_hold_retention_bytes(broker, client):
    configs = {"segment.bytes": SEGMENT_BYTES, "retention.bytes": 4 * len(THIRD)}
    partition = client.create_topic(configs=configs)[0]
    client.append(partition, *[batch(THIRD)] * 11)
    wait_for_start(client, partition, 6)
    wait_until(lambda: len(broker.segments(partition)) == 2, "the files to go")
    assert client.fetch(partition, 5).error == Error.OFFSET_OUT_OF_RANGE
    assert client.fetch(partition, 6).log_start_offset == 6
    assert client.list_offset(partition, 0).offset == 6
    assert Kcat(broker).consume(partition.topic.name, "-f", r"%o\n") == list("6789") + ["10"]


@pytest.mark.only("sockets")
def test_segments_go_by_their_newest_record_once_retention_is_shortened(client):
    partition = client.create_topic(configs={"segment.bytes": SEGMENT_BYTES})[0]
    old, new = batch(THIRD, timestamp=now_ms() - 2 * HOUR_MS), batch(THIRD)
    client.append(partition, old, old, old, old, new, old, old, old, old, new)
    set_configs(client, resource_of(partition.topic), {"retention.ms": HOUR_MS})
    wait_for_start(client, partition, 3)


@pytest.mark.only("sockets")
@pytest.mark.differs_from_kafka("Kafka keeps a segment until its latest timestamp has passed")
@pytest.mark.parametrize("timestamp", [-1, 2**62])
def test_a_bad_timestamp_does_not_hold_up_retention(client, timestamp):
    configs = {"retention.ms": 100, "message.timestamp.after.max.ms": 2**63 - 1}
    partition = client.create_topic(configs=configs)[0]
    began = now_ms()
    client.append(partition, batch(b"odd", timestamp=timestamp))
    wait_for_start(client, partition, 1)
    assert now_ms() - began >= 100


@pytest.mark.only("sockets")
def test_a_partition_that_has_expired_whole_keeps_its_next_offset(own_broker):
    client = own_broker.start(PROMPT)
    partition = client.create_topic(configs={"retention.ms": 1})[0]
    for turn, how in enumerate(["stop", "kill", "kill"]):
        assert client.append(partition, batch(b"a", b"b"), acks=1) == [2 * turn]
        wait_for_start(client, partition, 2 * turn + 2)
        wait_until(lambda: not own_broker.segments(partition), "the files to go")
        getattr(own_broker, how)()
        if turn == 2:
            (own_broker.partition_folder(partition) / "checkpoint").unlink()
        client = own_broker.start()
    assert (start_offset(client, partition), client.end_offset(partition)) == (6, 6)


@pytest.mark.only("sockets")
def test_a_producer_expires_on_a_quiet_partition(own_broker):
    client = own_broker.start(PROMPT | {"producer.id.expiration.ms": 300})
    partition, producer = client.create_topic()[0], client.new_producer()
    began = now_ms()
    client.append(partition, producer.batch(b"first"))
    producer.sequence = 50
    stray = producer.batch(b"stray")
    wait_until(lambda: not client.produce(partition, stray).error, "the producer to be forgotten")
    assert now_ms() - began >= 300


@pytest.mark.only("sockets")
def test_a_checkpoint_that_found_no_room_is_tried_again_without_another_append(own_broker):
    client = own_broker.start({"log.flush.offset.checkpoint.interval.ms": 20})
    partition = client.create_topic()[0]
    folder = own_broker.partition_folder(partition)
    with traced(own_broker, "/^pwrite", "error=ENOSPC", path=folder / "checkpoint.new"):
        client.append(partition, batch(b"only"), acks=1)
        own_broker.wait_for_log("the next checkpoint tries again")
    wait_until((folder / "checkpoint").exists, "a checkpoint")


@pytest.mark.only("sockets")
@pytest.mark.unsanitized("it measures CPU time")
def test_checking_ten_thousand_idle_partitions_takes_under_a_hundredth_of_a_core(own_broker):
    each_second = {"log.retention.check.interval.ms": 1000, "log.cleaner.backoff.ms": 1000}
    client = own_broker.start(PROMPT | each_second)
    client.create_topic(10_000, {"cleanup.policy": "compact,delete"})

    def is_idle():
        before = probes.cpu_seconds(own_broker)
        time.sleep(1)
        return probes.cpu_seconds(own_broker) - before < 0.01

    wait_until(is_idle, "an idle second")
