"""Settings that make retention and compaction prompt, and logs with gaps."""

from harness import calls
from harness.batches import Record, batches_in
from harness.client import succeeded
from harness.waiting import wait_until

PROMPT = {
    "log.initial.task.delay.ms": 0,
    "log.retention.check.interval.ms": 20,
    "log.cleaner.backoff.ms": 20,
    "log.segment.delete.delay.ms": 0,
}
SEGMENT_BYTES = 1 << 20
COMPACTED = {
    "cleanup.policy": "compact",
    "segment.bytes": SEGMENT_BYTES,
    "min.cleanable.dirty.ratio": 0,
}
# After any other batch it starts a segment, and so does any batch after it.
FILLER = Record(b"f" * (SEGMENT_BYTES - 100), b"filler")


def start_offset(client, partition):
    return succeeded(client.list_offset(partition, calls.EARLIEST)).offset


def read_over_gaps(client, partition, offset=0):
    """Yields every batch up to the high watermark. Each fetch must move on."""
    while offset < (part := succeeded(client.fetch(partition, offset))).high_watermark:
        found = batches_in(part.records)
        assert found, f"nothing at {offset}, below the high watermark {part.high_watermark}"
        for each in found:
            assert each.next_offset > offset
            offset = each.next_offset
            yield each


def records_of(client, partition):
    return [record for each in read_over_gaps(client, partition) for record in each.records]


def wait_for_offsets(client, partition, offsets):
    """Until compaction has left just the records at `offsets`."""
    wait_until(
        lambda: [each.offset for each in records_of(client, partition)] == list(offsets),
        f"only the offsets {offsets} to be left",
    )


def make_gaps(client, codecs, name=None):
    """A compacted partition with gaps of every kind, and its {offset: value}.

    Batches lose their first, middle and last records, or all, and each producer's last is empty.
    """
    partition = client.create_topic(configs=COMPACTED, name=name)[0]
    writer, latest = client.new_producer(), {}

    def write(producer, *records, codec="none"):
        (offset,) = client.append(partition, producer.batch(*records, codec=codec))
        latest.update({each.key: (offset + at, each.value) for at, each in enumerate(records)})

    for codec in codecs:
        keys = ["old", f"{codec}-1", "old", f"{codec}-2", "old"]
        write(writer, *[Record(key.encode() * 20, key.encode()) for key in keys], codec=codec)
        write(writer, Record(b"whole", b"old"), codec=codec)
        write(client.new_producer(), Record(b"emptied", b"old"), codec=codec)
    write(writer, Record(None, b"deleted"))
    write(client.new_producer(), Record(b"emptied", b"old"))
    write(writer, FILLER)
    write(writer, Record(b"new", b"old"))
    write(writer, Record(FILLER.value, b"last"))
    left = dict(sorted(latest.values(), key=lambda each: each[0]))
    wait_for_offsets(client, partition, left)
    return partition, left
