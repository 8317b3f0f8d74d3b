"""Brokers as processes: Millrace on each rig, and Apache Kafka as the oracle."""

import contextlib
import os
import re
import select
import shutil
import signal
import socket
import subprocess
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from harness import calls
from harness.client import Client
from harness.network import Link, free_port
from harness.processes import TIED, run
from harness.waiting import PATIENCE_S, wait_until

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("MILLRACE_BUILD", ROOT / "build"))
FLAVOUR = os.environ.get("MILLRACE_FLAVOUR", "release")
SANITIZED = FLAVOUR != "release"
KAFKA_CLASS_PATH = f"{ROOT}/build/kafka/libs/*"
# By default TSan sleeps for a second at every exit.
os.environ.setdefault("TSAN_OPTIONS", "atexit_sleep_ms=0")

READY = "Millrace is ready on "
SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|FATAL): \w+Sanitizer|runtime error:")


def java(main_class, *class_folders):
    """The command that runs a class beside Kafka's jars, tuned for a life of seconds."""
    class_path = ":".join(map(str, [KAFKA_CLASS_PATH, *class_folders]))
    options = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xmx1g"]
    return [*TIED, "java", *options, "-cp", class_path, main_class]


def compiled(source, folder):
    """Compiles a Java program into the folder, and returns the command that runs it."""
    run(
        "javac",
        "-J-XX:TieredStopAtLevel=1",
        "-proc:none",
        "-cp",
        KAFKA_CLASS_PATH,
        "-d",
        folder,
        source,
    )
    return java(source.stem, folder)


@dataclass(frozen=True)
class Rig:
    """One way to run a broker. Tests choose rigs by their tags."""

    transport: str
    workers: str

    def __str__(self):
        return f"{self.transport}-{self.workers}"

    @property
    def tags(self):
        return {self.transport, self.workers}

    @property
    def cores(self):
        """A CPU for each worker: "many" is four workers on two cores."""
        allowed = sorted(os.sched_getaffinity(0))
        return [allowed[-1]] if self.workers == "one" else [allowed[0], allowed[-1]] * 2


RIGS = [Rig(transport, workers) for transport in ("sockets", "dpdk") for workers in ("one", "many")]


class Broker:
    """What a test may ask of either broker."""

    def __init__(self, host):
        self.host = host
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="millrace-test-"))
        self.data = self.folder / "data"
        self.process = None
        self._log_path = self.folder / "log"
        self._log_path.touch()
        self._clients = []

    @property
    def address(self):
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def log(self):
        """What it has logged, over all its starts."""
        return self._log_path.read_text(errors="replace")

    @property
    def is_running(self):
        return self.process is not None and self.process.poll() is None

    def connect(self, **options):
        """A new Client, which is closed when the test ends."""
        self._clients.append(Client(self.host, self.port, **options))
        return self._clients[-1]

    def cut_off_clients(self):
        """Makes every Client fail with ConnectionError, also one that waits on another thread."""
        for client in self._clients:
            with contextlib.suppress(OSError):
                client.socket.shutdown(socket.SHUT_RDWR)

    def disconnect_all(self):
        while self._clients:
            self._clients.pop().close()

    def partition_folder(self, partition):
        return self.data / f"{partition.topic.name}-{partition.index}"

    def segments(self, partition):
        return sorted(self.partition_folder(partition).glob("*.log"))

    def kill(self):
        self.process.kill()
        self.process.communicate()
        self.process = None

    def check_health(self):
        assert self.is_running, f"the broker has gone, with status {self.process.returncode}"
        self._check_sanitizers()

    def _check_sanitizers(self):
        assert not SANITIZER_REPORT.search(self.log), "a sanitizer has reported"

    def _launch(self, command, stdout=None):
        with self._log_path.open("ab") as log:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=stdout or log,
                stderr=log,
                cwd=self.folder,
                text=True,
            )

    def discard(self):
        """Ends it without ceremony and deletes its files."""
        self.disconnect_all()
        if self.process:
            self.kill()
        shutil.rmtree(self.folder)


class Millrace(Broker):
    """Change `settings` before a start; a value of None leaves that setting out."""

    def __init__(self, rig):
        self.link = Link() if rig.transport == "dpdk" else None
        super().__init__(self.link.far_address if self.link else "127.0.0.1")
        self.worker_count = len(rig.cores)
        self.ready_line = None
        # A command that the broker is run through. It must exec, so that the process is the same.
        self.wrapper = self.link.enter if self.link else []
        self.settings = {
            "listeners": f"PLAINTEXT://{self.address}",
            "log.dirs": self.data,
            "worker.cores": ",".join(map(str, rig.cores)),
        }
        if self.link:
            self.settings |= {
                "dpdk.device": f"net_af_packet0,iface={Link.FAR_INTERFACE}",
                "dpdk.address": f"{self.host}/24",
                # Workers that spin for ever would starve the clients, which share their cores.
                "worker.spin.us": 1000,
            }

    @property
    def pid(self):
        return self.process.pid

    def command(self, *arguments):
        overrides = [
            word
            for key, value in self.settings.items()
            if value is not None
            for word in ("--override", f"{key}={value}")
        ]
        return [*self.wrapper, *TIED, BUILD / "millraced", *arguments, *overrides]

    def start(self, settings=None, arguments=(), prefix=()):
        """Returns a Client once the broker is ready. `settings` stay for later starts."""
        self.settings |= settings or {}
        self._launch([*prefix, *self.command(*arguments)], stdout=subprocess.PIPE)
        assert select.select([self.process.stdout], [], [], PATIENCE_S)[0], "no ready line"
        self.ready_line = self.process.stdout.readline().rstrip("\n")
        assert self.ready_line.startswith(READY), "the broker did not start"
        first = self.ready_line.removeprefix(READY).split(", ")[0]
        self.port = int(first.rpartition(":")[2])
        return self.connect()

    def refusal(self, settings=None, arguments=()):
        """Tries a start that must fail, and returns the complaint. `settings` do not stay."""
        kept = self.settings
        self.settings = kept | (settings or {})
        done = run(*self.command(*arguments), check=False, timeout_s=PATIENCE_S)
        self.settings = kept
        assert done.returncode > 0 and done.stdout == "", done.stderr
        assert not SANITIZER_REPORT.search(done.stderr), done.stderr
        complaints = re.findall(r"^millraced: (.*)", done.stderr, re.MULTILINE)
        assert complaints, done.stderr
        return "\n".join(complaints)

    def stop(self):
        """Stops it with SIGTERM, with its clients still connected, and checks that it went well."""
        self.process.send_signal(signal.SIGTERM)
        more_output, _ = self.process.communicate(timeout=PATIENCE_S)
        stopped, self.process = self.process, None
        self._check_sanitizers()
        assert stopped.returncode == 0
        assert more_output == ""

    def restart(self, how="stop"):
        """`how` is "stop" or "kill". Returns a new Client."""
        getattr(self, how)()
        return self.start()

    def wait_for_log(self, text):
        wait_until(lambda: text in self.log, f'"{text}" in the log')

    def port_counters(self):
        """What the DPDK workers logged as they stopped, summed by name."""
        totals = Counter()
        for line in re.findall(r"DPDK worker \d+: (.*)", self.log):
            totals.update({name: int(count) for name, count in re.findall(r"(\w+)=(\d+)", line)})
        return dict(totals)

    def finish(self):
        """The end of every broker in a test that is still running: a clean stop."""
        if self.process:
            self.stop()
        self._check_sanitizers()

    def discard(self):
        super().discard()
        if self.link:
            self.link.close()


class Kafka(Broker):
    """Apache Kafka as one node, on its defaults wherever one node can keep them."""

    CLUSTER_ID = "bWlsbHJhY2Utb3JhY2xlIQ"

    def __init__(self):
        super().__init__("127.0.0.1")
        controller = f"{self.host}:{free_port()}"
        self.settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "listeners": f"PLAINTEXT://{self.address},CONTROLLER://{controller}",
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": f"1@{controller}",
            "log.dirs": self.data,
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
        }

    def start(self):
        file = self.folder / "server.properties"
        file.write_text("".join(f"{key}={value}\n" for key, value in self.settings.items()))
        run(*java("kafka.tools.StorageTool"), "format", "-t", self.CLUSTER_ID, "-c", file)
        self._launch([*java("kafka.Kafka"), file])
        wait_until(self._is_ready, "Kafka to start", timeout_s=90)

    def _is_ready(self):
        self.check_health()
        try:
            with Client(self.host, self.port) as client:
                return client.call(calls.metadata()).brokers
        except OSError:
            return False
