"""kcat works unchanged."""

import pytest
from harness.batches import CODEC_NAMES, CODECS, Record, batch, now_ms
from harness.client import new_name
from harness.kcat import Kcat
from harness.waiting import wait_until

LINES = [f"line {number} of some text that compresses well" for number in range(2000)]


@pytest.fixture
def kcat(broker):
    return Kcat(broker)


def test_it_lists_the_broker_and_its_topics(broker, kcat, topic):
    listing = kcat.metadata()
    assert [each["name"] for each in listing["brokers"]] == [broker.address]
    (found,) = [each for each in listing["topics"] if each["topic"] == topic.name]
    assert len(found["partitions"]) == 4


@pytest.mark.parametrize("codec", CODEC_NAMES)
def test_it_really_compresses_and_reads_back(client, kcat, partition, codec):
    kcat.produce(partition.topic.name, LINES, "-z", codec)
    # librdkafka leaves a batch uncompressed when that is smaller.
    assert max(client.read_batches(partition), key=lambda each: each.count).codec == codec
    assert kcat.consume(partition.topic.name) == LINES


def test_it_reads_every_codec(client, kcat, partition):
    client.append(partition, *[batch(codec.encode(), codec=codec) for codec in CODECS])
    assert kcat.consume(partition.topic.name) == list(CODECS)


@pytest.mark.parametrize("setting", ["acks=0", "acks=1", "acks=all", "enable.idempotence=true"])
def test_it_writes_with_every_guarantee(client, kcat, partition, setting):
    kcat.produce(partition.topic.name, LINES, "-X", setting, "-X", "batch.num.messages=50")
    wait_until(lambda: client.end_offset(partition) >= len(LINES), "all the records")
    assert client.read_values(partition) == [line.encode() for line in LINES]


def test_it_makes_a_topic_by_writing_to_it(kcat):
    name = new_name()
    kcat.produce(name, ["first"])
    assert kcat.consume(name) == ["first"]


def test_keys_and_headers_survive_over_several_partitions(client, kcat, topic):
    keyed = [f"key{number}:value{number}" for number in range(200)]
    kcat.produce(topic.name, keyed, "-K", ":", "-H", "origin=test")
    assert all(client.end_offset(each) for each in topic)
    read = kcat.consume(topic.name, "-f", r"%k:%s %h\n")
    assert sorted(read) == sorted(f"{line} origin=test" for line in keyed)


def test_it_starts_from_an_offset_the_end_or_a_time(client, kcat, partition):
    name, start = partition.topic.name, now_ms() - 1000
    client.append(partition, batch(*[Record(b"%d" % at, timestamp=start + at) for at in range(10)]))
    assert kcat.consume(name, "-o", "8") == ["8", "9"]
    assert kcat.consume(name, "-o", "-3") == ["7", "8", "9"]
    assert kcat.consume(name, "-o", f"s@{start + 9}") == ["9"]
    assert kcat("-Q", "-t", f"{name}:0:{start + 4}").split()[-1] == "4"
