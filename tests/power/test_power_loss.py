"""Power fails under real file systems. `make power-loss` runs this, as root."""

import time
from contextlib import nullcontext
from functools import partial

import pytest
from harness.batches import batch
from harness.client import succeeded
from harness.errors import Error
from harness.offsets import committed, new_group, store, wait_for_coordinator
from harness.topic_calls import epoch_ends
from harness.tracing import FLUSHES, traced
from history.checker import SOME_OF_EVERYTHING, check, findings, taken_by_power_cuts
from history.disk import MAKE, Disk
from history.faults import Faults, power_off
from history.workload import SETTINGS, Job, Workload, seed_of_run

pytestmark = [pytest.mark.only("sockets", "many"), pytest.mark.timeout(400)]

HOUR_MS = 3_600_000
NO_UPKEEP = {
    "log.segment.bytes": 1 << 30,
    "log.roll.ms": HOUR_MS,
    "log.flush.offset.checkpoint.interval.ms": HOUR_MS,
}
# Its batches are flushed in place, and fill segments. Everyone else's go through the journal.
BULK = {"most_bytes": 300_000, "pause_ms": 600, "codec": "none"}


def usual_jobs():
    return [Job(role) for role in ("idempotent", "unflushed", "transactional", "copier", "reader")]


@pytest.fixture(scope="module", params=MAKE)
def kind(request):
    """Its scope keeps the two longest tests apart, so that different processes get them."""
    return request.param


@pytest.fixture
def disk(request, kind, tmp_path):
    assert request.config.getoption("real_root"), 'these tests need root: run "make power-loss"'
    made = Disk(kind, tmp_path)
    yield made
    made.discard()


@pytest.fixture
def node(disk, own_broker):
    """A broker with its data on the disk, not yet started."""
    own_broker.data = disk.path / "data"
    own_broker.settings |= SETTINGS | {"log.dirs": own_broker.data}
    return own_broker


def test_nothing_that_was_promised_is_lost(node, disk, tmp_path):
    node.start()
    faults = {"cut_power": 5, "kill_broker": 1}
    wanted = SOME_OF_EVERYTHING | faults
    jobs = [*usual_jobs(), Job("idempotent", BULK)]
    with Workload(node, jobs, tmp_path, seed_of_run(4)) as workload:
        Faults(workload, [node], disk).play(faults)
        history = workload.finish(wanted)
        check(history, wanted)
    print(dict(history.counts), len(taken_by_power_cuts(history)), "writes with acks=1 were taken")


def kinds_found_after_quiet_cuts(node, disk, folder, options, hindrance=nullcontext):
    """Any flush empties the drive's whole cache, so among many a missing one goes unnoticed. Here
    there are hardly any but those that one producer waits for."""
    node.start(NO_UPKEEP)
    with Workload(node, [Job("idempotent", options)], folder, seed_of_run(5)) as workload:

        def wait_for_writes():
            workload.gather()
            wanted = workload.history.counts["acked"] + 30
            workload.wait_until(lambda: workload.history.counts["acked"] >= wanted, "writes")

        wait_for_writes()
        for _ in range(3):
            with hindrance():
                wait_for_writes()
                with power_off(workload, [node], disk):
                    pass
        return {each.kind for each in findings(workload.finish({}), {})}


@pytest.mark.parametrize("options", [{}, BULK | {"pause_ms": 60}], ids=["journal", "in place"])
def test_a_write_is_safe_by_its_own_flush(node, disk, tmp_path, options):
    assert not kinds_found_after_quiet_cuts(node, disk, tmp_path, options)


def test_the_checker_reports_loss_when_flushes_do_nothing(node, disk, tmp_path):
    no_flushes = partial(traced, node, FLUSHES, "retval=0")
    assert "lost" in kinds_found_after_quiet_cuts(node, disk, tmp_path, {}, no_flushes)


@pytest.mark.parametrize("names_epoch", [True, False])
def test_no_consumer_skips_what_is_written_in_place_of_a_lost_tail(node, disk, names_epoch):
    client = node.start(NO_UPKEEP)
    partition, group = client.create_topic()[0], new_group(client)
    epoch = client.leader_epoch(partition)
    client.append(partition, batch(b"flushed"))
    client.append(partition, batch(*[b"loose"] * 5), acks=1)
    store(client, group, {partition: 6}, leader_epoch=epoch if names_epoch else -1)
    disk.reboot([node.process])

    client = node.restart("kill")
    assert client.append(partition, batch(*[b"new"] * 10)) == [1]
    for _ in range(2):
        assert client.leader_epoch(partition) > epoch
        assert succeeded(client.call(epoch_ends({partition: epoch})).partition).end_offset == 1
        assert committed(wait_for_coordinator(client), group) == {(partition.topic.name, 0): 1}
        disk.reboot([node.process])
        client = node.restart("kill")
    assert client.read_values(partition) == [b"flushed"] + [b"new"] * 10


def test_a_full_disk_loses_nothing_even_when_power_fails_too(node, disk, tmp_path):
    probe = node.start().create_topic()[0]
    node.connect().append(probe, batch(b"first"))

    def is_refused():
        with node.connect() as client:
            assert client.fetch(probe, partition_max_bytes=1).records
            error = client.produce(probe, batch(bytes(500_000))).error
        assert error in (Error.NONE, Error.KAFKA_STORAGE_ERROR)
        return error

    with Workload(node, usual_jobs(), tmp_path, seed_of_run(6)) as workload:
        for cuts_power in (False, True):
            workload.wait_for_progress()
            ballast = disk.fill()
            workload.wait_until(is_refused, "a refusal")
            # Until every partition has wanted a new segment.
            time.sleep(1.2 * SETTINGS["log.roll.ms"] / 1000)
            if cuts_power:
                with power_off(workload, [node], disk):
                    disk.fill()
                workload.wait_until(is_refused, "a refusal after the start")
            ballast.unlink()
            workload.wait_until(lambda: not is_refused(), "writes to resume")
        workload.wait_for_progress()
        check(workload.finish(SOME_OF_EVERYTHING))
