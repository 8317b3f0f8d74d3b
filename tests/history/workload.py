"""Client processes that write, copy and read, and the History of what they saw.

input    written by all durable producers, and copied by each group
mixed    written by all producers, with acks=1 too
loose    written with acks=1 alone
output   the copies. It is compacted, and no key repeats, so only aborted data and markers go.
"""

import itertools
import os
import random
import signal
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

from harness.brokers import compiled
from harness.classic import QUICK_GROUPS
from harness.offsets import wait_for_coordinator
from harness.processes import TIED
from harness.waiting import wait_until

from history.events import FINAL, History

HERE = Path(__file__).parent
LIBRDKAFKA = [*TIED, sys.executable, HERE / "librdkafka_client.py"]

TRANSACTION_TIMEOUT_MS = 2000
SESSION_TIMEOUT_MS = 1500
# Many clients must each get through their own waits, on a machine that may be starved.
PROGRESS_PATIENCE_S = 90

# Rolls, checkpoints and compaction all the time, in the coordinators' topics too.
SETTINGS = QUICK_GROUPS | {
    "log.segment.bytes": 1 << 20,
    "log.roll.ms": 1000,
    "log.flush.offset.checkpoint.interval.ms": 300,
    "log.cleaner.backoff.ms": 300,
    "log.cleaner.min.cleanable.ratio": 0.1,
    "log.cleaner.delete.retention.ms": 1000,
    "log.cleaner.dedupe.buffer.size": 8 << 20,
    "log.segment.delete.delay.ms": 0,
    "offsets.topic.num.partitions": 2,
    "transaction.state.log.num.partitions": 2,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 100,
    "group.consumer.min.heartbeat.interval.ms": 100,
    "group.consumer.heartbeat.interval.ms": 100,
    "group.consumer.min.session.timeout.ms": SESSION_TIMEOUT_MS,
    "group.consumer.session.timeout.ms": SESSION_TIMEOUT_MS,
    # A worker that spins takes the clients' cores.
    "worker.spin.us": 0,
}
TOPICS = {
    "input": (4, {}),
    "mixed": (2, {}),
    "loose": (1, {}),
    "output": (2, {"cleanup.policy": "compact"}),
}

# The event that shows a role to be getting somewhere.
SUCCESS = {
    "idempotent": "acked",
    "unflushed": "acked",
    "transactional": "committed",
    "copier": "committed",
    "reader": "read",
}


def _partitions(*topics):
    return ",".join(f"{name}/{index}" for name in topics for index in range(TOPICS[name][0]))


ROUTES = {
    "idempotent": {"to": _partitions("input", "mixed")},
    "unflushed": {"to": _partitions("mixed", "loose")},
    "transactional": {"to": _partitions("input", "mixed")},
    "copier": {"from": _partitions("input"), "to": _partitions("output"), "group": "copiers"},
    "reader": {"from": _partitions(*TOPICS)},
    FINAL: {"from": _partitions("input"), "to": _partitions(*TOPICS)},
}


@dataclass(eq=False)
class Job:
    """What one process after another does, under one transactional id."""

    role: str
    options: dict = field(default_factory=dict)
    command: list = field(default_factory=lambda: LIBRDKAFKA)

    @property
    def is_transactional(self):
        return SUCCESS[self.role] == "committed"


def librdkafka_jobs():
    roles = ["idempotent", "unflushed", *["transactional", "copier", "reader"] * 2]
    return [Job(role) for role in roles]


def java_jobs(folder):
    """Compiles their program into the folder."""
    command = compiled(HERE / "HistoryClient.java", folder)
    return [Job("transactional", {}, command), Job("copier", {"group": "java"}, command)]


class _Client:
    def __init__(self, name, command, folder):
        self.name = name
        events, self.messages = folder / f"{name}.events", folder / f"{name}.log"
        with events.open("ab") as stdout, self.messages.open("ab") as stderr:
            self.process = subprocess.Popen(
                list(map(str, command)), stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr
            )
        self._events = events.open("rb")
        self._partial_line = b""

    def new_lines(self):
        *lines, self._partial_line = (self._partial_line + self._events.read()).split(b"\n")
        return [line.decode() for line in lines]

    def close(self):
        self._events.close()


class Workload:
    """Keeps a process at each job while the test waits in `wait_until`. Each process's events and
    messages stay in `folder`. `broker` is any node: the clients find the others."""

    def __init__(self, broker, jobs, folder, seed):
        self.jobs = jobs
        self.history = History()
        self.chance = random.Random(seed)
        self._seed = seed
        self._broker = broker
        self._folder = folder
        self._serials = {job: itertools.count(1) for job in jobs}
        self._holders = {}
        self._clients = []

    def __enter__(self):
        print(f"seed {self._seed}, events in {self._folder}")
        with self._broker.connect() as admin:
            for name, (partition_count, configs) in TOPICS.items():
                admin.create_topic(partition_count, configs, name)
            wait_for_coordinator(admin)
        for job in self.jobs:
            self.replace(job)
        return self

    def __exit__(self, failure, *_):
        for client in self._clients if failure else []:
            print(f"{client.name}:", *client.messages.read_text().splitlines()[-5:], sep="\n  ")
        self._end_clients()

    def note(self, *words):
        line = " ".join([str(time.monotonic_ns()), *words])
        self.history.add("test", line)
        with (self._folder / "test.events").open("a") as events:
            print(line, file=events)

    def holder(self, job):
        return self._holders[job]

    def replace(self, job):
        """Starts the job's next process, whatever has become of the last."""
        id = f"{job.role}{self.jobs.index(job)}"
        self._holders[job] = self._launch(job, f"{id}.{next(self._serials[job])}", id=id)

    def _launch(self, job, name, **more):
        options = {
            "name": name,
            "address": self._broker.address,
            "seed": random.Random(f"{self._seed} {name}").getrandbits(31),
            "most_bytes": 300,
            "pause_ms": 60,
            "transaction_timeout_ms": TRANSACTION_TIMEOUT_MS,
            "session_timeout_ms": SESSION_TIMEOUT_MS,
        }
        options |= ROUTES[job.role] | job.options | more
        words = [f"{key}={value}" for key, value in options.items()]
        self._clients.append(_Client(name, [*job.command, job.role, *words], self._folder))
        return self._clients[-1]

    def gather(self):
        """Adds what the clients have noted to the history, and replaces those that have gone."""
        for client in list(self._clients):
            status = client.process.poll()
            for line in client.new_lines():
                self.history.add(client.name, line)
            if status is not None:
                client.close()
                self._clients.remove(client)
                if status not in (0, -signal.SIGKILL):
                    self.note("failed", client.name, client.messages.read_text()[-500:])
        for job, holder in self._holders.items():
            if holder not in self._clients:
                self.replace(job)

    def wait_until(self, condition, what):
        def holds():
            assert self._broker.is_running or not self._broker.process, "the broker has crashed"
            self.gather()
            return condition()

        return wait_until(holds, what, PROGRESS_PATIENCE_S)

    def wait_for_progress(self, jobs=None):
        """Until each of the jobs has had a success that it had not had before."""

        def successes(job):
            name = self.holder(job).name
            return name, self.history.counts_by_process[name][SUCCESS[job.role]]

        self.gather()
        for job, before in [(each, successes(each)) for each in jobs or self.jobs]:
            self.wait_until(
                lambda job=job, before=before: successes(job) != before and successes(job)[1],
                f"progress by {before[0]}",
            )

    def _end_clients(self):
        self._holders.clear()
        for client in self._clients:
            client.process.kill()
            client.process.wait()
        self.gather()

    def finish(self, at_least):
        """Goes on until the history has these counts, kills the clients, and has the final reader
        complete it. The transactions that they leave open must time out for that."""
        counts = self.history.counts
        self.wait_until(lambda: all(counts[key] >= at_least[key] for key in at_least), at_least)
        self._end_clients()
        copiers = [ROUTES["copier"] | job.options for job in self.jobs if job.role == "copier"]
        self._launch(Job(FINAL), FINAL, groups=" ".join({each["group"] for each in copiers}))
        self.wait_until(lambda: not self._clients, "the final reader")
        return self.history


def seed_of_run(default):
    return int(os.environ.get("HISTORY_SEED", default))
