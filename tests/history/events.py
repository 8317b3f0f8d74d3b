"""What each process saw, gathered into one History.

A process writes one event a line: the time on the machine's monotonic clock in nanoseconds, then
the words below. It writes what it is about to ask before it asks, and what it was told afterwards,
so a kill can leave an outcome unknown but never wrong. Every value is sent once in a history.

    send PARTITION VALUE ACKS          `all` is idempotent and durable; `1` is never retried
    acked VALUE [OFFSET]
    refused VALUE                      a definite failure
    begin                              the sends that follow belong to this transaction
    copy VALUE GROUP PARTITION OFFSET  VALUE is GROUP's output for the input at OFFSET
    commit                             about to ask for it
    committed
    aborted
    seek PARTITION [OFFSET]            the reads that follow go on from there, without a gap
    read PARTITION OFFSET VALUE        by a read_committed consumer
    out-of-range PARTITION
    position GROUP PARTITION OFFSET    the group's committed offset, once all is over
    fenced                             the process gives way to a successor
    failed TEXT...                     an error that no fault explains
    fault NAME
    power-off
    power-on

The process called "final" reads every partition whole, after all the others have gone.
"""

import math
from collections import Counter, defaultdict, namedtuple
from dataclasses import dataclass, field

FINAL = "final"

Read = namedtuple("Read", "offset value time")
Source = namedtuple("Source", "group partition offset")
Mishap = namedtuple("Mishap", "process time text")


@dataclass(eq=False)
class Transaction:
    writes: list = field(default_factory=list)
    commit_asked_at: int | None = None
    verdict: str | None = None

    @property
    def cannot_have_committed(self):
        return self.commit_asked_at is None or self.verdict == "aborted"


@dataclass(eq=False, slots=True)
class Write:
    process: str
    partition: str
    value: str
    is_durable: bool
    sent_at: int
    transaction: Transaction | None
    acked_at: int | None = None
    offset: int | None = None
    is_refused: bool = False
    source: Source | None = None

    @property
    def is_promised(self):
        if self.transaction:
            return self.transaction.verdict == "committed"
        return self.acked_at is not None


@dataclass
class Run:
    """One consumer's reads of one partition, from one seek to the next."""

    process: str
    partition: str
    start: int | None
    reads: list = field(default_factory=list)


@dataclass
class PowerCut:
    off_at: int
    on_at: float = math.inf


class History:
    """Each process's events must be added in its own order. Between processes any order will do."""

    def __init__(self):
        self.writes = {}
        self.transactions = []
        self.runs = []
        self.positions = {}
        self.power_cuts = []
        self.failures = []
        self.out_of_range = []
        # Of the events by their first word, of faults by name, and of committed copies as "copied".
        self.counts = Counter()
        self.counts_by_process = defaultdict(Counter)
        self._open_transactions = {}
        self._open_runs = {}

    def add(self, process, line):
        time, kind, *words = line.split()
        getattr(self, f"_on_{kind.replace('-', '_')}")(process, int(time), *words)
        self.counts_by_process[process][kind] += 1
        if process != FINAL:
            self.counts[kind] += 1

    def is_amid_transaction(self, process):
        """Whether the broker holds records of a transaction whose commit is not yet asked for."""
        transaction = self._open_transactions.get(process)
        is_open = transaction is not None and transaction.commit_asked_at is None
        return is_open and any(each.acked_at is not None for each in transaction.writes)

    def _on_send(self, process, time, partition, value, acks):
        assert value not in self.writes, f"{value} was sent twice"
        transaction = self._open_transactions.get(process)
        self.writes[value] = Write(process, partition, value, acks == "all", time, transaction)
        if transaction:
            transaction.writes.append(self.writes[value])

    def _on_acked(self, process, time, value, offset=None):
        self.writes[value].acked_at = time
        self.writes[value].offset = offset and int(offset)

    def _on_refused(self, process, time, value):
        self.writes[value].is_refused = True

    def _on_begin(self, process, time):
        self.transactions.append(Transaction())
        self._open_transactions[process] = self.transactions[-1]

    def _on_copy(self, process, time, value, group, partition, offset):
        self.writes[value].source = Source(group, partition, int(offset))

    def _on_commit(self, process, time):
        self._open_transactions[process].commit_asked_at = time

    def _on_committed(self, process, time):
        transaction = self._open_transactions.pop(process)
        transaction.verdict = "committed"
        self.counts["copied"] += sum(each.source is not None for each in transaction.writes)

    def _on_aborted(self, process, time):
        self._open_transactions.pop(process).verdict = "aborted"

    def _on_seek(self, process, time, partition, offset=None):
        self.runs.append(Run(process, partition, offset and int(offset)))
        self._open_runs[process, partition] = self.runs[-1]

    def _on_read(self, process, time, partition, offset, value):
        self._open_runs[process, partition].reads.append(Read(int(offset), value, time))

    def _on_out_of_range(self, process, time, partition):
        self.out_of_range.append(Mishap(process, time, partition))

    def _on_position(self, process, time, group, partition, offset):
        self.positions[group, partition] = int(offset)

    def _on_fenced(self, process, time):
        """Only counted: its open transaction stays as unknown as it was."""

    def _on_failed(self, process, time, *words):
        self.failures.append(Mishap(process, time, " ".join(words)))

    def _on_fault(self, process, time, name):
        self.counts[name] += 1

    def _on_power_off(self, process, time):
        self.power_cuts.append(PowerCut(time))

    def _on_power_on(self, process, time):
        self.power_cuts[-1].on_at = time
