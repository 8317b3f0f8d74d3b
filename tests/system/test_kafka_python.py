"""kafka-python works unchanged."""

from contextlib import closing
from itertools import islice

import pytest
from harness.batches import CODEC_NAMES, Record, batch, now_ms
from harness.client import new_name
from harness.waiting import PATIENCE_S, wait_until
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.admin import NewTopic
from kafka.errors import TopicAlreadyExistsError


@pytest.fixture
def consumer(broker):
    made = KafkaConsumer(
        bootstrap_servers=broker.address,
        auto_offset_reset="earliest",
        consumer_timeout_ms=PATIENCE_S * 1000,
    )
    with closing(made):
        yield made


def test_it_writes_and_reads_with_every_codec(broker, client, consumer, partition):
    name, expected = partition.topic.name, []
    for codec, acks in zip(CODEC_NAMES, ["all", 1, "all", 1, "all"], strict=True):
        options = {"compression_type": None if codec == "none" else codec, "acks": acks}
        with closing(KafkaProducer(bootstrap_servers=broker.address, **options)) as producer:
            sent = producer.send(name, codec.encode() * 200, b"key", [("name", b"text")])
            assert sent.get(PATIENCE_S).offset == len(expected)
            expected.append((b"key", codec.encode() * 200, [("name", b"text")]))
    assert [each.codec for each in client.read_batches(partition)] == CODEC_NAMES
    consumer.assign([TopicPartition(name, 0)])
    assert [(each.key, each.value, each.headers) for each in islice(consumer, 5)] == expected


def test_it_makes_a_topic_by_writing_to_it(broker, client):
    name = new_name()
    with closing(KafkaProducer(bootstrap_servers=broker.address, retries=20)) as producer:
        producer.send(name, b"first").get(PATIENCE_S)
    assert client.read_values(client.describe(name)[0]) == [b"first"]


def test_it_finds_offsets_and_seeks(client, consumer, partition):
    wanted, start = TopicPartition(partition.topic.name, 0), now_ms() - 1000
    client.append(partition, batch(*[Record(b"%d" % at, timestamp=start + at) for at in range(10)]))
    consumer.assign([wanted])
    assert consumer.beginning_offsets([wanted]) == {wanted: 0}
    assert consumer.end_offsets([wanted]) == {wanted: 10}
    assert consumer.offsets_for_times({wanted: start + 4})[wanted][:2] == (4, start + 4)
    assert consumer.offsets_for_times({wanted: start + 10}) == {wanted: None}
    consumer.seek(wanted, 7)
    assert [each.value for each in islice(consumer, 3)] == [b"7", b"8", b"9"]


def test_it_creates_lists_and_deletes_topics(broker):
    name = new_name()
    with closing(KafkaAdminClient(bootstrap_servers=broker.address)) as admin:
        admin.create_topics([NewTopic(name, 3, 1)])
        wait_until(lambda: name in admin.list_topics(), "the topic")
        assert len(admin.describe_topics([name])[0]["partitions"]) == 3
        with pytest.raises(TopicAlreadyExistsError):
            admin.create_topics([NewTopic(name, 3, 1)])
        admin.delete_topics([name])
        wait_until(lambda: name not in admin.list_topics(), "the topic to go")
