"""How workers share the work, and what they take from the machine."""

import contextlib
import os
import re
import time
from pathlib import Path

import pytest
from harness.apis import ApiVersions
from harness.batches import batch
from harness.calls import fetch, metadata, produce
from harness.client import frame, succeeded
from harness.probes import cpu_seconds, heap_bytes, mappings, open_files, threads
from harness.waiting import wait_until

MIB = 1 << 20


@pytest.mark.only("many")
def test_connections_and_partitions_are_spread_evenly(own_broker):
    client = own_broker.start()
    for partition_count in (1, 1, 1, 1, 3, 9):
        client.create_topic(partition_count)
    for _ in range(399):
        succeeded(own_broker.connect().call(ApiVersions()))
    own_broker.stop()
    found = re.findall(r"worker \d served (\d+) connections and owned (\d+) part", own_broker.log)
    connections, partitions = (
        [int(each) for each in column] for column in zip(*found, strict=True)
    )
    assert partitions == [4] * 4
    assert sum(connections) == 400
    # A port deals connections by their hash; this allows it five standard deviations.
    assert min(connections) >= (55 if own_broker.link else 99)


def test_each_worker_keeps_to_its_core_and_the_other_threads_avoid_it(own_broker, rig):
    own_broker.start().create_topic()
    cores = {name: os.sched_getaffinity(id) for id, name in threads(own_broker).items()}
    for index, core in enumerate(rig.cores):
        assert cores[f"worker-{index}"] == {core}
    spare = os.sched_getaffinity(0) - set(rig.cores) or os.sched_getaffinity(0)
    helpers = [allowed for name, allowed in cores.items() if name.startswith("helper-")]
    assert helpers and all(allowed == spare for allowed in helpers)


@pytest.mark.only("sockets")
@pytest.mark.unsanitized("the sanitizers bring their own heap")
def test_each_workers_heap_is_on_huge_pages(own_broker):
    # Sockets are dealt in turn, so each worker is left holding one unfinished request.
    own_broker.start()
    for _ in range(own_broker.worker_count):
        own_broker.connect().socket.sendall((41 * MIB).to_bytes(4) + bytes(40 * MIB))

    def kib(field):
        flagged = [each for each in mappings(own_broker) if {"hg", "ht"} & set(each["VmFlags"])]
        return sum(int(each[field][0]) for each in flagged)

    # Where the system has turned them off, the broker can only ask.
    turned_off = "[never]" in Path("/sys/kernel/mm/transparent_hugepage/enabled").read_text()
    fields = ["Size"] if turned_off else ["AnonHugePages", "Private_Hugetlb"]
    expected_kib = own_broker.worker_count * 40 * 1024
    wait_until(lambda: sum(map(kib, fields)) >= expected_kib, "the requests to be on huge pages")


def share_of_a_core(broker, seconds):
    began, used = time.monotonic(), cpu_seconds(broker)
    time.sleep(seconds)
    return (cpu_seconds(broker) - used) / (time.monotonic() - began)


@pytest.mark.only("sockets")
@pytest.mark.unsanitized("the sanitizers use time of their own")
def test_an_idle_broker_uses_under_one_percent_of_a_core(own_broker):
    client = own_broker.start()
    topic = client.create_topic(8)
    client.call(produce(dict.fromkeys(topic, batch(b"x"))))
    for _ in range(8):
        own_broker.connect().send(fetch(dict.fromkeys(topic, 1), max_wait_ms=600_000))
    wait_until(lambda: share_of_a_core(own_broker, 1) < 0.01, "a quiet second", timeout_s=5)


@pytest.mark.only("sockets")
def test_closed_connections_leave_no_descriptors(own_broker):
    client = own_broker.start()
    partition = client.create_topic()[0]
    client.append(partition, batch(b"x"))
    before = len(open_files(own_broker))
    for _ in range(50):
        with own_broker.connect() as passer:
            passer.call(ApiVersions())
            passer.send(fetch({partition: 1}, max_wait_ms=600_000))
    wait_until(lambda: len(open_files(own_broker)) <= before, "the descriptors to be closed")


def send_until_blocked(client, request, most_bytes=64 * MIB):
    """Repeats a request, never reading, until the broker takes no more."""
    one = frame(request.encode())
    chunk = one * (64 * 1024 // len(one) + 1)
    timeout_s = client.socket.gettimeout()
    client.socket.settimeout(0.3)
    with contextlib.suppress(TimeoutError):
        for _ in range(most_bytes // len(chunk)):
            client.socket.sendall(chunk)
        pytest.fail("the broker kept reading from a client that does not")
    client.socket.settimeout(timeout_s)


def stall_readers(broker):
    """Returns a client that is served, and {stalled client: the request that it repeats}."""
    client = broker.start()
    topic = client.create_topic(40)
    client.append(topic[0], batch(bytes(1_000_000)))
    client.call(produce(dict.fromkeys(list(topic)[1:], batch(bytes(300))), acks=1))
    requests = [
        fetch({topic[0]: 0}),
        fetch(dict.fromkeys(list(topic)[1:], 0)),
        metadata(topic.name),
    ]
    return client, {broker.connect(receive_buffer_bytes=65536): each for each in requests}


def test_clients_that_stop_reading_hold_up_nobody_and_may_resume(own_broker):
    client, stalled = stall_readers(own_broker)
    for each, request in stalled.items():
        send_until_blocked(each, request)
    partition = client.create_topic()[0]
    for offset in range(8):
        assert own_broker.connect().append(partition, batch(b"x")) == [offset]
    for each, request in stalled.items():
        first = each.receive_frame()
        assert request.decode_reply(first, 0).topics
        assert all(each.receive_frame() == first for _ in range(30))


@pytest.mark.unsanitized("the sanitizers hold on to freed memory")
def test_clients_that_stop_reading_hold_bounded_memory(own_broker):
    _, stalled = stall_readers(own_broker)
    before = heap_bytes(own_broker)
    for each, request in stalled.items():
        send_until_blocked(each, request)
    assert heap_bytes(own_broker) - before < 48 * MIB
