"""Kafka's Java producer, consumer and admin client work unchanged."""

from pathlib import Path

import pytest
from harness.batches import CODEC_NAMES, CODECS, Record, batch, now_ms
from harness.brokers import compiled
from harness.cleaning import PROMPT, make_gaps
from harness.client import new_name
from harness.configs import resource_of, set_configs
from harness.processes import run
from harness.waiting import wait_until

pytestmark = [pytest.mark.only("many"), pytest.mark.settings(PROMPT)]


@pytest.fixture(scope="session")
def program(tmp_path_factory):
    return compiled(Path(__file__).with_name("JavaClient.java"), tmp_path_factory.mktemp("classes"))


@pytest.fixture
def java_client(broker, program):
    """Runs one command of JavaClient.java, and returns the words of each line that it prints."""

    def command(*arguments):
        done = run(*program, broker.address, *arguments)
        return [tuple(line.split()) for line in done.stdout.splitlines()]

    return command


def lines_for(client, topic, from_time=0):
    return sorted(
        (str(partition.index), str(record.offset), record.value.decode())
        for partition in topic
        for each in client.read_batches(partition)
        for record in each.records
        if record.timestamp >= from_time
    )


def test_the_producer_is_idempotent_with_every_codec_and_the_consumer_reads_it(
    client, java_client, topic
):
    acknowledged = sorted(java_client("produce", topic.name, 5000, ",".join(CODEC_NAMES)))
    assert len(acknowledged) == 5000 * len(CODEC_NAMES)
    assert lines_for(client, topic) == acknowledged
    for partition in topic:
        stored = list(client.read_batches(partition))
        assert {each.codec for each in stored} == set(CODEC_NAMES)
        assert all(each.producer_id >= 0 for each in stored)
    assert sorted(java_client("consume", topic.name, 0)) == acknowledged


def test_the_producer_makes_a_topic_by_writing_to_it(client, java_client):
    name = new_name()
    assert java_client("produce", name, 1, "none") == [("0", "0", "none0")]
    assert client.read_values(client.describe(name)[0]) == [b"none0"]


def test_the_consumer_seeks_to_a_time_inside_a_batch(client, java_client):
    topic, start = client.create_topic(len(CODECS) + 1), now_ms() - 1000
    records = [Record(b"%d" % at, timestamp=start + at) for at in range(10)]
    for index, codec in enumerate(CODECS):
        client.append(topic[index], batch(*records, codec=codec))
    read = sorted(java_client("consume", topic.name, start + 7))
    assert len(read) == 3 * len(CODECS)
    assert read == lines_for(client, topic, start + 7)


def test_the_admin_creates_lists_describes_and_deletes_a_topic(broker, client, java_client):
    name = new_name()
    created = java_client("create", name, 3)
    id = client.describe(name).id.hex
    assert created == [(id, "60000"), ("TopicExistsException",)]
    assert java_client("describe", name) == [(id, "3", str(broker.port))] * 2
    java_client("delete", name)
    wait_until(lambda: not client.describe(name), "the topic to go")


@pytest.mark.only("sockets")
def test_the_consumer_reads_what_the_broker_compresses_in_each_codec(client, java_client):
    topic = client.create_topic()
    long = [b"%d" % number * 50 for number in range(2000)]
    for codec in CODEC_NAMES[1:]:
        set_configs(client, resource_of(topic), {"compression.type": codec})
        client.append(topic[0], batch(b"short"), batch(*long))
    assert {each.codec for each in client.read_batches(topic[0])} >= set(CODEC_NAMES[1:])
    assert sorted(java_client("consume", topic.name, 0)) == lines_for(client, topic)


def test_it_reads_a_compacted_partition_over_gaps_and_empty_batches(client, java_client):
    partition, left = make_gaps(client, CODECS)
    lines = java_client("consume", partition.topic.name, 0)
    assert lines == [("0", str(at), (value or b"null").decode()) for at, value in left.items()]
