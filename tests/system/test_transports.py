"""Bulk data over both transports, zero copy, and what is particular to a DPDK port."""

import fcntl
import random
import re
import termios
import time

import pytest
from harness.apis import ApiVersions
from harness.batches import batch, batches_in, now_ms
from harness.brokers import SANITIZED
from harness.calls import delete_topics, fetch, produce
from harness.client import Client, succeeded
from harness.network import free_port
from harness.processes import run
from harness.tracing import traced
from harness.waiting import GLANCE_S, wait_until

MIB = 1 << 20
BULK_BYTES = (64 if SANITIZED else 1024) * MIB


class Bulk:
    """Batches of noise, each unlike the others, that are made again to check what comes back."""

    VALUE_BYTES = 1_000_000
    IN_FLIGHT = 4

    def __init__(self, client, total_bytes):
        self.partition = client.create_topic(1, {"segment.bytes": 300 * MIB})[0]
        self.count = -(-total_bytes // self.VALUE_BYTES)
        self._noise = random.Random(1).randbytes(self.VALUE_BYTES + self.count)
        self._time = now_ms()
        for offset in range(self.count):
            client.send(produce({self.partition: self._batch(offset)}, acks=1))
            if len(client.unanswered) == self.IN_FLIGHT:
                succeeded(client.receive().partition)
        assert client.receive_all()[-1].partition.base_offset == self.count - 1

    def _batch(self, offset):
        return batch(self._noise[offset : offset + self.VALUE_BYTES], timestamp=self._time)

    def check(self, part, offset):
        """Returns the offset that follows."""
        found = batches_in(succeeded(part).records)
        assert found
        for expected, each in enumerate(found, offset):
            is_intact = each.base_offset == expected and each.is_copy_of(self._batch(expected))
            assert is_intact, each
        return offset + len(found)

    def read_back(self, client, before_reading=lambda fetch_number: None):
        offset = fetch_number = 0
        while offset < self.count:
            client.send(fetch({self.partition: offset}, 8 * MIB))
            before_reading(fetch_number)
            offset = self.check(client.receive().partition, offset)
            fetch_number += 1


def wait_until_window_is_full(client):
    def unread():
        return fcntl.ioctl(client.socket, termios.FIONREAD, bytes(4))

    def has_stopped_growing():
        before = unread()
        time.sleep(GLANCE_S)
        return any(before) and unread() == before

    wait_until(has_stopped_growing, "the receive buffer to fill")


@pytest.mark.timeout(300)
def test_a_gibibyte_arrives_intact_though_the_consumer_stalls_and_resumes(own_broker):
    bulk = Bulk(own_broker.start(), BULK_BYTES)
    consumer = own_broker.connect(receive_buffer_bytes=MIB)
    bulk.read_back(
        consumer, lambda number: number % 40 == 1 and wait_until_window_is_full(consumer)
    )


@pytest.mark.timeout(600)
@pytest.mark.only("dpdk")
def test_a_gibibyte_arrives_intact_with_two_percent_loss_each_way(own_broker):
    # Loss keeps the window small, and workers that share a core then wait for each other at every
    # round trip. One worker carries the whole amount.
    total_bytes = BULK_BYTES if own_broker.worker_count == 1 else 32 * MIB
    own_broker.link.lose(percent=2)
    client = own_broker.start()
    Bulk(client, total_bytes).read_back(client)
    own_broker.stop()
    one_percent_of_frames = total_bytes // 1500 // 100
    assert min(own_broker.link.frames_lost().values()) > one_percent_of_frames
    assert own_broker.port_counters()["retransmits"] > one_percent_of_frames


def test_a_reply_under_way_outlives_its_topic(own_broker):
    client = own_broker.start()
    bulk, consumer = Bulk(client, 16 * MIB), own_broker.connect(receive_buffer_bytes=65536)
    consumer.send(fetch({bulk.partition: 0}, 32 * MIB))
    wait_until_window_is_full(consumer)
    succeeded(client.call(delete_topics(bulk.partition.topic.name)).topic)
    again = client.create_topic(name=bulk.partition.topic.name)
    client.append(again[0], *[batch(bytes(1_000_000))] * 4)
    assert bulk.check(consumer.receive().partition, 0) == bulk.count


@pytest.mark.only("sockets")
def test_sockets_send_fetched_bytes_by_sendfile(own_broker):
    client = own_broker.start()
    bulk = Bulk(client, 16 * MIB)
    with traced(own_broker, "sendfile") as trace:
        bulk.read_back(client)
        client.call(ApiVersions())
    sent = re.findall(r"= (\d+)$", trace.text, re.MULTILINE)
    assert sum(map(int, sent)) >= 16 * MIB


@pytest.mark.only("dpdk")
def test_a_port_sends_fetched_bytes_by_reference(own_broker):
    client = own_broker.start()
    Bulk(client, 16 * MIB).read_back(client)
    own_broker.stop()
    counters = own_broker.port_counters()
    assert counters["bytes_by_reference"] >= 16 * MIB > 100 * counters["bytes_copied"]


@pytest.mark.only("dpdk")
def test_a_port_answers_pings_and_refuses_other_tcp_ports(own_broker):
    own_broker.start({"worker.spin.us": None})
    for size in (0, 57, 1472):
        run("ping", "-c", 2, "-i", 0.01, "-w", 20, "-s", size, own_broker.host)
    with pytest.raises(ConnectionRefusedError):
        Client(own_broker.host, free_port())


@pytest.mark.only("dpdk")
def test_a_restarted_port_resets_the_connections_of_the_one_before(own_broker):
    old = own_broker.start()
    succeeded(old.call(ApiVersions()))
    own_broker.restart("kill")
    old.send(ApiVersions())
    assert old.is_hung_up()


def test_a_clean_stop_closes_its_connections(own_broker):
    client = own_broker.start()
    succeeded(client.call(ApiVersions()))
    own_broker.stop()
    assert client.is_hung_up()


@pytest.mark.only("dpdk", "many")
def test_a_kernel_listener_works_beside_the_port(own_broker):
    local = f"127.0.0.1:{free_port()}"
    client = own_broker.start(
        {
            "listeners": f"PLAINTEXT://{own_broker.address},LOCAL://{local}",
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,LOCAL:PLAINTEXT",
        }
    )
    partition = client.create_topic()[0]
    run(*own_broker.link.enter, "kcat", "-b", local, "-P", "-t", partition.topic.name, input="x\n")
    assert client.read_values(partition) == [b"x"]


@pytest.mark.only("dpdk", "many")
def test_a_missing_device_stops_the_start(own_broker):
    assert "absent0" in own_broker.refusal({"dpdk.device": "net_af_packet0,iface=absent0"})
