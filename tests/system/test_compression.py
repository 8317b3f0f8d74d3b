"""compression.type: a topic's batches are stored in its codec, whatever the producer used."""

import random

import pytest
from harness.batches import CODEC_NAMES, CODECS, HEADER, XERIAL_MAGIC, Record, batch, now_ms
from harness.calls import delete_topics, produce
from harness.client import succeeded
from harness.errors import Error
from harness.probes import cpu_seconds, heap_bytes
from harness.tracing import flushes_held
from harness.waiting import wait_until

one_rig = pytest.mark.only("sockets", "many")

MIB = 1 << 20


def partition_in(client, codec, configs=None):
    name = "uncompressed" if codec == "none" else codec
    return client.create_topic(configs={"compression.type": name} | (configs or {}))[0]


def prose(size, seed=1):
    """Bytes that compress, and better at a higher level."""
    dice = random.Random(seed)
    words = [dice.randbytes(dice.randint(1, 4)).hex().encode() for _ in range(500)]
    return b" ".join(dice.choices(words, k=size // 4))[:size]


@pytest.mark.only("many")
@pytest.mark.parametrize("target", CODEC_NAMES)
def test_every_codec_is_stored_as_the_topic_says(client, target):
    partition, now = partition_in(client, target), now_ms()
    records = [
        Record(prose(200_000), b"key", now - 5, ((b"header", b"value"),)),
        Record(None, b"", now),
        Record(b"", None, now - 9),
    ]
    sent = [batch(*records, codec=codec) for codec in CODECS]
    client.append(partition, *sent)

    stored = list(client.read_batches(partition))
    assert [each.codec for each in stored] == [target] * len(sent)
    for each, original, codec in zip(stored, sent, CODECS.values(), strict=True):
        assert [vars(record) | {"offset": None} for record in each.records] == list(
            map(vars, records)
        )
        assert each.max_timestamp == now
        if codec.number == CODECS[target].number:
            assert each.is_copy_of(original)
    if target == "snappy":
        assert stored[0].data[HEADER.size :].startswith(XERIAL_MAGIC)


@one_rig
def test_a_rewritten_batch_keeps_its_producer_and_is_stored_once(client):
    partition, producer = partition_in(client, "gzip"), client.new_producer()
    first, second = producer.batch(b"a", b"b", codec="lz4"), producer.batch(b"c")
    assert client.append(partition, first, second, first) == [0, 2, 0]
    stored = [(each.producer_id, each.base_sequence) for each in client.read_batches(partition)]
    assert stored == [(producer.id, 0), (producer.id, 2)]


@one_rig
@pytest.mark.parametrize("acks", [1, -1])
def test_pipelined_batches_keep_their_order_across_rolls(client, acks):
    partition = partition_in(client, "none", {"segment.bytes": MIB})
    values = [b"%03d" % number * 30_000 for number in range(60)]
    codecs = ["zstd", "none", "lz4"] * 20
    sent = [batch(value, codec=codec) for value, codec in zip(values, codecs, strict=True)]
    client.send(*[produce({partition: each}, acks=acks) for each in sent])
    assert [succeeded(each.partition).base_offset for each in client.receive_all()] == [*range(60)]
    assert client.read_values(partition) == values


@one_rig
def test_max_message_bytes_applies_before_and_after(client):
    limit = {"max.message.bytes": 1000}
    grows, shrinks = partition_in(client, "none", limit), partition_in(client, "gzip", limit)
    assert client.produce(grows, batch(bytes(5000), codec="gzip")).error == Error.MESSAGE_TOO_LARGE
    assert client.produce(shrinks, batch(bytes(5000))).error == Error.MESSAGE_TOO_LARGE

    exact = 1000 - (len(batch(bytes(900))) - 900)
    over = client.produce(grows, batch(bytes(exact + 1), codec="zstd"))
    assert (over.error, over.base_offset) == (Error.MESSAGE_TOO_LARGE, -1)
    assert client.append(grows, batch(bytes(exact), codec="zstd")) == [0]


@one_rig
@pytest.mark.parametrize(
    ("codec", "low", "high"), [("gzip", 1, 9), ("lz4", 9, 17), ("zstd", -5, 19)]
)
def test_a_higher_level_stores_less(client, codec, low, high):
    def stored_bytes(level):
        partition = partition_in(client, codec, {f"compression.{codec}.level": level})
        client.append(partition, batch(text))
        assert client.read_values(partition) == [text]
        return len(client.fetch(partition).records)

    text = prose(100_000)
    assert stored_bytes(high) < 0.95 * stored_bytes(low)


@one_rig
@pytest.mark.differs_from_kafka("it watches a thread of ours")
def test_a_helper_rewrites_large_batches_and_their_topic_may_go_meanwhile(broker, client):
    partition = partition_in(client, "zstd", {"compression.zstd.level": 19})
    before = cpu_seconds(broker, "helper-codec")
    client.send(*[produce({partition: batch(prose(500_000))})] * 20)
    wait_until(lambda: cpu_seconds(broker, "helper-codec") > before + 0.01, "the helper's work")
    broker.connect().call(delete_topics(partition.topic.name))
    errors = {each.partition.error for each in client.receive_all()}
    gone = {Error.UNKNOWN_TOPIC_OR_PARTITION, Error.UNKNOWN_TOPIC_ID, Error.NOT_LEADER_OR_FOLLOWER}
    assert errors & gone and errors <= {Error.NONE, *gone}


@one_rig
@pytest.mark.unsanitized("it measures memory")
def test_batches_that_grow_hold_no_memory_while_they_wait_for_a_flush(own_broker):
    client = own_broker.start()
    partition, count = partition_in(client, "none"), 100
    small = batch(bytes(1_000_000), codec="zstd")
    client.append(partition, small)
    before = heap_bytes(own_broker)
    with flushes_held(own_broker):
        client.send(*[produce({partition: small})] * count)
        (segment,) = own_broker.segments(partition)
        wait_until(
            lambda: holds_batch_at(segment, count * len(batch(bytes(1_000_000)))), "the writes"
        )
        assert heap_bytes(own_broker) - before < 30 * MIB
    assert not any(each.partition.error for each in client.receive_all())


def holds_batch_at(segment, position):
    with segment.open("rb") as file:
        file.seek(position)
        return any(file.read(HEADER.size))


def test_max_decompressed_message_bytes_bounds_each_compressed_record(client):
    [partition] = client.create_topic(1, {"max.decompressed.message.bytes": 1000})
    client.append(partition, batch(bytes(900), bytes(900), codec="gzip"), batch(bytes(2000)))
    refused = client.produce(partition, batch(b"small", bytes(1100), codec="gzip"))
    assert refused.error == Error.INVALID_RECORD
    assert client.end_offset(partition) == 3
