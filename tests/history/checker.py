"""Finds what a History shows to have gone wrong. It knows nothing of brokers or clients.

The final reader's view is taken as the log, and everything else is held against it. A write whose
outcome is unknown may be in the log or not, but once at most, in order, and with all of its
transaction; and once anybody has read it, it must stay.
"""

from bisect import bisect_left
from collections import Counter, defaultdict, namedtuple
from itertools import pairwise

from history.events import FINAL

Finding = namedtuple("Finding", "kind text")

# The least of History.counts that makes a sound history mean something.
SOME_OF_EVERYTHING = {"acked": 100, "read": 100, "committed": 10, "aborted": 3, "copied": 10}
SHOWN_OF_A_KIND = 5


def findings(history, at_least=SOME_OF_EVERYTHING):
    checker = _Checker(history)
    return [
        *checker.lost_writes(),
        *checker.lost_reads(),
        *checker.faulty_runs(),
        *checker.ambiguous_places(),
        *checker.reordered_writes(),
        *checker.forbidden_reads(),
        *checker.torn_transactions(),
        *checker.faulty_copies(),
        *(Finding("failed", f"{each.process}: {each.text}") for each in history.failures),
        *(
            Finding("too little", f"{history.counts[name]} {name}, of {least} wanted")
            for name, least in at_least.items()
            if history.counts[name] < least
        ),
    ]


def check(history, at_least=SOME_OF_EVERYTHING):
    """Fails with the first few findings of each kind."""
    texts = defaultdict(list)
    for kind, text in findings(history, at_least):
        texts[kind].append(text)
    if texts:
        raise AssertionError(
            "\n".join(
                "\n    ".join([f"{kind}: {len(found)}", *found[:SHOWN_OF_A_KIND]])
                for kind, found in texts.items()
            )
        )


def taken_by_power_cuts(history):
    """The values that are gone and were allowed to go."""
    return _Checker(history).vanished


class _Checker:
    def __init__(self, history):
        self.history = history
        self.writes = history.writes
        self.log = defaultdict(dict)
        for run in history.runs:
            if run.process == FINAL:
                self.log[run.partition] |= {each.offset: each.value for each in run.reads}
        self.offsets = defaultdict(list, {name: sorted(log) for name, log in self.log.items()})
        self.kept = {value: offset for log in self.log.values() for offset, value in log.items()}
        self.vanished = self._find_vanished()

    def _life_of(self, write):
        """How many power cuts came before the write, or None if that is not certain."""
        cuts = self.history.power_cuts
        before = sum(cut.on_at < write.sent_at for cut in cuts)
        if write.acked_at is None or before != sum(cut.off_at < write.acked_at for cut in cuts):
            return None
        return before

    def _find_vanished(self):
        """A power cut may take acks=1 writes, but only as a partition's tail."""
        if not self.history.power_cuts:
            return set()
        last_kept = defaultdict(lambda: -1)
        for write in self.writes.values():
            if write.value in self.kept and (life := self._life_of(write)) is not None:
                key = write.partition, life
                last_kept[key] = max(last_kept[key], self.kept[write.value])
        return {
            write.value
            for write in self.writes.values()
            if not write.is_durable
            and not write.is_refused
            and write.value not in self.kept
            and write.sent_at < self.history.power_cuts[-1].on_at
            and (
                write.offset is None
                or write.offset > last_kept[write.partition, self._life_of(write)]
            )
        }

    def _reads(self):
        for run in self.history.runs:
            for read in run.reads:
                if read.value not in self.vanished:
                    yield run, read

    def lost_writes(self):
        for value, write in self.writes.items():
            if write.is_promised and value not in self.kept and value not in self.vanished:
                yield Finding("lost", f"{value}, acknowledged at {write.partition}@{write.offset}")

    def lost_reads(self):
        for run, read in self._reads():
            if read.value not in self.kept and not self._objection(run, read):
                yield Finding("lost", f"{_told(run, read)}, which is gone")
        for process, time, partition in self.history.out_of_range:
            if not any(cut.off_at < time for cut in self.history.power_cuts):
                yield Finding("lost", f"{partition} became too short for {process}")

    def faulty_runs(self):
        for run in self.history.runs:
            offsets, expected, seen = self.offsets[run.partition], run.start, set()
            for read in run.reads:
                if read.value in self.vanished:
                    # Its offsets are given out again, and older clients do not notice.
                    expected, seen = None, set()
                    continue
                if read.offset in seen:
                    yield Finding("duplicated", f"{_told(run, read)} again")
                    continue
                seen.add(read.offset)
                if expected is not None and read.offset < expected:
                    yield Finding("reordered", f"{_told(run, read)}, when it was at {expected}")
                    continue
                if expected is not None:
                    first = bisect_left(offsets, expected)
                    if first < len(offsets) and offsets[first] < read.offset:
                        yield Finding("lost", f"{_told(run, read)}, skipping {offsets[first]}")
                expected = read.offset + 1

    def ambiguous_places(self):
        sightings = {(run.partition, read.offset, read.value) for run, read in self._reads()}
        sightings |= {
            (write.partition, write.offset, write.value)
            for write in self.writes.values()
            if write.offset is not None and write.value not in self.vanished
        }
        value_at, place_of = {}, {}
        for partition, offset, value in sorted(sightings):
            place = f"{partition}@{offset}"
            if value_at.setdefault(place, value) != value:
                yield Finding("two values", f"{place} holds {value_at[place]} and {value}")
            if place_of.setdefault(value, place) != place:
                yield Finding("duplicated", f"{value} is at {place_of[value]} and {place}")

    def reordered_writes(self):
        """Without idempotence, a write that was given up on may still arrive late."""
        in_order = defaultdict(list)
        for value, write in self.writes.items():
            if value in self.kept and (write.is_durable or write.acked_at is not None):
                in_order[write.process, write.partition].append(value)
        for (_, partition), values in in_order.items():
            for earlier, later in pairwise(values):
                if self.kept[later] < self.kept[earlier]:
                    yield Finding("reordered", f"{later} has overtaken {earlier} in {partition}")

    def _objection(self, run, read):
        """The kind of finding and the reason, if this should not have been read."""
        write = self.writes.get(read.value)
        if not write or write.partition != run.partition:
            return "invented", "nobody sent there"
        if write.is_refused:
            return "aborted", "was refused"
        if write.transaction and write.transaction.cannot_have_committed:
            return "aborted", "was never committed"
        if write.transaction and read.time < write.transaction.commit_asked_at:
            return "aborted", "was not yet committed"
        return None

    def forbidden_reads(self):
        for run, read in self._reads():
            if objection := self._objection(run, read):
                yield Finding(objection[0], f"{_told(run, read)}, which {objection[1]}")

    def torn_transactions(self):
        for transaction in self.history.transactions:
            example = {write.value in self.kept: write.value for write in transaction.writes}
            if len(example) == 2:
                yield Finding("torn", f"{example[True]} is there without {example[False]}")

    def faulty_copies(self):
        """A group has one output for each input below its committed offset, and no others."""
        sources = (self.writes[value].source for value in self.kept if value in self.writes)
        copies = Counter(filter(None, sources))
        for (group, partition, offset), count in copies.items():
            copied = f"{group} has output for {partition}@{offset}"
            if count > 1:
                yield Finding("duplicated", f"{copied} {count} times")
            if offset >= self.history.positions.get((group, partition), 0):
                yield Finding("torn", f"{copied}, but has not committed that offset")
        for (group, partition), position in self.history.positions.items():
            for offset in self.offsets[partition]:
                if offset < position and (group, partition, offset) not in copies:
                    yield Finding("torn", f"{group} is past {partition}@{offset} without output")


def _told(run, read):
    return f"{run.process} read {read.value} at {run.partition}@{read.offset}"
