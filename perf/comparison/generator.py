"""Running `millrace bench` against a broker."""

import contextlib
import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

from comparison.brokers import HOST, Broker
from comparison.processes import BenchError, Process

MIB = 1024 * 1024
# The most that a workload makes a broker write, where --max-bytes is not what ends it.
WRITTEN_MIB = {
    **dict.fromkeys(["fetch-small", "fetch-bulk", "latency", "commits"], 128),
    **dict.fromkeys(["group-classic", "group-consumer", "partitions"], 64),
    **dict.fromkeys(["compaction", "busy-p99"], 320),
}
# A p99 needs more records than a rate does.
LATENCY_DURATION_FACTOR = 2

# A run's figures, by their keys in the JSON of `millrace bench`.
Sample = dict[str, float]


class Run:
    """One workload under way. Close it in every case."""

    def __init__(self, broker: Broker, command: list[str], core: int) -> None:
        self.broker = broker
        self.output = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = Process([*command, "-b", f"{HOST}:{broker.port}"], core, self.output)

    def sample(self) -> Sample:
        status = self.process.popen.wait()
        self.output.seek(0)
        text = self.output.read().decode(errors="replace")
        if status:
            assert self.broker.process  # its own last words say more, if it has ended
            raise BenchError(f"the run against {self.broker.name} failed: {text.strip()}")
        [result] = json.loads(text)["results"]
        sample = {key: value for key, value in result.items() if isinstance(value, int | float)}
        return sample | {"elapsed_ms": 1000 * sample["seconds"]}

    def close(self) -> None:
        self.process.kill()
        self.output.close()


@dataclass(frozen=True)
class Generator:
    program: Path
    core: int
    seconds: float
    max_mib: int

    def command(self, workload: str) -> list[str]:
        seconds = self.seconds * (LATENCY_DURATION_FACTOR if workload == "latency" else 1)
        limits = [f"--duration={seconds}", f"--max-bytes={self.max_mib}M", "--timeout=120"]
        return [str(self.program), "bench", workload, "--json", *limits]

    def touch_memory(self, folder: Path, workload: str) -> None:
        """A virtual machine may be far slower to write to pages that it has not used lately."""
        block = bytes(MIB)
        with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
            for _ in range(min(self.max_mib, WRITTEN_MIB.get(workload, self.max_mib))):
                file.write(block)

    def measure(self, broker: Broker, workload: str) -> Sample:
        with broker.awake():
            self.touch_memory(broker.folder, workload)
            command = [*self.command(workload), "--spin"]
            with contextlib.closing(Run(broker, command, self.core)) as run:
                return run.sample()
