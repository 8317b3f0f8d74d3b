"""The rows of the table, and how their figures are judged and printed."""

import statistics
from collections.abc import Iterable
from dataclasses import dataclass

from comparison.generator import Sample

# The rows that come from starting a broker, not from a workload.
STARTING = "starting"
RECOVERY = "recovery"
TIE = 1.05
GENERATOR_LIMIT = 0.9


@dataclass(frozen=True)
class Row:
    name: str
    workload: str
    key: str
    unit: str
    lower_is_better: bool = False

    def advantage(self, figure: float, other: float) -> float:
        """How many times better `figure` is than `other`."""
        return other / figure if self.lower_is_better else figure / other

    def best(self, samples: Iterable[Sample]) -> float:
        return (min if self.lower_is_better else max)(sample[self.key] for sample in samples)


ROWS = [
    Row("unbatched", "unbatched", "records_per_second", "records/s"),
    Row("keyed", "keyed", "mib_per_second", "MiB/s"),
    Row("batched", "batched", "mib_per_second", "MiB/s"),
    Row("bulk", "bulk", "mib_per_second", "MiB/s"),
    Row("fetch-small", "fetch-small", "mib_per_second", "MiB/s"),
    Row("fetch-bulk", "fetch-bulk", "mib_per_second", "MiB/s"),
    Row("p50", "latency", "p50_us", "µs", lower_is_better=True),
    Row("p99", "latency", "p99_us", "µs", lower_is_better=True),
    Row("durable-keyed", "durable-keyed", "mib_per_second", "MiB/s"),
    Row("durable-batched", "durable-batched", "mib_per_second", "MiB/s"),
    Row("durable-p50", "durable-latency", "p50_us", "µs", lower_is_better=True),
    Row("durable-p99", "durable-latency", "p99_us", "µs", lower_is_better=True),
    Row("transactions", "transactions", "requests_per_second", "transactions/s"),
    Row("durable-transactions", "durable-transactions", "requests_per_second", "transactions/s"),
    Row("commits", "commits", "requests_per_second", "commits/s"),
    Row("group-classic", "group-classic", "elapsed_ms", "ms", lower_is_better=True),
    Row("group-consumer", "group-consumer", "elapsed_ms", "ms", lower_is_better=True),
    Row("partitions", "partitions", "elapsed_ms", "ms", lower_is_better=True),
    Row("compaction", "compaction", "mib_per_second", "MiB/s"),
    Row("busy-p99", "busy-p99", "p99_us", "µs", lower_is_better=True),
    Row("start", STARTING, "start_ms", "ms", lower_is_better=True),
    Row("memory", STARTING, "memory_mib", "MiB", lower_is_better=True),
    Row("recovery", RECOVERY, "recovery_ms", "ms", lower_is_better=True),
]


@dataclass(frozen=True)
class Figure:
    """One broker's runs of one row."""

    values: list[float]
    generator_cpu: float
    remark: str = ""

    @classmethod
    def of(cls, row: Row, samples: list[Sample], remark: str = "") -> Figure:
        shares = [sample.get("generator_cpu", 0) for sample in samples]
        return cls([sample[row.key] for sample in samples], statistics.median(shares), remark)

    @property
    def median(self) -> float:
        return statistics.median(self.values)

    def __str__(self) -> str:
        return f"{number(self.median)} ({number(min(self.values))} to {number(max(self.values))})"


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}"


def cells_of(row: Row, ours: Figure, kafka: Figure) -> list[str]:
    ratio = row.advantage(ours.median, kafka.median)
    tie = " (tie)" if 1 / TIE <= ratio <= TIE else ""
    shares = [
        f"{share:.0%}{'*' if share >= GENERATOR_LIMIT else ''}"
        for share in (ours.generator_cpu, kafka.generator_cpu)
    ]
    generator = "" if row.workload in (STARTING, RECOVERY) else ", ".join(shares)
    return [
        row.name,
        row.unit,
        str(ours),
        str(kafka),
        f"{ratio:.2f}x{tie}",
        kafka.remark,
        generator,
    ]


def table(rows: list[Row], ours: dict[str, Figure], kafka: dict[str, Figure]) -> str:
    """In Markdown, with its columns lined up."""
    heading = [
        "row",
        "unit",
        "Millrace",
        "Kafka",
        "times better",
        "Kafka's set-up",
        "generator CPU",
    ]
    lines = [heading] + [cells_of(row, ours[row.name], kafka[row.name]) for row in rows]
    widths = [max(len(cell) for cell in column) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    padded = (" | ".join(map(str.ljust, line, widths, strict=True)) for line in lines)
    return "\n".join(f"| {line} |" for line in padded)
