"""Thousands of clients that misbehave neither exhaust the broker's memory nor lock others out."""

import contextlib
import resource
import select

import pytest
from harness.apis import ApiVersions
from harness.batches import batch
from harness.brokers import SANITIZED
from harness.calls import fetch, metadata, produce
from harness.client import frame, succeeded
from harness.probes import heap_bytes, open_files
from harness.tracing import flushes_held
from harness.waiting import wait_until

pytestmark = pytest.mark.only("many")

KIB, MIB = 1 << 10, 1 << 20
LIMIT = 32 * MIB
SETTINGS = {"memory.limit.bytes": LIMIT, "socket.request.max.bytes": 8 * MIB}
CROWD = 600 if SANITIZED else 2000


@pytest.fixture(autouse=True)
def enough_descriptors():
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


class Siege:
    """A broker with little memory, and a client that must go on being served."""

    def __init__(self, broker):
        self.broker = broker
        self.client = broker.start(SETTINGS)
        [self.partition] = self.client.create_topic()
        self.client.append(self.partition, batch(bytes(500_000)))
        self.allowed_bytes = heap_bytes(broker) + LIMIT

    def gather(self, sent):
        """Each of the crowd sends as much of `sent` as goes at once, and never reads."""
        crowd = []
        for number in range(CROWD):
            crowd.append(self.broker.connect(receive_buffer_bytes=2 * KIB))
            crowd[-1].socket.setblocking(False)
            with contextlib.suppress(ConnectionError):
                crowd[-1].socket.send(sent)
            if number % 40 == 0:
                self.check_service()
        return crowd

    def check_service(self):
        self.client.append(self.partition, batch(b"small"), acks=1)
        succeeded(self.client.call(ApiVersions()))
        assert SANITIZED or heap_bytes(self.broker) < self.allowed_bytes

    def check_large_requests(self):
        """As a real client does, it connects again if it is turned away."""

        def is_served():
            with contextlib.suppress(ConnectionError), self.broker.connect() as newcomer:
                return newcomer.append(self.partition, batch(bytes(500_000)))

        wait_until(is_served, "a large request to be served")
        succeeded(self.broker.connect().fetch(self.partition))
        self.check_service()


def count_closed(crowd):
    poller = select.poll()
    for each in crowd:
        poller.register(each.socket, select.POLLRDHUP)
    return len(poller.poll(0))


def test_halves_of_small_requests(own_broker):
    siege = Siege(own_broker)
    crowd = siege.gather(frame(bytes(16_000))[:-1])
    siege.check_large_requests()
    wait_until(lambda: count_closed(crowd) >= CROWD - LIMIT // 4 // 16_000, "the oldest to go")
    assert "memory.limit.bytes is reached" in own_broker.log


def test_halves_of_large_requests(own_broker):
    siege = Siege(own_broker)
    siege.gather(frame(bytes(MIB))[:2000])
    siege.check_large_requests()
    assert "it has stalled" in own_broker.log


def test_clients_that_never_read(own_broker):
    siege = Siege(own_broker)
    described = metadata(siege.client.create_topic(200).name)
    requests = [described] * 4 + [fetch({siege.partition: 0})] * 20 + [described] * 20
    siege.gather(b"".join(frame(each.encode(1)) for each in requests))
    siege.check_large_requests()


def test_clients_that_hang_up_while_their_writes_wait_for_the_disk(own_broker):
    client = own_broker.start(SETTINGS | {"log.unflushed.max.bytes": MIB})
    [partition] = client.create_topic()
    client.append(partition, batch(b"cached"))
    allowed_bytes = heap_bytes(own_broker) + LIMIT
    burst = frame(produce({partition: batch(bytes(7000))}, acks=1).encode(1)) * 30
    with flushes_held(own_broker):
        for _ in range(3 * LIMIT // 2 // len(burst)):
            leaver = own_broker.connect()
            leaver.socket.setblocking(False)
            with contextlib.suppress(ConnectionError):
                leaver.socket.send(burst)
            succeeded(client.call(ApiVersions()))
            leaver.reset()
        patient = own_broker.connect()
        patient.send(produce({partition: batch(b"patient")}, acks=1))
        assert patient.is_silent()
        succeeded(client.fetch(partition))
        assert SANITIZED or heap_bytes(own_broker) < allowed_bytes
    succeeded(patient.receive().partition)


@pytest.mark.only("sockets")
def test_connections_leave_descriptors_for_files(own_broker):
    client = own_broker.start(prefix=["prlimit", "--nofile=400"])
    crowd = [own_broker.connect() for _ in range(400)]
    assert crowd[-1].is_hung_up() and crowd[199].is_hung_up()
    succeeded(crowd[198].call(ApiVersions()))
    assert "the rest of the 400 descriptors are for files" in own_broker.log

    topic = client.create_topic(300)
    reply = client.call(produce(dict.fromkeys(topic, batch(b"x"))))
    assert not any(each.error for each in reply.all_partitions)
    assert all(client.read_values(each) == [b"x"] for each in topic)
    assert len(open_files(own_broker)) < 400


def test_clients_that_never_read_cannot_keep_files_open(own_broker):
    client = own_broker.start(prefix=["prlimit", "--nofile=400"])
    topic = client.create_topic(160)
    for each in topic:
        client.append(each, batch(bytes(20_000)), acks=1)
    [large] = client.create_topic()
    client.append(large, *[batch(bytes(1_000_000))] * 8, acks=1)
    # Each reply begins with more than a transport takes, and so the rest of it waits.
    for first in range(0, 160, 3):
        wanted = dict.fromkeys([large, *list(topic)[first : first + 3]], 0)
        reader = own_broker.connect(receive_buffer_bytes=2 * KIB)
        reader.send(fetch(wanted, partition_max_bytes=8 * MIB))
        assert not reader.is_hung_up()
    own_broker.wait_for_log("it does not read its records, and too many files are open")
    wait_until(lambda: sum(".log" in each for each in open_files(own_broker)) < 100, "closings")
