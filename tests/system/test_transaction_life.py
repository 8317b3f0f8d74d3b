"""The transaction coordinator at a slow or failing disk, at a kill, and at its limits."""

import signal
import struct

import pytest
from harness.batches import Record, batch, batches_in, now_ms
from harness.calls import delete_topics, metadata
from harness.client import frame, succeeded
from harness.errors import Error
from harness.offsets import committed, restart_with_batches
from harness.tracing import FLUSHES, flushes_held, traced
from harness.transactions import (
    GROUP_KEY,
    STATE_TOPIC,
    TransactionalProducer,
    committed_values,
    find_coordinator,
    list_transactions,
    marker_request,
    markers_in,
    new_transactional,
)
from harness.waiting import wait_until

pytestmark = pytest.mark.only("sockets", "many")
both_versions = pytest.mark.parametrize("version", [1, 2])

SETTINGS = {"transaction.state.log.num.partitions": 1, "offsets.topic.num.partitions": 1}
LAST_EPOCH = 32766
EMPTY, ONGOING = 0, 1
LITTLE_MEMORY = {"memory.limit.bytes": 16 << 20, "socket.request.max.bytes": 1 << 20}


def written_markers(broker, partition):
    """From the files, so flushed or not."""
    files = broker.segments(partition)
    return markers_in(each for file in files for each in batches_in(file.read_bytes()))


def string(text):
    return struct.pack(">h", len(text)) + text.encode()


def idle_record(transactional_id, producer_id, epoch=0, age_ms=0):
    """In the oldest of Kafka's layouts, as is the next."""
    times = now_ms() - age_ms, -1
    value = struct.pack(">hqhibiqq", 0, producer_id, epoch, 60_000, EMPTY, -1, *times)
    return Record(value, bytes(2) + string(transactional_id))


def open_record(transactional_id, producer_id, topic_names, age_ms=0):
    """Of a transaction in the first partition of each topic."""
    head = struct.pack(">hqhibi", 0, producer_id, 0, 2**31 - 1, ONGOING, len(topic_names))
    topics = b"".join(string(name) + struct.pack(">ii", 1, 0) for name in topic_names)
    times = struct.pack(">qq", *[now_ms() - age_ms] * 2)
    return Record(head + topics + times, bytes(2) + string(transactional_id))


def holder_of(client, transactional_id, producer_id):
    producer = TransactionalProducer(client, transactional_id, version=1)
    producer.id, producer.epoch = producer_id, 0
    return producer


def start_with(broker, records, settings=None):
    client = broker.start(SETTINGS | (settings or {}))
    new_transactional(client, "first")
    return restart_with_batches(broker, client, client.describe(STATE_TOPIC)[0], [records])


def listed(client):
    return {each.transactional_id for each in succeeded(list_transactions(client)).transactions}


class Jam:
    """A transaction in two partitions. Inside `disk_full`, only `free` can take its marker."""

    def __init__(self, broker, version=2):
        self.broker = broker
        client = broker.start(SETTINGS)
        self.free = client.create_topic()[0]
        self.stuck = client.create_topic(configs={"segment.bytes": 1 << 20})[0]
        self.producer = new_transactional(client, version=version)
        self.producer.send(self.free, b"first")
        self.producer.send(self.stuck, b"first")
        room = (1 << 20) - len(next(client.read_batches(self.stuck)).data)
        client.append(self.stuck, batch(bytes(room - 100)))

    def disk_full(self):
        return traced(self.broker, "fallocate", "error=ENOSPC")

    def end(self, committed):
        succeeded(self.producer.end(committed))
        wait_until(lambda: len(self.producer.describe().topics) == 1, "the first marker")
        assert self.producer.describe().state == ("PrepareCommit" if committed else "PrepareAbort")


def test_each_id_has_kafkas_partition_of_a_topic_that_the_first_search_makes(own_broker):
    client = own_broker.start()
    assert listed(client) == set()
    assert client.call(TransactionalProducer(client).init_request()).error == Error.NOT_COORDINATOR
    new_transactional(client, "a")
    log = client.describe(STATE_TOPIC)
    assert log.partition_count == 50
    assert [each.index for each in log if client.end_offset(each)] == [ord("a") % 50]
    assert client.call(delete_topics(STATE_TOPIC)).topic.error == Error.INVALID_REQUEST
    assert client.produce(log[0], batch(Record(b"x", b"k"))).error == Error.INVALID_TOPIC_EXCEPTION


def test_no_step_starts_before_the_last_is_on_disk(own_broker):
    client = own_broker.start(SETTINGS)
    joined, ended, aborted = client.create_topic(3)
    joiner, ender, hanging, bumper = [new_transactional(own_broker.connect()) for _ in range(4)]
    ender.send(ended, b"x")
    hanging.version = 1
    hanging.send(aborted, b"x")
    requests = {
        joiner: joiner.produce_request(joined, b"x"),
        ender: ender.end_request(True),
        hanging: marker_request(hanging, aborted),
        bumper: bumper.init_request(),
    }
    with flushes_held(own_broker):
        for producer, request in requests.items():
            producer.client.send(request)
        assert all(each.client.is_silent() for each in requests)
        succeeded(client.call(metadata(joined.topic.name)).topic)
        assert not any(batches_in(each.read_bytes()) for each in own_broker.segments(joined))
        assert written_markers(own_broker, ended) == []
    succeeded(joiner.client.receive().partition)
    succeeded(ender.client.receive())
    succeeded(hanging.client.receive().markers[0].partition)
    succeeded(bumper.client.receive())


@both_versions
def test_an_open_transaction_and_a_bump_outlive_a_kill(own_broker, version):
    client = own_broker.start(SETTINGS)
    partition = client.create_topic()[0]
    producer, bumper = new_transactional(client, version=version), new_transactional(client)
    producer.send(partition, b"first")
    succeeded(producer.end(True))
    producer.send(partition, b"second")
    producer.send_offsets("group", {partition: 7})
    succeeded(bumper.twin().init())

    client = producer.client = bumper.client = own_broker.restart("kill")
    assert succeeded(bumper.init()).producer_epoch == 1
    assert producer.describe().state == "Ongoing"
    assert committed_values(client, partition) == [b"first"]
    producer.send(partition, b"third")
    producer.commit()
    assert committed_values(client, partition) == [b"first", b"second", b"third"]
    assert committed(client, "group") == {(partition.topic.name, 0): 7}


@pytest.mark.parametrize(
    ("version", "commits", "how"),
    [
        (1, True, "kill"),
        (2, False, "kill"),
        pytest.param(2, True, "stop", marks=pytest.mark.unsanitized("LSan fails under strace")),
    ],
)
def test_a_start_finishes_a_transaction_that_has_only_some_markers(
    own_broker, version, commits, how
):
    jam = Jam(own_broker, version)
    producer, retrier = jam.producer, jam.producer.twin()
    with jam.disk_full():
        jam.end(commits)
        getattr(own_broker, how)()
    assert written_markers(own_broker, jam.stuck) == []

    client = producer.client = retrier.client = own_broker.start()
    wait_until(lambda: written_markers(own_broker, jam.stuck), "the marker, unasked")
    assert succeeded(retrier.twin().end(commits)).error == Error.NONE
    assert retrier.end(not commits).error == Error.INVALID_TXN_STATE
    for each in (jam.free, jam.stuck):
        assert (b"first" in committed_values(client, each)) == commits

    producer.send(jam.free, b"second")
    client = producer.client = own_broker.restart("kill")
    assert producer.describe().state == "Ongoing"
    assert b"second" not in committed_values(client, jam.free)
    producer.commit()
    assert b"second" in committed_values(client, jam.free)


def test_a_marker_is_sent_until_it_is_taken_and_the_next_transaction_waits(own_broker):
    jam = Jam(own_broker)
    producer = jam.producer
    with jam.disk_full():
        jam.end(True)
        request = producer.add_request(jam.free)
        producer.client.send(request)
        assert producer.client.receive().partition.error == Error.CONCURRENT_TRANSACTIONS
        own_broker.wait_for_log(f'cannot end the transaction of "{producer.transactional_id}"')
    producer.send(jam.free, b"second")
    assert b"first" in committed_values(producer.client, jam.stuck)
    assert written_markers(own_broker, jam.free) == [("commit", 1)]


def test_a_partition_that_is_offline_gets_its_marker_when_it_is_back(own_broker):
    folders = f"{own_broker.data},{own_broker.folder / 'second'}"
    client = own_broker.start(SETTINGS | {"log.dirs": folders})
    producer = new_transactional(client)
    partition = client.create_topic()[0]
    producer.send(partition, b"x")
    with traced(own_broker, FLUSHES, "error=EIO"):
        assert client.produce(partition, batch(b"unlucky")).error != Error.NONE
    succeeded(producer.end(True))
    own_broker.wait_for_log("cannot end the transaction")
    assert producer.describe().state == "PrepareCommit"
    producer.client = own_broker.restart("kill")
    producer.wait_for_state("CompleteCommit")
    assert committed_values(producer.client, partition)[0] == b"x"


def test_a_verdict_that_cannot_be_flushed_is_not_acknowledged_and_marks_nothing(own_broker):
    client = own_broker.start(SETTINGS)
    partition = client.create_topic()[0]
    producer = new_transactional(client)
    producer.send(partition, b"x")
    with traced(own_broker, FLUSHES, "error=EIO"):
        assert client.call(producer.end_request(True)).error == Error.NOT_COORDINATOR
    assert written_markers(own_broker, partition) == []
    producer.client = own_broker.restart("kill")
    producer.commit()
    assert committed_values(producer.client, partition) == [b"x"]


def test_a_stop_answers_whatever_waits(own_broker):
    client = own_broker.start(SETTINGS)
    partition = client.create_topic()[0]
    ender, joiner = [new_transactional(own_broker.connect()) for _ in range(2)]
    ender.send(partition, b"x")
    with flushes_held(own_broker) as trace:
        ender.client.send(ender.end_request(True))
        trace.wait_for_flush_of(STATE_TOPIC)
        joiner.client.send(joiner.produce_request(partition, b"y"))
        assert ender.client.is_silent()
        own_broker.process.send_signal(signal.SIGTERM)
        own_broker.wait_for_log("stopping")
    succeeded(ender.client.receive())
    ender.client = own_broker.restart("stop")
    ender.wait_for_state("CompleteCommit")
    assert committed_values(ender.client, partition) == [b"x"]


def test_when_epochs_run_out_a_producer_gets_a_new_id_and_is_not_fenced(own_broker):
    names = ["ends", "bumps", "is replaced", "times out"]
    records = [idle_record(name, 10**9 + at, LAST_EPOCH - 1) for at, name in enumerate(names)]
    prompt = {"transaction.abort.timed.out.transaction.cleanup.interval.ms": 1}
    client = start_with(own_broker, records, prompt)
    partition = client.create_topic()[0]
    ender, bumper, replaced = [new_transactional(client, name) for name in names[:3]]
    sleeper = new_transactional(client, names[3], timeout_ms=1)
    assert {each.epoch for each in (ender, bumper, replaced, sleeper)} == {LAST_EPOCH}
    late_ender, late_bumper = ender.twin(), bumper.twin()

    ender.send(partition, b"old id")
    ender.commit()
    succeeded(bumper.init())
    assert (ender.epoch, bumper.epoch) == (0, 0) and max(ender.id, bumper.id) < 10**9
    replaced.send(partition, b"dropped")
    assert new_transactional(client, names[2]).id < 10**9
    assert replaced.init().error == Error.PRODUCER_FENCED
    sleeper.add(partition)
    sleeper.wait_for_state("CompleteAbort")
    assert succeeded(sleeper.init()).producer_id < 10**9

    client = ender.client = late_ender.client = late_bumper.client = own_broker.restart("kill")
    assert succeeded(late_ender.twin().end(True)).producer_id == ender.id
    assert succeeded(late_bumper.init()).producer_id == bumper.id
    ender.send(partition, b"new id")
    assert late_ender.end(True).error == Error.INVALID_PRODUCER_ID_MAPPING
    ender.commit()
    assert committed_values(client, partition) == [b"old id", b"new id"]
    assert written_markers(own_broker, partition)[0] == ("commit", LAST_EPOCH + 1)


def test_idle_ids_expire_and_open_transactions_time_out_across_a_start(own_broker):
    hour_ms = 3_600_000
    hourly = {
        "transactional.id.expiration.ms": hour_ms,
        "transaction.remove.expired.transaction.cleanup.interval.ms": 20,
        "transaction.abort.timed.out.transaction.cleanup.interval.ms": 2**31 - 1,
    }
    records = [idle_record(f"old-{at}", 10**9 + at, age_ms=hour_ms + 1) for at in range(2000)]
    client = start_with(own_broker, [*records, idle_record("recent", 7, age_ms=60_000)], hourly)
    wait_until(lambda: listed(client) == {"first", "recent"}, "the old ids to expire")
    partition = client.create_topic()[0]
    producer = new_transactional(client, "open", timeout_ms=1)
    producer.send(partition, b"dropped")

    own_broker.settings["transactional.id.expiration.ms"] = 1
    client = producer.client = own_broker.restart("kill")
    wait_until(lambda: listed(client) == {"open"}, "every idle id to expire")
    assert producer.describe().state == "Ongoing"

    own_broker.settings["transaction.abort.timed.out.transaction.cleanup.interval.ms"] = 1
    client = producer.client = own_broker.restart("kill")
    wait_until(lambda: listed(client) == set(), "the abort, and then the expiry")
    assert written_markers(own_broker, partition) == [("abort", 1)]
    assert producer.end(False).error == Error.INVALID_PRODUCER_ID_MAPPING

    own_broker.settings["transactional.id.expiration.ms"] = 2**31 - 1
    assert listed(own_broker.restart("kill")) == set()


def test_when_memory_is_full_new_ids_wait_and_old_ones_work(own_broker):
    client = own_broker.start(SETTINGS | LITTLE_MEMORY)
    partition = client.create_topic()[0]
    old = new_transactional(client)

    def ask(number):
        return client.call(TransactionalProducer(client, f"{number:30000}").init_request()).error

    refused = next(number for number in range(40) if ask(number) != Error.NONE)
    assert refused >= 20 and ask(refused) == Error.COORDINATOR_NOT_AVAILABLE
    assert "raise memory.limit.bytes" in own_broker.log
    assert ask(0) == Error.NONE
    old.send(partition, b"x")
    old.commit()


def test_when_memory_is_full_the_longest_idle_ids_make_room_for_good(own_broker):
    day_ms = 86_400_000
    idle = [f"{number:30000}" for number in range(25)]
    records = [
        idle_record(name, 10**9 + at, age_ms=day_ms + at * 1000) for at, name in enumerate(idle)
    ]
    records += [
        open_record("open", 10**8, ["gone"], age_ms=2 * day_ms),
        idle_record("woken", 10**8 + 1, age_ms=2 * day_ms),
    ]
    client = start_with(own_broker, records, LITTLE_MEMORY)
    partition = client.create_topic()[0]
    woken = holder_of(client, "woken", 10**8 + 1)
    woken.send(partition, b"x")

    def ask(number):
        return TransactionalProducer(client, f"{number:<30000}").init_request()

    succeeded(client.call(ask(0)))
    assert listed(client) >= set(idle[:-1]) and idle[-1] not in listed(client)
    refused = next(number for number in range(40) if client.call(ask(number)).error)
    kept = listed(client)
    assert refused >= len(idle) and kept.isdisjoint(idle) and kept > {"first", "open", "woken"}
    assert holder_of(client, idle[0], 10**9).end(False).error == Error.INVALID_PRODUCER_ID_MAPPING
    woken.commit()
    assert listed(own_broker.restart("kill")) == kept


def test_a_transaction_grows_no_larger_than_the_smallest_segment_can_record(own_broker):
    longest_id, entry_bytes = "i" * 32767, 12 + 244
    names = [f"{number:0244}" for number in range((900 << 10) // entry_bytes - 1)]
    client = start_with(
        own_broker,
        [open_record(longest_id, 10**9, names)],
        {"transaction.state.log.segment.bytes": 1 << 20},
    )
    topic = client.create_topic(2, name="t" * 244)
    producer = holder_of(client, longest_id, 10**9)
    producer.send(topic[0], b"the last that fits")
    assert producer.add(topic[1]) == [Error.TRANSACTION_ABORTABLE]
    assert producer.produce(topic[1], b"x", version=12).error == Error.TRANSACTION_ABORTABLE

    producer.client = own_broker.restart("kill")
    producer.commit()
    assert committed_values(producer.client, topic[0]) == [b"the last that fits"]
    producer.send(topic[1], b"in the next")


def test_requests_about_over_100_000_items_close_their_connection_and_change_nothing(own_broker):
    names = [f"{number}" for number in range(1000)]
    client = start_with(own_broker, [open_record("wide", 10**9, names)])
    partition = client.create_topic()[0]
    producer = holder_of(client, "wide", 10**9)
    assert len(producer.describe().topics) == len(names)

    # By hand, since the harness takes seconds to encode so many.
    count, count_as_varint = 100_001, b"\xa2\x8d\x06"
    markers = struct.pack(">hhihiqh?i", 27, 0, 1, -1, 1, producer.id, 0, False, 1)
    markers += string(partition.topic.name) + count.to_bytes(4) + bytes(4 * count + 4)
    addition = b"\x05wide" + struct.pack(">qh?", producer.id, 0, False) + b"\x01\x00"
    additions = struct.pack(">hhihx", 24, 4, 1, -1) + count_as_varint + addition * count + b"\x00"
    descriptions = struct.pack(">hhihxB", 65, 0, 1, -1, 102) + b"\x05wide" * 101 + b"\x00"
    for body, reason in [
        (markers, "too many markers"),
        (additions, "too many transactions"),
        (descriptions, "too many partitions"),
    ]:
        greedy = own_broker.connect()
        greedy.socket.sendall(frame(body))
        assert greedy.is_hung_up()
        assert reason in own_broker.log
    assert client.end_offset(partition) == 0
    producer.commit()


def test_a_pattern_that_is_slow_on_each_of_a_few_ids_runs_out_of_time(own_broker):
    ids = [f"{'a' * 32000}-{number}" for number in range(60)]
    client = start_with(own_broker, [idle_record(name, 10**9 + at) for at, name in enumerate(ids)])
    # Each of its few steps runs to the end of the id.
    reply = list_transactions(client, pattern=".*?a*[bc]")
    assert reply.error == Error.INVALID_REGULAR_EXPRESSION
    assert "takes too long" in own_broker.log
    assert len(succeeded(list_transactions(client, pattern="a*-1.")).transactions) == 10


def test_the_longest_timeout_and_verification_are_settings(own_broker):
    lax = {"transaction.max.timeout.ms": 50_000, "transaction.partition.verification.enable": False}
    client = own_broker.start(SETTINGS | lax)
    partition = client.create_topic()[0]
    find_coordinator(client, "any")
    assert TransactionalProducer(client).init().error == Error.INVALID_TRANSACTION_TIMEOUT
    producer = new_transactional(client, version=1, timeout_ms=50_000)
    succeeded(producer.produce(partition, b"hanging"))
    assert producer.describe().state == "Empty"
    find_coordinator(client, "group", GROUP_KEY)
    assert producer.commit_offsets("group", {partition: 1}) == [Error.TRANSACTION_ABORTABLE]


def test_two_phase_commit_is_refused_by_name(own_broker):
    key = "transaction.two.phase.commit.enable"
    assert key in own_broker.refusal({key: "true"})
