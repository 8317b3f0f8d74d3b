"""The brokers under comparison: Millrace, and Apache Kafka in each of two configurations.

A broker is frozen with SIGSTOP while another is measured. Even an idle JVM wakes often enough to
show in a p99, on either core.
"""

import abc
import contextlib
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from comparison import admin
from comparison.admin import HOST
from comparison.processes import BenchError, Process, wait_until

TOPIC_PREFIX = "millrace-bench-"
START_SECONDS = 600
DELETE_SECONDS = 60
SETTLE_SECONDS = 3
# Kafka acts on an altered setting a moment after it has answered.
ALTER_SECONDS = 0.5

# Those of kafka-server-start.sh, with a larger heap.
JVM_FLAGS = [
    "-Xms2G",
    "-Xmx2G",
    "-server",
    "-XX:+UseG1GC",
    "-XX:MaxGCPauseMillis=20",
    "-XX:InitiatingHeapOccupancyPercent=35",
    "-XX:+ExplicitGCInvokesConcurrent",
    "-XX:MaxInlineLevel=15",
    "-Djava.awt.headless=true",
    # A JVM that is killed would leave this file in /tmp.
    "-XX:+PerfDisableSharedMem",
]

KAFKA_CONFIGURATIONS: dict[str, dict[str, str]] = {
    "defaults": {},
    "one-core": {
        "num.network.threads": "1",
        "num.io.threads": "1",
        "socket.send.buffer.bytes": "-1",
        "socket.receive.buffer.bytes": "-1",
    },
}

# For both brokers. Each shortens a fixed wait that would hide the broker's own work.
SHARED_SETTINGS = {
    "group.initial.rebalance.delay.ms": "0",
    "group.consumer.assignment.interval.ms": "0",
    "log.cleaner.backoff.ms": "50",
    "add.partitions.to.txn.retry.backoff.ms": "1",
}

# None of these is on the path of a produce or a fetch.
KAFKA_HARNESS_SETTINGS = {
    "process.roles": "broker,controller",
    "node.id": "1",
    "controller.listener.names": "CONTROLLER",
    "offsets.topic.replication.factor": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
    # After a freeze longer than the usual 9 s, the controller would fence its own broker.
    "broker.session.timeout.ms": "86400000",
    # A deleted topic's files would otherwise stay for a minute, and be written back meanwhile.
    "log.segment.delete.delay.ms": "250",
    "log.initial.task.delay.ms": "250",
}

# A killed Kafka may not come back until its old session has run out. That is no part of recovery.
KAFKA_RECOVERY_SETTINGS = {
    "broker.session.timeout.ms": "1000",
    "broker.heartbeat.interval.ms": "200",
}


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        holders = [stack.enter_context(socket.create_server((HOST, 0))) for _ in range(count)]
        ports = [holder.getsockname()[1] for holder in holders]
    return ports


class Broker(abc.ABC):
    def __init__(self, name: str, folder: Path, core: int) -> None:
        self.name = name
        self.folder = folder
        self.core = core
        self.data = folder / "data"
        self.log = folder / "output.log"
        self.port = 0
        self.started: Process | None = None
        folder.mkdir()

    @abc.abstractmethod
    def prepare(self) -> None:
        """Chooses the port, and readies an empty data folder."""

    @abc.abstractmethod
    def command(self, recovering: bool) -> list[str]: ...

    @property
    def process(self) -> Process:
        assert self.started
        if self.started.has_ended():
            tail = "\n".join(self.log.read_text(errors="replace").splitlines()[-20:])
            status = self.started.popen.returncode
            raise BenchError(f"{self.name} ended with status {status}:\n{tail}")
        return self.started

    def launch(self, command: list[str], is_ready: Callable[[], bool], pause: float) -> float:
        """Returns the seconds from exec until it is ready."""
        with self.log.open("wb") as log:
            began = time.monotonic()
            self.started = Process(command, self.core, log)
        if not wait_until(lambda: bool(self.process) and is_ready(), START_SECONDS, pause):
            raise BenchError(f"{self.name} was not ready within {START_SECONDS} s of its start")
        return time.monotonic() - began

    def start(self) -> float:
        """Starts afresh, and returns the seconds from exec to the first answer."""
        self.stop()
        self.prepare()
        return self.launch(self.command(False), lambda: admin.answers(self.port), pause=0.001)

    def recover(self, topic: str, partitions: int, records: int) -> float:
        """Kills it, and returns the seconds from exec until it serves all of the topic again."""

        def is_serving() -> bool:
            found = admin.count_records(self.port, topic, partitions)
            if found is not None and found < records:
                raise BenchError(f"{self.name} came back with {found} of {records} records")
            return found is not None

        self.process.kill()
        return self.launch(self.command(True), is_serving, pause=0.02)

    def delete_topic(self, topic: str) -> None:
        if not admin.delete_topic(self.port, topic):
            raise BenchError(f"{self.name} did not delete {topic}")

    @contextlib.contextmanager
    def flushing(self, wanted: bool) -> Iterator[None]:
        """If wanted, acks=all means on disk meanwhile, as it does in Millrace anyway."""
        yield

    def stop(self) -> None:
        if self.started:
            self.started.kill()
            self.started = None
        shutil.rmtree(self.data, ignore_errors=True)

    def settle(self) -> None:
        """Gives timers, deletion and the JIT compiler a moment to finish their work."""
        wait_until(lambda: self.process.is_quiet(), SETTLE_SECONDS, pause=0)

    def has_topic_files(self) -> bool:
        named = any(
            TOPIC_PREFIX in name
            for _, folders, files in os.walk(self.data)
            for name in folders + files
        )
        return named or any(
            path.startswith(str(self.data)) and path.endswith("(deleted)")
            for path in self.process.open_files()
        )

    def rest(self) -> None:
        """Waits until its topics are off the disk, and freezes it."""
        if not wait_until(lambda: not self.has_topic_files(), DELETE_SECONDS):
            raise BenchError(f"{self.name} kept a deleted topic's files for {DELETE_SECONDS} s")
        self.settle()
        self.process.freeze()

    @contextlib.contextmanager
    def awake(self) -> Iterator[None]:
        self.process.thaw()
        self.settle()
        yield
        self.rest()


class Millrace(Broker):
    def __init__(self, program: Path, overrides: list[str], root: Path, core: int) -> None:
        super().__init__("Millrace", root / "millrace", core)
        self.program = program
        self.overrides = overrides

    def prepare(self) -> None:
        [self.port] = free_ports(1)

    def command(self, recovering: bool) -> list[str]:
        settings = [f"listeners=PLAINTEXT://{HOST}:{self.port}", f"log.dirs={self.data}"]
        settings += [f"{key}={value}" for key, value in SHARED_SETTINGS.items()]
        command = [str(self.program)]
        for setting in settings + self.overrides:
            command += ["--override", setting]
        return command


class Kafka(Broker):
    def __init__(self, configuration: str, jars: Path, root: Path, core: int) -> None:
        super().__init__(f"Kafka ({configuration})", root / f"kafka-{configuration}", core)
        self.configuration = configuration
        # Codecs unpack their native libraries into the temporary folder.
        self.java = ["java", f"-Djava.io.tmpdir={self.folder}", "-cp", f"{jars}/*"]
        self.properties = self.folder / "server.properties"
        self.formatted = self.folder / "formatted"
        self.controller_port = 0

    def prepare(self) -> None:
        self.port, self.controller_port = free_ports(2)
        if not self.formatted.exists():
            self.write_properties({})
            self.format()
        shutil.copytree(self.formatted, self.data)

    def command(self, recovering: bool) -> list[str]:
        self.write_properties(KAFKA_RECOVERY_SETTINGS if recovering else {})
        return [*self.java, *JVM_FLAGS, "kafka.Kafka", str(self.properties)]

    def write_properties(self, further: dict[str, str]) -> None:
        client = f"PLAINTEXT://{HOST}:{self.port}"
        settings = {
            **SHARED_SETTINGS,
            **KAFKA_HARNESS_SETTINGS,
            **KAFKA_CONFIGURATIONS[self.configuration],
            **further,
            "listeners": f"{client},CONTROLLER://{HOST}:{self.controller_port}",
            "advertised.listeners": client,
            "controller.quorum.voters": f"1@{HOST}:{self.controller_port}",
            "log.dirs": str(self.data),
        }
        self.properties.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))

    @contextlib.contextmanager
    def flushing(self, wanted: bool) -> Iterator[None]:
        """As a default for all topics, so that it holds for the coordinators' too."""
        if wanted:
            self.flush_every("1")
        yield
        if wanted:
            self.flush_every(None)

    def flush_every(self, messages: str | None) -> None:
        if not admin.set_default(self.port, "log.flush.interval.messages", messages):
            raise BenchError(f"{self.name} refused to alter log.flush.interval.messages")
        time.sleep(ALTER_SECONDS)

    def format(self) -> None:
        tool = [*self.java, "-XX:TieredStopAtLevel=1", "kafka.tools.StorageTool", "format"]
        arguments = ["--cluster-id", "bWlsbHJhY2UtYmVuY2gtMQ", "--config", str(self.properties)]
        done = subprocess.run(tool + arguments, capture_output=True, text=True)
        if done.returncode:
            raise BenchError(f"Kafka could not format its folder:\n{done.stdout}{done.stderr}")
        self.data.rename(self.formatted)

    def compiler_seconds(self) -> float:
        return self.process.cpu_seconds("CompilerThre")
