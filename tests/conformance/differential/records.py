"""Batches good and bad are produced, fetched, looked up and trimmed."""

from collections import defaultdict
from dataclasses import dataclass, field

from harness import calls
from harness.apis import Fetch, InitProducerId, ListOffsets, Produce
from harness.batches import CODECS, CONTROL, Record, batch
from harness.topic_apis import DeleteRecords, DescribeLogDirs, OffsetForLeaderEpoch
from harness.topic_calls import delete_records, epoch_ends

from differential.compare import STARTED_MS
from differential.game import move

DAY_MS = 86_400_000
PAST_MS = STARTED_MS - DAY_MS
FUTURE_MS = STARTED_MS + DAY_MS
FIRST_SERVED_PRODUCE = 3
FIRST_PRODUCE_WITH_ZSTD = 7
TOPIC_SETTINGS = [
    {"cleanup.policy": "compact"},
    {"max.message.bytes": 400},
    {"message.timestamp.type": "LogAppendTime"},
    {"message.timestamp.before.max.ms": 60_000},
    {"min.insync.replicas": 2},
    {"index.interval.bytes": 1},
]
FAULTS = [
    {"crc": 1},
    {"base_offset": 5},
    {"count": 9},
    {"count": 0},
    {"last_offset_delta": 9},
    {"last_offset_delta": -1},
    {"attributes": CONTROL, "codec": "none"},
    {"producer_id": 10**9},
    {"max_timestamp": PAST_MS - 5},
    {"max_timestamp": PAST_MS + 5000},
    {"leader_epoch": 3},
]


@dataclass
class Producer:
    id: int
    epoch: int
    next_sequence: dict = field(default_factory=lambda: defaultdict(int))
    sent: list = field(default_factory=list)


class Logs:
    def __init__(self, game):
        self.ends = defaultdict(int)
        self.producers = []
        self.trimmed = set()
        game.create_topic("plain", 2)
        game.create_topic("special", 1, game.pick(*TOPIC_SETTINGS))

    def is_trimmed(self, partition):
        return (partition.topic.id, partition.index) in self.trimmed

    def offset(self, game, partition):
        end = self.ends[partition]
        return game.usually(game.random.randint(0, end), end, end + 1, 0, -1, -2, odds=0.25)


def leader_epoch(game):
    return game.usually(game.pick(-1, 0), 1, -2, odds=0.05)


def some_records(game):
    def record():
        return Record(
            value=game.usually(b"v" * game.pick(0, 1, 20, 150), None),
            key=game.usually(game.pick(b"k", b"l", b""), None),
            timestamp=game.usually(PAST_MS + game.random.randrange(1000), -1, FUTURE_MS, odds=0.02),
            headers=game.usually((), ((b"h", b"1"), (b"h", None))),
        )

    return [record() for _ in range(game.pick(1, 1, 2, 5))]


def send(game, records_by_partition, version=None, acks=None):
    version = version or game.version(Produce, since=FIRST_SERVED_PRODUCE)
    acks = acks or game.pick(1, -1)
    reply = game.play(calls.produce(records_by_partition, version=version, acks=acks))
    # Kafka may answer acks=1 before it has moved the high watermark.
    ends = game.play(calls.list_offsets(dict.fromkeys(records_by_partition, calls.LATEST)))
    by_key = {(t.name, each.index): each.offset for t in ends.topics for each in t.partitions}
    for partition in records_by_partition:
        game.memory(Logs).ends[partition] = max(0, by_key[partition.topic.name, partition.index])
    game.let_the_clock_tick()
    return reply


@move(Produce, times=90, also_in=["topics", "configs", "sessions"])
def produce(game):
    game.memory(Logs)
    version = game.version(Produce, since=FIRST_SERVED_PRODUCE)
    codecs = [each for each in CODECS if each != "zstd" or version >= FIRST_PRODUCE_WITH_ZSTD]

    def some_batch():
        fault = game.usually({}, *FAULTS, odds=0.2)
        return batch(*some_records(game), **{"codec": game.pick("none", *codecs)} | fault)

    batches = {each: some_batch() for each in game.partitions()}
    send(game, batches, version, acks=game.usually(None, 2, -2, odds=0.03))


@move(Produce, times=15)
def produce_misshapen(game):
    """One partition at a time, as Kafka refuses the whole request for these."""
    records = some_records(game)
    sound, zstd = batch(*records), batch(*records, codec="zstd")
    odd_headers = batch(*records, magic=3), batch(*records, length=5)
    send(game, {game.live_topic()[0]: game.pick(sound[:-1], sound * 2, b"", zstd, *odd_headers)})


@move(InitProducerId, times=6)
def new_producer(game):
    producers = game.memory(Logs).producers
    old = game.pick(*producers) if producers else Producer(-1, -1)
    request = InitProducerId(
        game.version(InitProducerId),
        producer_id=game.usually(-1, old.id, odds=0.3),
        producer_epoch=game.usually(-1, old.epoch, odds=0.3),
    )
    reply = game.play(request)
    if not reply.error:
        producers.append(Producer(reply.producer_id, reply.producer_epoch))


@move(Produce, times=90)
def produce_idempotently(game):
    producers = game.memory(Logs).producers
    while not producers:
        new_producer(game)
    producer = game.pick(*producers[:2])
    if producer.sent and game.chance(0.25):
        send(game, game.pick(*producer.sent[-12:]))
        return
    if game.chance(0.04):
        producer.epoch += 1
        producer.next_sequence.clear()
    partition, records = game.live_topic()[0], some_records(game)
    expected = producer.next_sequence[partition]
    header = {
        "producer_epoch": game.usually(producer.epoch, max(0, producer.epoch - 1), odds=0.05),
        "base_sequence": game.usually(expected, expected + 1, expected - 1, 0, 2**31 - 2),
    }

    def numbered(translate):
        return batch(*records, producer_id=translate("producer_id", producer.id), **header)

    producer.sent.append({partition: numbered})
    if not send(game, {partition: numbered}).partition.error:
        producer.next_sequence[partition] = (header["base_sequence"] + len(records)) % 2**31


def fetch_anything(game, **limits):
    logs = game.memory(Logs)
    request = calls.fetch(
        {each: logs.offset(game, each) for each in game.partitions()},
        version=game.version(Fetch),
        leader_epoch=leader_epoch(game),
        isolation_level=game.pick(0, calls.READ_COMMITTED),
        min_bytes=game.pick(0, 1, 10**6),
        **limits,
    )
    game.play(request)


@move(Fetch, times=45, also_in=["topics", "configs"])
def fetch(game):
    fetch_anything(game)


@move(Fetch, times=60)
def fetch_within_limits(game):
    """Only where the broker keeps the producer's bytes: two compressors give two sizes."""
    sizes = 0, 1, 100, 300, 1000, 1 << 20
    fetch_anything(game, max_bytes=game.pick(*sizes), partition_max_bytes=game.pick(*sizes))


@move(ListOffsets, times=66, also_in=["topics", "configs"])
def look_up(game):
    def time(partition):
        special = [0, *range(-7, 0)]
        if game.memory(Logs).is_trimmed(partition):
            special.remove(calls.MAX_TIMESTAMP)
        return game.pick(PAST_MS + game.random.randrange(1100), game.pick(*special))

    request = calls.list_offsets(
        {each: time(each) for each in game.partitions()},
        version=game.version(ListOffsets),
        leader_epoch=leader_epoch(game),
        isolation_level=game.pick(0, calls.READ_COMMITTED),
    )
    game.play(request)


@move(DeleteRecords, times=9, also_in=["topics", "sessions"])
def trim(game):
    logs = game.memory(Logs)
    offsets = {each: logs.offset(game, each) for each in game.partitions(most=2)}
    logs.trimmed |= {(each.topic.id, each.index) for each in offsets}
    game.play(delete_records(offsets, version=game.version(DeleteRecords)))


@move(DescribeLogDirs, times=12)
def describe_folders(game):
    whole = [each for each in game.partitions() if not game.memory(Logs).is_trimmed(each)]
    topics = [{"name": each.topic.name, "partitions": [each.index]} for each in whole]
    game.play(DescribeLogDirs(game.version(DescribeLogDirs), topics=topics))


@move(OffsetForLeaderEpoch, times=15, also_in=["topics"])
def find_epoch_ends(game):
    epochs = {each: game.pick(0, 0, 1, -1) for each in game.partitions()}
    version = game.version(OffsetForLeaderEpoch)
    game.play(epoch_ends(epochs, current=leader_epoch(game), version=version))
