"""Kafka's Java consumer commits, seeks and resets, and Kafka's formatter reads the records."""

import json
from base64 import urlsafe_b64encode
from pathlib import Path

import pytest
from harness.batches import batch
from harness.brokers import compiled, java
from harness.client import succeeded
from harness.offsets import (
    OFFSETS_TOPIC,
    committed,
    delete_request,
    expire_first_batch,
    new_group,
    store,
)
from harness.processes import run

pytestmark = [
    pytest.mark.only("sockets", "many"),
    pytest.mark.settings({"log.retention.check.interval.ms": 100, "log.initial.task.delay.ms": 0}),
]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    source = Path(__file__).with_name("OffsetsClient.java")
    return compiled(source, tmp_path_factory.mktemp("classes"))


@pytest.fixture
def group(client):
    return new_group(client)


@pytest.fixture
def consumer(broker, program, group):
    """Runs one command of OffsetsClient.java, and returns the names and values that it prints."""

    def command(partition, *arguments):
        names = (broker.address, group, partition.topic.name)
        done = run(*program, *names, *arguments)
        return dict(line.split() for line in done.stdout.splitlines())

    return command


@pytest.fixture
def filled(client, partition):
    client.append(partition, batch(*[b"x"] * 50))
    return partition


def test_each_way_to_commit_hands_over_to_the_next_consumer(client, consumer, filled):
    epoch = str(client.leader_epoch(filled))
    seen = consumer(filled, "commit")
    assert seen == {"sync": "0", "async": "10", "failure": "null", "auto": "20", "epoch": epoch}
    seen = consumer(filled, "seek")
    assert seen == {"committed": "30", "sought": "33", "beginning": "0", "end": "50"}


def test_the_reset_policy_decides_without_a_commit_and_after_retention(client, group, consumer):
    partition = expire_first_batch(client, expired=10, kept=5)
    moved = {"earliest": "10", "latest": "15"}
    assert consumer(partition, "reset") == moved | {"none": "NoOffsetForPartitionException"}
    store(client, group, {partition: 4})
    assert consumer(partition, "reset") == moved | {"none": "OffsetOutOfRangeException"}


def test_a_death_repeats_records_or_skips_them_as_the_consumer_commits(
    client, group, consumer, filled
):
    assert list(map(int, consumer(filled, "die", "after", 24))) == list(range(25))
    assert list(map(int, consumer(filled, "die", "before", 34))) == list(range(20, 35))
    assert committed(client, group) == {(filled.topic.name, 0): 40}


def test_kafkas_formatter_reads_commits_and_tombstones(own_broker):
    client = own_broker.start({"offsets.topic.num.partitions": 1})
    group, topic = new_group(client), client.create_topic(2)
    store(client, group, {topic[1]: 7}, metadata="note", leader_epoch=3)
    store(client, group, {topic[0]: 8}, version=4, retention_ms=60_000)
    succeeded(client.call(delete_request(group, [topic[1]])).partition)
    printed = run(
        *java("org.apache.kafka.tools.consumer.ConsoleConsumer"),
        *("--bootstrap-server", own_broker.address, "--topic", OFFSETS_TOPIC),
        *("--partition", 0, "--offset", "earliest", "--max-messages", 3),
        *("--formatter", "org.apache.kafka.tools.consumer.OffsetsMessageFormatter"),
    ).stdout
    first, second, tombstone = json.loads(f"[{printed.strip().replace('}{', '},{')}]")
    key = {"type": 1, "data": {"group": group, "topic": topic.name, "partition": 1}}
    assert first["key"] == tombstone["key"] == key
    value = first["value"]["data"]
    assert (value["offset"], value["leaderEpoch"], value["metadata"]) == (7, 3, "note")
    assert value["topicId"] == urlsafe_b64encode(topic.id.bytes).decode().rstrip("=")
    assert (second["value"]["data"]["offset"], tombstone["value"]) == (8, None)
