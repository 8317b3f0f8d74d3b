"""Measures Millrace beside Apache Kafka, each on one core, and prints a table of the ratios.

Progress goes to stderr and the table to stdout. docs/bench.md describes the method.
"""

import argparse
import contextlib
import dataclasses
import json
import os
import platform
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

from comparison.brokers import KAFKA_CONFIGURATIONS, SHARED_SETTINGS, Kafka, Millrace
from comparison.generator import LOADS, MIB, SUSTAINED_SIZE_FACTOR, Generator
from comparison.method import Comparison, progress
from comparison.processes import BenchError
from comparison.rows import ROWS, Figure, Row, table

BUILD = Path(__file__).resolve().parent.parent / "build"
ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# Both JVMs write while they warm, and each may still hold its last topic.
DISK_FACTOR = 4


def parse_arguments() -> argparse.Namespace:
    names = [row.name for row in ROWS]
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(names)} (all)")
    add("--runs", type=int, default=3, help="measured runs of each broker for a row (3)")
    add("--seconds", type=float, default=2, help="the longest run; twice that for latency (2)")
    add("--max-mib", type=int, default=1024, help="the most that a run writes (1024)")
    add(
        "--warm-seconds",
        type=float,
        default=80,
        help="Kafka's first warming, and the most that rows add to it (80)",
    )
    add("--save-kafka", type=Path, metavar="FILE", help="keep Kafka's figures")
    add("--reuse-kafka", type=Path, metavar="FILE", help="use kept figures, and start no Kafka")
    add("--override", action="append", default=[], metavar="KEY=VALUE", help="for millraced")
    add("--build", type=Path, default=BUILD, metavar="DIR", help="where the programs are")
    add("--data", type=Path, default=BUILD, metavar="DIR", help="where to make the data folders")
    arguments = parser.parse_args()

    if unknown := [name for name in arguments.rows if name not in names]:
        parser.error(f"unknown row {unknown[0]!r}; choose from {', '.join(names)}")
    if min(arguments.runs, arguments.seconds, arguments.max_mib) <= 0:
        parser.error("--runs, --seconds and --max-mib must be above 0")
    if arguments.save_kafka and arguments.reuse_kafka:
        parser.error("--save-kafka needs a Kafka to measure; leave out --reuse-kafka")
    if arguments.save_kafka and not os.access(arguments.save_kafka.parent, os.W_OK):
        parser.error(f"--save-kafka: cannot write in {arguments.save_kafka.parent}")
    return arguments


def limits_of(arguments: argparse.Namespace) -> str:
    return f"--seconds {arguments.seconds:g} --max-mib {arguments.max_mib}"


def save_figures(arguments: argparse.Namespace, figures: dict[str, Figure]) -> None:
    rows = {name: dataclasses.asdict(figure) for name, figure in figures.items()}
    saved = {"limits": limits_of(arguments), "rows": rows}
    arguments.save_kafka.write_text(json.dumps(saved, indent=2) + "\n")


def load_figures(arguments: argparse.Namespace, rows: list[Row]) -> dict[str, Figure]:
    path = arguments.reuse_kafka
    try:
        saved = json.loads(path.read_text())
        limits = saved["limits"]
        figures = {name: Figure(**fields) for name, fields in saved["rows"].items()}
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise BenchError(f"{path} was not written by --save-kafka") from error
    if limits != limits_of(arguments):
        raise BenchError(f"{path} was measured with {limits}; use the same")
    if missing := [row.name for row in rows if row.name not in figures]:
        raise BenchError(f"{path} has no figure for {', '.join(missing)}; name only its rows")
    return {
        name: dataclasses.replace(figure, remark=f"{figure.remark}, reused")
        for name, figure in figures.items()
    }


def find_kafka(build: Path) -> Path:
    jar = next((build / "kafka/libs").glob("kafka_2*.jar"), None)
    if not jar or not shutil.which("java"):
        raise BenchError('Apache Kafka or Java is missing; "make bench" installs them')
    return jar


def choose_cores() -> tuple[int, int]:
    """For the broker and the generator: two cores, not two threads of one if that can be."""
    *others, broker = sorted(os.sched_getaffinity(0))
    if not others:
        raise BenchError("the comparison needs two cores: one for the broker, one for the load")

    def siblings(core: int) -> str:
        return Path(f"/sys/devices/system/cpu/cpu{core}/topology/thread_siblings_list").read_text()

    apart = [core for core in others if siblings(core) != siblings(broker)]
    return broker, (apart or others)[-1]


def set_up(
    arguments: argparse.Namespace, rows: list[Row], stack: contextlib.ExitStack
) -> Comparison:
    build = arguments.build.resolve()
    for program in ("millraced", "millrace"):
        if not (build / program).exists():
            raise BenchError(f'{build / program} is missing; run "make"')
    sustained = any(row.workload in LOADS and LOADS[row.workload].sustained for row in rows)
    needed_mib = (DISK_FACTOR + SUSTAINED_SIZE_FACTOR * sustained) * arguments.max_mib
    if shutil.disk_usage(arguments.data).free < needed_mib * MIB:
        raise BenchError(f"{arguments.data} needs {needed_mib} MiB free; see --data and --max-mib")

    broker_core, generator_core = choose_cores()
    os.sched_setaffinity(0, {generator_core})
    folder = tempfile.TemporaryDirectory(prefix="bench-", dir=arguments.data.resolve())
    root = Path(stack.enter_context(folder))
    millrace = Millrace(build / "millraced", arguments.override, root, broker_core)
    configurations = [] if arguments.reuse_kafka else list(KAFKA_CONFIGURATIONS)
    kafkas = [Kafka(name, find_kafka(build).parent, root, broker_core) for name in configurations]
    for broker in [millrace, *kafkas]:
        stack.callback(broker.stop)
    stack.callback(ignore_signals)

    generator = Generator(build / "millrace", generator_core, arguments.seconds, arguments.max_mib)
    return Comparison(millrace, kafkas, generator, arguments.runs, arguments.warm_seconds)


def ignore_signals() -> None:
    """So that a second Ctrl-C cannot cut the cleaning short."""
    for number in ENDING_SIGNALS:
        signal.signal(number, signal.SIG_IGN)


def describe(arguments: argparse.Namespace) -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.split(":", 1)[1].strip() for line in lines if line.startswith("model name"))
    kafka = (
        f"Kafka's figures are reused from {arguments.reuse_kafka}: not for publishing."
        if arguments.reuse_kafka
        else f"Apache Kafka {find_kafka(arguments.build).stem.split('-', 1)[1]}."
    )
    shared = ", ".join(f"{key}={value}" for key, value in SHARED_SETTINGS.items())
    return (
        f"{next(models, platform.machine())}, Linux {platform.release()}. {kafka}\n"
        "The broker is on one core and the load generator on another, over loopback.\n"
        f"Median (lowest to highest) of {arguments.runs} alternating runs.\n"
        "Writes are acks=1 bursts into the page cache, "
        f"of {arguments.max_mib} MiB or {arguments.seconds:g} s, whichever ends first.\n"
        "In the durable rows they are acks=all, and Kafka flushes each too, but for p50 and p99.\n"
        f"Both have {shared}.\n"
        "Members heartbeat every 100 ms. Only Millrace flushes a commit before it answers.\n"
        "Generator CPU is against Millrace, then Kafka; * marks where it may have been the limit."
    )


def compare(arguments: argparse.Namespace) -> None:
    began = time.monotonic()
    rows = [row for row in ROWS if row.name in arguments.rows or not arguments.rows]
    reused = load_figures(arguments, rows) if arguments.reuse_kafka else {}
    with contextlib.ExitStack() as stack:
        comparison = set_up(arguments, rows, stack)
        try:
            comparison.measure(rows)
        finally:
            # A late failure does not cost the rows that were finished.
            if finished := [row for row in rows if row.name in comparison.ours]:
                if arguments.save_kafka:
                    save_figures(arguments, comparison.theirs)
                text = table(finished, comparison.ours, reused or comparison.theirs)
                print(f"\n{text}\n\n{describe(arguments)}", flush=True)
    progress(f"Took {time.monotonic() - began:.0f} s")


def main() -> None:
    arguments = parse_arguments()
    for number in ENDING_SIGNALS:
        signal.signal(number, lambda caught, _: sys.exit(128 + caught))
    try:
        compare(arguments)
    except (BenchError, OSError) as error:
        sys.exit(f"compare.py: {error}")


if __name__ == "__main__":
    main()
