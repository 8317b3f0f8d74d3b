"""What a restart keeps, after a clean stop and after kill -9."""

import contextlib
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.batches import batch, batches_in, now_ms
from harness.calls import LATEST, MAX_TIMESTAMP, delete_topics, list_offsets, metadata, produce
from harness.client import Client, Producer, succeeded
from harness.errors import Error
from harness.load import in_background
from harness.waiting import wait_until

SMALL_SEGMENTS = {"segment.bytes": 1 << 20}
either_way = pytest.mark.parametrize("how", ["stop", "kill"])


@either_way
def test_topics_and_records_outlive_a_restart(own_broker, how):
    client = own_broker.start()
    cluster_id = client.call(metadata()).cluster_id
    topic = client.create_topic(3, SMALL_SEGMENTS | {"max.message.bytes": 500_000})
    deleted = client.create_topic()
    succeeded(client.call(delete_topics(deleted.name)).topic)
    values = [bytes([number]) * 300_000 for number in range(8)]
    client.append(topic[1], *map(batch, values), acks=1)

    client = own_broker.restart(how)
    assert client.call(metadata()).cluster_id == cluster_id
    assert (client.describe(topic.name), client.describe(deleted.name)) == (topic, None)
    assert [client.read_values(each) for each in topic] == [[], values, []]
    assert client.append(topic[1], batch(b"next")) == [8]
    assert client.produce(topic[1], batch(bytes(500_000))).error == Error.MESSAGE_TOO_LARGE


@either_way
def test_each_start_takes_a_new_leader_epoch(own_broker, how):
    client = own_broker.start()
    partition, start = client.create_topic()[0], now_ms()
    epochs = []
    for offset in range(3):
        epochs.append(client.leader_epoch(partition))
        client.append(partition, batch(b"x", timestamp=start + offset))
        client = own_broker.restart(how)
    current = client.leader_epoch(partition)
    assert epochs[0] < epochs[1] < epochs[2] < current
    assert [each.leader_epoch for each in client.read_batches(partition)] == epochs
    assert [client.list_offset(partition, start + at).leader_epoch for at in range(3)] == epochs
    for epoch, error in [(epochs[2], Error.FENCED_LEADER_EPOCH), (current, Error.NONE)]:
        assert client.fetch(partition, leader_epoch=epoch).error == error
        assert client.list_offset(partition, LATEST, leader_epoch=epoch).error == error


class Writer:
    """An idempotent producer that keeps five requests in flight, and retries after a restart."""

    def __init__(self, client, topic, seed):
        self._noise = random.Random(seed)
        self._acks = [-1, 1][seed % 2]
        producer_id = client.new_producer().id
        self._producers = {each: Producer(producer_id) for each in topic}
        self._in_flight = []
        self.client = client
        self.acknowledged = {}

    def reconnect(self, broker):
        """Retries what was in flight, and waits for the outcome."""
        self.client = broker.connect()
        self.client.send(*map(self._request, self._in_flight))
        while self._in_flight:
            self._receive()

    def write_until_cut_off(self):
        with contextlib.suppress(ConnectionError):
            while True:
                partition = self._noise.choice(list(self._producers))
                value = self._noise.randbytes(self._noise.choice([20, 20, 3000, 90_000]))
                self._in_flight.append((partition, self._producers[partition].batch(value)))
                self.client.send(self._request(self._in_flight[-1]))
                if len(self._in_flight) == 5:
                    self._receive()

    def _request(self, write):
        return produce(dict([write]), acks=self._acks)

    def _receive(self):
        offset = succeeded(self.client.receive().partition).base_offset
        partition, records = self._in_flight.pop(0)
        self.acknowledged[partition, offset] = records


def interrupt(broker, how, workers, is_time):
    """Ends the broker while `workers` run, and starts it again once they have noticed."""
    with ThreadPoolExecutor(len(workers)) as pool:
        futures = [pool.submit(each) for each in workers]
        try:
            wait_until(lambda: is_time() or any(each.done() for each in futures), "progress")
        finally:
            getattr(broker, how)()
            # A DPDK port that has been killed resets nothing.
            broker.cut_off_clients()
    for each in futures:
        each.result()
    return broker.start()


@pytest.mark.parametrize(("how", "rounds"), [("kill", 6), ("stop", 2)])
def test_every_acknowledged_record_is_kept_once_whenever_the_broker_ends(own_broker, how, rounds):
    client = own_broker.start({"log.flush.offset.checkpoint.interval.ms": 30})
    topic, noise = client.create_topic(4, SMALL_SEGMENTS), random.Random(1)
    writers = [Writer(own_broker.connect(), topic, seed) for seed in range(4)]

    def acknowledged_count():
        return sum(len(writer.acknowledged) for writer in writers)

    for _ in range(rounds):
        goal = acknowledged_count() + noise.randrange(1, 400)
        work = [writer.write_until_cut_off for writer in writers]
        client = interrupt(own_broker, how, work, lambda goal=goal: acknowledged_count() >= goal)
        for writer in writers:
            writer.reconnect(own_broker)

    stored = {(each, one.base_offset): one for each in topic for one in client.read_batches(each)}
    assert len(stored) == acknowledged_count()
    for writer in writers:
        for place, records in writer.acknowledged.items():
            assert stored[place].is_copy_of(records)


def test_acknowledged_creations_and_deletions_survive_a_kill(own_broker):
    client, noise, outcomes = own_broker.start(), random.Random(1), {}

    def churn():
        with contextlib.suppress(ConnectionError):
            while True:
                topic = client.create_topic(3)
                client.append(topic[2], batch(topic.id.bytes))
                if noise.random() < 0.5:
                    outcomes[topic.name] = topic
                else:
                    succeeded(client.call(delete_topics(topic.name)).topic)
                    outcomes[topic.name] = None

    for _ in range(5):
        goal = len(outcomes) + noise.randint(1, 4)
        client = interrupt(own_broker, "kill", [churn], lambda goal=goal: len(outcomes) >= goal)
        assert {name: client.describe(name) for name in outcomes} == outcomes
    for topic in filter(None, outcomes.values()):
        assert client.read_values(topic[2]) == [topic.id.bytes]


def stamped(value, offset, **header):
    return batch(value, base_offset=offset, leader_epoch=0, **header)


TORN_TAILS = {
    "part of a header": stamped(b"torn", 2)[:30],
    "part of a batch": stamped(b"torn" * 5000, 2)[:9000],
    "a hole before a sound batch": stamped(b"torn", 2, crc=0) + stamped(b"after", 3),
    "the wrong offset": stamped(b"stale", 0),
    "noise": random.Random(1).randbytes(5000),
}


@pytest.mark.only("sockets", "many")
@pytest.mark.parametrize("tail", TORN_TAILS.values(), ids=TORN_TAILS)
def test_a_torn_tail_is_cut(own_broker, tail):
    client = own_broker.start()
    partition, kept = client.create_topic()[0], batch(b"one", b"two")
    client.append(partition, kept)
    own_broker.kill()
    (segment,) = own_broker.segments(partition)
    with segment.open("r+b") as file:
        file.seek(len(kept))
        file.write(tail)

    # As long as the torn batch, so that what lay behind that would now line up.
    assert own_broker.start().append(partition, batch(b"next")) == [2]
    assert own_broker.restart("kill").read_values(partition) == [b"one", b"two", b"next"]


@pytest.mark.only("sockets", "many")
def test_flushed_records_that_have_gone_stop_the_start(own_broker):
    client = own_broker.start()
    partition = client.create_topic()[0]
    client.append(partition, batch(b"one"), batch(b"two"))
    own_broker.stop()
    (segment,) = own_broker.segments(partition)
    damaged = segment.read_bytes()[:-10]
    segment.write_bytes(damaged)
    assert segment.name in own_broker.refusal()
    assert segment.read_bytes() == damaged


@pytest.mark.only("sockets", "many")
@pytest.mark.parametrize("damage", ["deleted", "overwritten"])
def test_derived_files_are_rebuilt(own_broker, damage):
    client = own_broker.start()
    partition, start = client.create_topic(configs=SMALL_SEGMENTS)[0], now_ms()
    producer = client.new_producer()
    batches = [producer.batch(bytes(50_000), timestamp=start + at) for at in range(50)]
    client.append(partition, *batches, acks=1)
    own_broker.stop()
    derived = set(own_broker.partition_folder(partition).iterdir())
    derived -= set(own_broker.segments(partition))
    assert derived
    for file in derived:
        noise = random.Random(1).randbytes(file.stat().st_size)
        file.unlink() if damage == "deleted" else file.write_bytes(noise)

    client = own_broker.start()
    for offset in range(50):
        assert batches_in(client.fetch(partition, offset, max_bytes=1).records)[0].is_copy_of(
            batches[offset]
        )
        assert client.list_offset(partition, start + offset).offset == offset
    assert client.list_offset(partition, MAX_TIMESTAMP).offset == 49
    assert client.append(partition, batches[-1]) == [49]


@pytest.mark.only("sockets")
def test_a_starting_broker_never_shows_a_topic_as_unknown_or_shorter(own_broker):
    client = own_broker.start()
    topic, answers = client.create_topic(16), []
    for each in topic:
        client.append(each, batch(*[bytes(50_000)] * 10), acks=1)
    own_broker.kill()

    def ask(broker):
        with contextlib.suppress(ConnectionRefusedError), Client(broker.host, broker.port) as early:
            assert early.describe(topic.name) == topic
            ends = early.call(list_offsets(dict.fromkeys(topic, LATEST))).all_partitions
            assert [(each.error, each.offset) for each in ends] == [(Error.NONE, 10)] * 16
            answers.append(ends)

    with in_background(ask, [own_broker]) as load:
        own_broker.start()
        load.wait_until(lambda: answers, "an answer")
