"""Measures what partitions and connections cost Millrace, at each of some counts.

docs/limits.md has the figures and the method.
"""

import argparse
import contextlib
import os
import resource
import socket
import struct
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from comparison import admin
from comparison.admin import array, string
from comparison.brokers import Millrace
from comparison.processes import BenchError
from crc32c import crc32c

BUILD = Path(__file__).resolve().parent.parent / "build"
PRODUCE, FETCH, METADATA, CREATE_TOPICS = 0, 1, 3, 19
TOPIC = "scale"
TIMEOUT = struct.pack(">i", 1000 * admin.PATIENCE_SECONDS)
VALUE = b"x" * 50
IDLE_SECONDS = 1


def expect(condition: object, what: str) -> None:
    if not condition:
        raise BenchError(f"Millrace did not {what}")


def batch_of_one() -> bytes:
    record = bytes([0, 0, 0, 1, 2 * len(VALUE)]) + VALUE + bytes(1)
    now_ms = time.time_ns() // 1_000_000
    covered = struct.pack(">hiqqqhiiB", 0, 0, now_ms, now_ms, -1, -1, -1, 1, 2 * len(record))
    counted = struct.pack(">ibI", -1, 2, crc32c(covered + record)) + covered + record
    return struct.pack(">qi", 0, len(counted)) + counted


def create(port: int, count: int) -> None:
    topic = string(TOPIC) + struct.pack(">ih", count, 1) + array([]) + array([])
    reply = admin.call(port, CREATE_TOPICS, 2, array([topic]) + TIMEOUT + bytes(1))
    expect(reply.endswith(bytes(2) + string(None)), "make the topic")


def produce(port: int, count: int) -> None:
    batch = batch_of_one()
    parts = array(struct.pack(">ii", index, len(batch)) + batch for index in range(count))
    head = string(None) + struct.pack(">h", -1) + TIMEOUT
    admin.call(port, PRODUCE, 3, head + array([string(TOPIC) + parts]))


def fetch(port: int, count: int, offset: int) -> None:
    """A reply has records of only so many partitions, so it asks again for the rest."""
    waiting = set(range(count))
    while waiting:
        parts = array(struct.pack(">iqi", index, offset, 1 << 20) for index in waiting)
        head = struct.pack(">iiiib", -1, 0, 0, 1 << 30, 0)
        reply = admin.call(port, FETCH, 4, head + array([string(TOPIC) + parts]))
        answer, at, before = struct.Struct(">ihqqii"), 12 + len(string(TOPIC)), len(waiting)
        while at < len(reply):
            index, _, _, _, _, length = answer.unpack_from(reply, at)
            at += answer.size + length
            if length:
                waiting.remove(index)
        expect(len(waiting) < before, "serve every partition")


class Trial:
    """One fresh broker, and the figures taken of it."""

    def __init__(self, broker: Millrace, figures: dict[str, str]) -> None:
        self.broker = broker
        self.figures = figures
        broker.start()
        broker.settle()
        self.empty_mib = broker.process.memory_mib()

    @contextlib.contextmanager
    def timing(self, name: str) -> Iterator[None]:
        began = time.monotonic()
        yield
        self.figures[name] = f"{1000 * (time.monotonic() - began):,.1f} ms"

    def note_idling(self, name: str) -> None:
        self.broker.settle()
        process = self.broker.process
        before = process.cpu_seconds()
        time.sleep(IDLE_SECONDS)
        share = (process.cpu_seconds() - before) / IDLE_SECONDS
        self.figures[f"{name}: idle CPU"] = f"{share:.1%}"
        self.figures[f"{name}: added memory"] = f"{process.memory_mib() - self.empty_mib:.1f} MiB"

    def try_partitions(self, count: int) -> None:
        broker, port = self.broker, self.broker.port
        with self.timing("partitions: create"):
            create(port, count)
        with self.timing("partitions: first produce to all"):
            produce(port, count)
        with self.timing("partitions: next produce to all"):
            produce(port, count)
        with self.timing("partitions: fetch from all"):
            fetch(port, count, 1)
        with self.timing("partitions: metadata"):
            admin.call(port, METADATA, 1, array([string(TOPIC)]))
        self.note_idling("partitions")
        with self.timing("partitions: clean stop"):
            stopping = broker.process.popen
            stopping.terminate()
            expect(stopping.wait() == 0, "stop cleanly")
        with self.timing("partitions: start"):
            broker.launch(broker.command(True), lambda: admin.answers(port), pause=0.001)
        expect(admin.count_records(port, TOPIC, count) == 2 * count, "keep every record")
        with self.timing("partitions: delete"):
            broker.delete_topic(TOPIC)

    def try_connections(self, count: int) -> None:
        request = struct.pack(">ihh", 10, admin.API_VERSIONS, 0) + admin.CORRELATION_ID
        address = (admin.HOST, self.broker.port)
        with contextlib.ExitStack() as stack:
            with self.timing("connections: connect"):
                crowd = [
                    stack.enter_context(socket.create_connection(address)) for _ in range(count)
                ]
            with self.timing("connections: a request on each"):
                for each in crowd:
                    each.sendall(request + string(None))
                for each in crowd:
                    expect(each.recv(4096)[4:].startswith(admin.CORRELATION_ID), "answer")
            self.note_idling("connections")


def measure(root: Path, subject: str, count: int, figures: dict[str, str]) -> None:
    client_core, *_, broker_core = sorted(os.sched_getaffinity(0)) * 2
    connections = count if subject == "connections" else 0
    with tempfile.TemporaryDirectory(dir=root) as folder:
        # The comparison has the cleaner wake often, which would show as idle CPU.
        overrides = [f"max.connections={connections + 100}", "log.cleaner.backoff.ms=15000"]
        broker = Millrace(BUILD / "millraced", overrides, Path(folder), broker_core)
        allowed = os.sched_getaffinity(0)
        os.sched_setaffinity(0, {client_core})
        try:
            trial = Trial(broker, figures)
            (trial.try_connections if connections else trial.try_partitions)(count)
        finally:
            broker.stop()
            os.sched_setaffinity(0, allowed)


def main() -> None:
    subjects = ["partitions", "connections"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", nargs="*", type=int, default=[1000, 10_000], metavar="COUNT")
    parser.add_argument("--only", choices=subjects)
    parser.add_argument("--folder", type=Path, default=BUILD, help="where the data goes (build/)")
    arguments = parser.parse_args()
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))

    columns: dict[int, dict[str, str]] = {count: {} for count in arguments.counts}
    try:
        for count, figures in columns.items():
            for subject in [arguments.only] if arguments.only else subjects:
                measure(arguments.folder, subject, count, figures)
    except (BenchError, OSError) as error:
        sys.exit(f"scale.py: {error}")
    print("| |", " | ".join(f"{count:,}" for count in columns), "|")
    print("|---|" + "--:|" * len(columns))
    for name in figures:
        print(f"| {name} |", " | ".join(each[name] for each in columns.values()), "|")


if __name__ == "__main__":
    main()
