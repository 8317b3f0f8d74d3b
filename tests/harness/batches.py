"""Builds and reads record batches in Kafka's format 2, sound or not."""

import gzip
import struct
import time
from collections import namedtuple
from compression import zstd
from dataclasses import dataclass

import crc32c
import lz4.frame
import snappy

from harness.schema import Reader, varint

HEADER = struct.Struct(">qiibIhiqqqhii")
Header = namedtuple(
    "Header",
    "base_offset length leader_epoch magic crc attributes last_offset_delta base_timestamp"
    " max_timestamp producer_id producer_epoch base_sequence count",
)
LENGTH_COUNTS_FROM = 12
# The broker stamps the offset and the leader epoch, and must keep every byte from here on.
UNCHANGED_FROM = 16
CRC_COVERS_FROM = 21

CODEC_MASK = 0x07
LOG_APPEND_TIME = 0x08
TRANSACTIONAL = 0x10
CONTROL = 0x20

XERIAL_MAGIC = b"\x82SNAPPY\0"
XERIAL_HEADER = XERIAL_MAGIC + struct.pack(">ii", 1, 1)
XERIAL_BLOCK_BYTES = 32 * 1024


def _xerial_compress(data):
    starts = range(0, len(data), XERIAL_BLOCK_BYTES)
    blocks = [snappy.compress(data[start : start + XERIAL_BLOCK_BYTES]) for start in starts]
    return XERIAL_HEADER + b"".join(struct.pack(">i", len(block)) + block for block in blocks)


def _snappy_decompress(data):
    if not data.startswith(XERIAL_MAGIC):
        return snappy.decompress(data)
    reader, blocks = Reader(data[len(XERIAL_MAGIC) :]), []
    version, _oldest_compatible = reader.number(">i"), reader.number(">i")
    assert version >= 1, "Java refuses this version of the framing"
    while reader.left:
        blocks.append(snappy.decompress(reader.take(reader.number(">i"))))
    return b"".join(blocks)


def _lz4_compress(data):
    return lz4.frame.compress(data, block_linked=False)


Compression = namedtuple("Compression", "number compress decompress")
CODECS = {
    "none": Compression(0, bytes, bytes),
    "gzip": Compression(1, gzip.compress, gzip.decompress),
    "snappy": Compression(2, snappy.compress, _snappy_decompress),
    "lz4": Compression(3, _lz4_compress, lz4.frame.decompress),
    "zstd": Compression(4, zstd.compress, zstd.decompress),
    # Snappy as Java frames it; librdkafka sends the bare block.
    "xerial": Compression(2, _xerial_compress, _snappy_decompress),
}
# As clients name them, in the order of their numbers.
CODEC_NAMES = ["none", "gzip", "snappy", "lz4", "zstd"]


def now_ms():
    return time.time_ns() // 1_000_000


@dataclass
class Record:
    """To `batch`, `offset` is the delta. It defaults to the place, `timestamp` to the batch's."""

    value: bytes | None
    key: bytes | None = None
    timestamp: int | None = None
    headers: tuple = ()
    offset: int | None = None


def _signed(number):
    return varint(number << 1 ^ number >> 63)


def _sized(data):
    return _signed(-1) if data is None else _signed(len(data)) + data


def encode_record(record, offset_delta=0, timestamp_delta=0):
    parts = [b"\0", _signed(timestamp_delta), _signed(offset_delta)]
    parts += [_sized(record.key), _sized(record.value), _signed(len(record.headers))]
    parts += [_sized(key) + _sized(value) for key, value in record.headers]
    return _sized(b"".join(parts))


def batch(*records, codec="none", timestamp=None, payload=None, **header):
    """A batch of Records or bare values.

    `header` replaces fields of Header, and `payload` the bytes that follow it. The length and the
    CRC fit the result unless they are replaced too.
    """
    records = [each if isinstance(each, Record) else Record(each) for each in records]
    timestamp = now_ms() if timestamp is None else timestamp
    times = [timestamp if each.timestamp is None else each.timestamp for each in records]
    times = times or [timestamp]
    if payload is None:
        encoded = [
            encode_record(each, place if each.offset is None else each.offset, time - times[0])
            for place, (each, time) in enumerate(zip(records, times, strict=False))
        ]
        payload = CODECS[codec].compress(b"".join(encoded))
    fields = Header(
        base_offset=0,
        length=HEADER.size - LENGTH_COUNTS_FROM + len(payload),
        leader_epoch=-1,
        magic=2,
        crc=0,
        attributes=CODECS[codec].number,
        last_offset_delta=len(records) - 1,
        base_timestamp=times[0],
        max_timestamp=max(times),
        producer_id=-1,
        producer_epoch=-1,
        base_sequence=-1,
        count=len(records),
    )._replace(**header)
    if "crc" not in header:
        crc = crc32c.crc32c(payload, crc32c.crc32c(HEADER.pack(*fields)[CRC_COVERS_FROM:]))
        fields = fields._replace(crc=crc)
    return HEADER.pack(*fields) + payload


def _read_signed(reader):
    number = reader.varint()
    return number >> 1 ^ -(number & 1)


def _read_sized(reader):
    length = _read_signed(reader)
    return None if length == -1 else reader.take(length)


class Batch:
    """A batch that was read back, with a sound CRC. Header's fields are its attributes."""

    def __init__(self, data):
        self.data = data
        vars(self).update(Header(*HEADER.unpack_from(data))._asdict())
        assert self.crc == crc32c.crc32c(memoryview(data)[CRC_COVERS_FROM:]), "wrong CRC"
        self.codec = CODEC_NAMES[self.attributes & CODEC_MASK]
        self.next_offset = self.base_offset + self.last_offset_delta + 1

    def __repr__(self):
        return f"<batch {self.base_offset}..{self.next_offset - 1}, {len(self.data)} bytes>"

    def is_copy_of(self, sent):
        return self.data[UNCHANGED_FROM:] == sent[UNCHANGED_FROM:]

    @property
    def records(self):
        reader = Reader(CODECS[self.codec].decompress(self.data[HEADER.size :]))
        records = [self._read_record(Reader(_read_sized(reader))) for _ in range(self.count)]
        reader.expect_end()
        return records

    def _read_record(self, reader):
        reader.take(1)
        timestamp = self.base_timestamp + _read_signed(reader)
        offset = self.base_offset + _read_signed(reader)
        key, value = _read_sized(reader), _read_sized(reader)
        count = _read_signed(reader)
        headers = tuple((_read_sized(reader), _read_sized(reader)) for _ in range(count))
        reader.expect_end()
        return Record(value, key, timestamp, headers, offset)


def batches_in(data):
    """The whole batches in a record set or a segment, before any cut batch or unused end."""
    found, position = [], 0
    while position + HEADER.size <= len(data):
        length = Header(*HEADER.unpack_from(data, position)).length
        end = position + LENGTH_COUNTS_FROM + length
        if length == 0 or end > len(data):
            break
        found.append(Batch(data[position:end]))
        position = end
    return found


def records_in(data):
    return [record for each in batches_in(data) for record in each.records]


def values_in(data):
    return [record.value for record in records_in(data)]
