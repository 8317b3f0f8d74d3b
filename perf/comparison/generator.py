"""Running `millrace bench` against a broker."""

import contextlib
import json
import os
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from comparison.admin import HOST
from comparison.brokers import Broker
from comparison.processes import BenchError, Process

MIB = 1024 * 1024
# A p99 needs more records than a rate does.
LATENCY_DURATION_FACTOR = 2
SUSTAINED_DURATION_FACTOR = 10
SUSTAINED_SIZE_FACTOR = 20
RECOVERY_PARTITIONS = 1000

# A run's figures, by their keys in the JSON of `millrace bench`.
Sample = dict[str, float]


@dataclass(frozen=True)
class Load:
    """How a workload of the comparison is run."""

    arguments: str
    duration_factor: int = 1
    # The most that it makes a broker write, where --max-bytes is not what ends it.
    written_mib: int | None = None
    kafka_flushes: bool = False
    # It writes more than a burst, and leaves its topic for the comparison to go on with.
    sustained: bool = False


def durable(workload: str) -> Load:
    arguments = f"{workload} --acks=all"
    return Load(arguments, SUSTAINED_DURATION_FACTOR, kafka_flushes=True, sustained=True)


LOADS = {
    **{name: Load(name) for name in ["unbatched", "keyed", "batched", "bulk"]},
    **{name: Load(name, written_mib=128) for name in ["fetch-small", "fetch-bulk", "commits"]},
    **{name: Load(name, written_mib=64) for name in ["group-classic", "group-consumer"]},
    **{name: Load(name, written_mib=320) for name in ["compaction", "busy-p99"]},
    "partitions": Load("partitions", written_mib=64),
    "latency": Load("latency", LATENCY_DURATION_FACTOR, written_mib=128),
    "durable-latency": Load("latency --acks=all", LATENCY_DURATION_FACTOR, written_mib=128),
    "durable-keyed": durable("keyed"),
    "durable-batched": durable("batched"),
    "transactions": Load("transactions", written_mib=128),
    "durable-transactions": Load("transactions", written_mib=128, kafka_flushes=True),
    "recovery": Load(f"bulk --partitions={RECOVERY_PARTITIONS}", 1000, sustained=True),
}


class Run:
    """One workload under way. Close it in every case."""

    def __init__(self, broker: Broker, command: list[str], core: int) -> None:
        self.broker = broker
        self.output = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = Process([*command, "-b", f"{HOST}:{broker.port}"], core, self.output)
        self.kept_topic = ""

    def sample(self) -> Sample:
        status = self.process.popen.wait()
        self.output.seek(0)
        text = self.output.read().decode(errors="replace")
        if status:
            assert self.broker.process  # its own last words say more, if it has ended
            raise BenchError(f"the run against {self.broker.name} failed: {text.strip()}")
        [result] = json.loads(text)["results"]
        self.kept_topic = result.get("kept_topic", "")
        sample = {key: value for key, value in result.items() if isinstance(value, int | float)}
        return sample | {"elapsed_ms": 1000 * sample["seconds"]}

    def close(self) -> None:
        self.process.kill()
        self.output.close()


def count_the_last_flush(sample: Sample) -> Sample:
    """What a journal has made durable must still be written a second time."""
    began = time.monotonic()
    os.sync()
    seconds = sample["seconds"] + time.monotonic() - began
    return sample | {"mib_per_second": sample["bytes"] / MIB / seconds}


@dataclass(frozen=True)
class Generator:
    program: Path
    core: int
    seconds: float
    max_mib: int

    def command(self, workload: str, in_full: bool = False) -> list[str]:
        """A sustained load is a burst like any other, unless it is run in full."""
        load = LOADS[workload]
        seconds, mib, options = self.seconds * load.duration_factor, self.max_mib, ["--json"]
        if load.sustained and in_full:
            mib *= SUSTAINED_SIZE_FACTOR
            options.append("--keep")
        elif load.sustained:
            seconds = self.seconds
        options += [f"--duration={seconds}", f"--max-bytes={mib}M", "--timeout=120"]
        return [str(self.program), "bench", *load.arguments.split(), *options]

    def touch_memory(self, folder: Path, workload: str) -> None:
        """A virtual machine may be far slower to write to pages that it has not used lately."""
        block = bytes(MIB)
        with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
            for _ in range(min(self.max_mib, LOADS[workload].written_mib or self.max_mib)):
                file.write(block)

    def start(self, broker: Broker, workload: str, in_full: bool) -> contextlib.closing[Run]:
        self.touch_memory(broker.folder, workload)
        command = [*self.command(workload, in_full), "--spin"]
        return contextlib.closing(Run(broker, command, self.core))

    def measure(self, broker: Broker, workload: str, in_full: bool = True) -> Sample:
        with (
            broker.awake(),
            broker.flushing(LOADS[workload].kafka_flushes),
            self.start(broker, workload, in_full) as run,
        ):
            sample = run.sample()
            if run.kept_topic:
                sample = count_the_last_flush(sample)
                broker.delete_topic(run.kept_topic)
        return sample

    def measure_recovery(self, broker: Broker) -> Sample:
        """Fills a topic at full speed, and kills the broker as the last write is acknowledged."""
        broker.start()
        with self.start(broker, "recovery", in_full=True) as run:
            records = run.sample()["records"]
        seconds = broker.recover(run.kept_topic, RECOVERY_PARTITIONS, int(records))
        broker.stop()
        return {"recovery_ms": 1000 * seconds}
