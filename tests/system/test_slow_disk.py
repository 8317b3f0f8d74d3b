"""A disk that lags: producers wait for it, and nothing else does."""

import random
import re
from collections import defaultdict

import pytest
from harness.batches import batch, values_in
from harness.calls import delete_topics, metadata, produce
from harness.classic import Group
from harness.client import succeeded
from harness.errors import Error
from harness.load import in_background
from harness.tracing import FLUSHES, HOLD, flushes_held, traced
from harness.waiting import wait_until

pytestmark = pytest.mark.only("sockets", "many")

SETTINGS = {
    "log.flush.offset.checkpoint.interval.ms": 3_600_000,
    "offsets.topic.num.partitions": 1,
    "group.initial.rebalance.delay.ms": 0,
}
PAGE_BYTES = 4096
LARGE = batch(bytes(100_000))


def start_with_kernel_figures(broker, throttled_from_bytes, dirty_bytes=0, settings=None):
    """Starts it where /proc/vmstat is a file of ours."""
    figures = {
        "nr_free_pages": 1 << 40,
        "nr_dirty": dirty_bytes,
        "nr_dirty_threshold": throttled_from_bytes,
        "nr_dirty_background_threshold": throttled_from_bytes,
    }
    path = broker.folder / "vmstat"
    path.write_text("".join(f"{name} {count // PAGE_BYTES}\n" for name, count in figures.items()))
    script = 'mount --bind "$0" /proc/vmstat && exec "$@"'
    return broker.start(
        SETTINGS | (settings or {}), prefix=["unshare", "-m", "sh", "-c", script, path]
    )


class Bystanders:
    """A consumer on every worker, and a member of a group."""

    def __init__(self, broker):
        self.client = broker.connect()
        self.topic = self.client.create_topic(broker.worker_count)
        for partition in self.topic:
            self.client.append(partition, batch(b"cached"))
        (self.member,) = Group(broker).of(1)

    def expect_service(self):
        for partition in self.topic:
            assert values_in(self.client.fetch(partition).records)[0] == b"cached"
        assert self.member.heartbeat() == Error.NONE
        assert self.client.call(metadata(self.topic.name)).topic.error == Error.NONE


def test_after_a_stall_only_producers_wait_for_the_disk(own_broker):
    client = own_broker.start(SETTINGS)
    bystanders = Bystanders(own_broker)
    partition = bystanders.topic[0]
    with traced(own_broker, "pwritev", "delay_enter=200ms"):
        client.append(partition, batch(b"stalled"), acks=1)
    with traced(own_broker, f"pwritev,fallocate,{FLUSHES}", HOLD) as trace:
        client.send(*(produce({partition: batch(value)}, acks=1) for value in (b"a", b"b")))
        trace.wait_for(".log>")
        bystanders.expect_service()
        assert client.is_silent()
        assert {call.thread for call in trace.calls} == {"helper-write"}
    assert [succeeded(reply.partition).base_offset for reply in client.receive_all()] == [2, 3]
    assert client.read_values(partition) == [b"cached", b"stalled", b"a", b"b"]


@pytest.mark.parametrize("limit", ["setting", "kernel"])
def test_producers_wait_at_the_limit_of_unflushed_bytes(own_broker, limit):
    share_bytes = 600_000
    total_bytes = share_bytes * own_broker.worker_count
    if limit == "setting":
        client = own_broker.start(SETTINGS | {"log.unflushed.max.bytes": total_bytes})
    else:
        client = start_with_kernel_figures(own_broker, total_bytes * 4 // 3)
    bystanders = Bystanders(own_broker)
    partition = client.create_topic()[0]
    fitting = share_bytes // len(LARGE) + 1
    with flushes_held(own_broker) as trace:
        client.append(partition, *[LARGE] * fitting, acks=1)
        trace.wait_for(str(own_broker.segments(partition)[0]))
        client.send(produce({partition: LARGE}, acks=1))
        bystanders.expect_service()
        assert client.is_silent()
        assert bystanders.client.end_offset(partition) == fitting
    assert succeeded(client.receive().partition).base_offset == fitting


def test_steady_writing_is_checkpointed_by_its_bytes(own_broker):
    client = own_broker.start(SETTINGS | {"log.unflushed.max.bytes": 1 << 20})
    partition = client.create_topic()[0]
    client.append(partition, *[LARGE] * 5, acks=1)
    assert (own_broker.partition_folder(partition) / "checkpoint").exists()


def test_helpers_write_all_that_is_acknowledged_when_the_kernel_is_near_to_throttling(own_broker):
    client = start_with_kernel_figures(own_broker, 1 << 20, dirty_bytes=1 << 20)
    plain = client.create_topic(2, {"segment.bytes": 1 << 20})
    rewritten = client.create_topic(1, {"compression.type": "lz4"})
    acknowledged = defaultdict(dict)

    def write(producer):
        connection, choices = producer
        partition = choices.choice([*plain, *rewritten])
        values = [choices.randbytes(choices.choice([10, 20_000, 90_000])) for _ in range(4)]
        acks = [choices.choice([1, -1]) for _ in values]
        connection.send(
            *(produce({partition: batch(v)}, acks=a) for v, a in zip(values, acks, strict=True))
        )
        offsets = [succeeded(reply.partition).base_offset for reply in connection.receive_all()]
        assert offsets == sorted(offsets)
        acknowledged[partition].update(zip(offsets, values, strict=True))

    with traced(own_broker, "pwritev") as trace:
        client.append(plain[0], batch(b"first"))
    acknowledged[plain[0]][0] = b"first"
    assert {call.thread for call in trace.calls if ".log>" in call.rest} == {"helper-write"}

    producers = [(own_broker.connect(), random.Random(seed)) for seed in range(4)]
    with in_background(write, producers) as load:
        load.wait_until(lambda: len(own_broker.segments(plain[0])) > 2, "two rolls")
    client = own_broker.restart("kill")
    for partition, values in acknowledged.items():
        assert dict(enumerate(client.read_values(partition))) == values


def test_a_topic_may_be_deleted_while_a_helper_writes_to_it(own_broker):
    client = start_with_kernel_figures(own_broker, 1 << 30, dirty_bytes=1 << 30)
    [partition] = client.create_topic()
    producer = own_broker.connect()
    with traced(own_broker, "pwritev", HOLD) as trace:
        producer.send(*[produce({partition: LARGE}, acks=1)] * 2)
        trace.wait_for(".log>")
        client.send(delete_topics(partition.topic.name))
        assert all(reply.partition.error for reply in producer.receive_all())
    succeeded(client.receive().topic)
    wait_until(lambda: not own_broker.partition_folder(partition).exists(), "its folder to go")


def test_a_long_recovery_logs_its_progress_and_is_not_repeated(own_broker):
    client = own_broker.start(SETTINGS)
    topic = client.create_topic(2)
    client.append(topic[0], batch(b"replayed"), acks=1)
    own_broker.kill()
    slowed = ["-P", own_broker.segments(topic[0])[0], "--inject=lseek:delay_enter=1100ms:when=1"]
    prompt = {"log.flush.offset.checkpoint.interval.ms": 1}
    own_broker.start(prompt, prefix=["strace", "-Df", "-o", own_broker.folder / "trace", *slowed])
    assert f"recovering {topic.name}-0: read 1 of 1 segments" in own_broker.log
    assert re.search(r"recovered \d of 2 partitions", own_broker.log)
    wait_until((own_broker.partition_folder(topic[0]) / "checkpoint").exists, "a checkpoint")
    own_broker.kill()
