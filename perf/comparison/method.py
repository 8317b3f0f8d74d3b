"""The method: warm Kafka, then measure the brokers in turn, one awake at a time."""

import contextlib
import itertools
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from comparison.brokers import Broker, Kafka, Millrace
from comparison.generator import Generator, Run, Sample
from comparison.rows import RECOVERY, STARTING, TIE, Figure, Row, number

IDLE_SECONDS = 1
# Kafka is still warming while its JIT compiler takes more than this share of a run.
COMPILING_SHARE = 0.05
# A configuration that is this far behind the other once warm is not measured further.
OUT_OF_THE_RACE = 1.25
WARMING_OPTIONS = {
    # At the usual rate, the path of a waiting fetch would take minutes to be compiled.
    "latency": ["--rate=5000"],
    "commits": ["--duration=6"],
    "transactions": ["--duration=6"],
    "partitions": ["--partitions=250"],
    # Most of a full run goes on making its topic, which `partitions` warms.
    "group-classic": ["--partitions=100"],
    "group-consumer": ["--partitions=100"],
    "compaction": ["--log-bytes=64M"],
    "busy-p99": ["--log-bytes=64M"],
}
# A run of these takes many seconds, so only the better Kafka of one run each is measured further.
LONG_LATER_WORKLOADS = {"group-classic", "group-consumer", "partitions", "compaction", "busy-p99"}
LONG_WORKLOADS = {"durable-keyed", "durable-batched", *LONG_LATER_WORKLOADS}
# Their claim on the time for further warming, beside that of another workload.
LONG_WORKLOAD_CLAIM = 0.1
# These are warmed and measured after the others, which so never meet an internal topic.
LATER_WORKLOADS = {"transactions", "durable-transactions", "commits", *LONG_LATER_WORKLOADS}
LATER_WARMING_SHARE = 0.4


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def report(broker: Broker, rows: list[Row], sample: Sample, stage: str) -> Sample:
    figures = ", ".join(f"{row.name} {number(sample[row.key])} {row.unit}" for row in rows)
    progress(f"  {broker.name:<17} {stage:<8} {figures}")
    return sample


def start_and_measure(broker: Broker) -> Sample:
    seconds = broker.start()
    broker.settle()
    time.sleep(IDLE_SECONDS)
    sample = {"start_ms": 1000 * seconds, "memory_mib": broker.process.memory_mib()}
    broker.process.freeze()
    return sample


@dataclass
class Comparison:
    millrace: Millrace
    kafkas: list[Kafka]  # none when its figures are reused
    generator: Generator
    runs: int
    warm_seconds: float
    ours: dict[str, Figure] = field(default_factory=dict)
    theirs: dict[str, Figure] = field(default_factory=dict)

    def measure(self, rows: list[Row]) -> None:
        groups: dict[str, list[Row]] = {}
        for row in rows:
            groups.setdefault(row.workload, []).append(row)

        progress("Starting the brokers")
        if starting := groups.pop(STARTING, None):
            self.alternate(starting, dict.fromkeys(self.kafkas, True), start_and_measure)
        else:
            for broker in [self.millrace, *self.kafkas]:
                broker.start()
                broker.rest()

        recovery = groups.pop(RECOVERY, None)
        later = {name: groups.pop(name) for name in list(groups) if name in LATER_WORKLOADS}
        self.measure_stage(groups, self.warm_seconds)
        self.measure_stage(later, self.warm_seconds * (LATER_WARMING_SHARE if groups else 1))
        if recovery:
            self.measure_recovery(recovery)

    def measure_recovery(self, rows: list[Row]) -> None:
        """Last, since it ends the warm JVMs. Kafka's one-core settings play no part in a start."""
        progress(RECOVERY)
        kafkas = dict.fromkeys(self.kafkas[:1], True)
        for broker in [self.millrace, *self.kafkas]:
            broker.stop()
        self.alternate(rows, kafkas, self.generator.measure_recovery)

    def measure_stage(self, groups: dict[str, list[Row]], warm_seconds: float) -> None:
        if self.kafkas and groups:
            self.warm_side_by_side(list(groups), warm_seconds)
        spare_seconds = warm_seconds
        claims = [LONG_WORKLOAD_CLAIM if name in LONG_WORKLOADS else 1 for name in groups]
        for place, (workload, group) in enumerate(groups.items()):
            progress(workload)
            # Each workload may use what the earlier ones left of the time for further warming.
            allowance = spare_seconds * claims[place] / sum(claims[place:])
            spare_seconds -= self.measure_workload(workload, group, allowance)

    def warm_side_by_side(self, workloads: list[str], seconds: float) -> None:
        """Each JVM has a core meanwhile, which halves the wait. No figure from here is used."""
        progress(f"Warming Kafka for {seconds:g} s")
        deadline = time.monotonic() + seconds
        cores = dict(zip(self.kafkas, (self.millrace.core, self.generator.core), strict=True))
        turns = {kafka: itertools.cycle(workloads) for kafka in self.kafkas}
        runs: dict[Kafka, Run] = {}
        with contextlib.ExitStack() as stack:
            for kafka, core in cores.items():
                kafka.process.move_to(core)
                kafka.process.thaw()
            while time.monotonic() < deadline:
                for kafka, core in cores.items():
                    if kafka in runs and runs[kafka].process.has_ended():
                        runs.pop(kafka).sample()
                    if kafka not in runs:
                        workload = next(turns[kafka])
                        command = self.generator.command(workload)
                        runs[kafka] = Run(kafka, command + WARMING_OPTIONS.get(workload, []), core)
                        stack.callback(runs[kafka].close)
                time.sleep(0.05)
            for run in runs.values():
                run.sample()
        for kafka in self.kafkas:
            kafka.rest()
            kafka.process.move_to(kafka.core)

    def warming_run(self, kafka: Kafka, rows: list[Row], earlier: list[Sample]) -> bool:
        """Adds a run to `earlier`, and returns whether Kafka is warm."""
        before, began = kafka.compiler_seconds(), time.monotonic()
        sample = self.generator.measure(kafka, rows[0].workload, in_full=False)
        report(kafka, rows, sample, "warming")
        compiling = kafka.compiler_seconds() - before > COMPILING_SHARE * (time.monotonic() - began)
        level = (
            all(row.advantage(sample[row.key], row.best(earlier)) <= TIE for row in rows)
            if earlier
            else rows[0].workload in LONG_WORKLOADS
        )
        earlier.append(sample)
        return level and not compiling

    def measure_workload(self, workload: str, rows: list[Row], allowance: float) -> float:
        """Returns the seconds that warming took beyond the runs that it always has."""
        samples: dict[Kafka, list[Sample]] = {kafka: [] for kafka in self.kafkas}
        warm = {}
        for kafka in self.kafkas * (1 if workload in LONG_WORKLOADS else 2):
            warm[kafka] = self.warming_run(kafka, rows, samples[kafka])
        if warm and workload in LONG_WORKLOADS:
            [row] = rows
            better = max(warm, key=lambda kafka: row.advantage(row.best(samples[kafka]), 1))
            warm, samples = {better: warm[better]}, {better: samples[better]}

        def is_in_the_race(kafka: Kafka) -> bool:
            every = list(itertools.chain(*samples.values()))
            return not warm[kafka] or any(
                row.advantage(row.best(every), row.best(samples[kafka])) < OUT_OF_THE_RACE
                for row in rows
            )

        began = time.monotonic()
        while not all(warm.values()) and time.monotonic() - began < allowance:
            for kafka in warm:
                warm[kafka] = warm[kafka] or self.warming_run(kafka, rows, samples[kafka])
        spent = time.monotonic() - began

        racing = {kafka: warm[kafka] for kafka in warm if is_in_the_race(kafka)}
        self.alternate(rows, racing, lambda broker: self.generator.measure(broker, workload))
        return spent

    def alternate(
        self, rows: list[Row], warm: dict[Kafka, bool], measure: Callable[[Broker], Sample]
    ) -> None:
        """Measures Millrace and each Kafka in `warm`, and keeps the better Kafka for each row."""
        samples: dict[Broker, list[Sample]] = {broker: [] for broker in [self.millrace, *warm]}
        for run in range(self.runs):
            for broker, own in samples.items():
                own.append(report(broker, rows, measure(broker), f"run {run + 1}"))

        for row in rows:
            self.ours[row.name] = Figure.of(row, samples[self.millrace])
            for kafka, is_warm in warm.items():
                remark = kafka.configuration + ("" if is_warm else ", still warming")
                figure = Figure.of(row, samples[kafka], remark)
                other = self.theirs.setdefault(row.name, figure)
                if row.advantage(figure.median, other.median) > 1:
                    self.theirs[row.name] = figure
