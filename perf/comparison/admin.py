"""The few requests that the comparison makes itself, each in an early and simple version."""

import socket
import struct
from collections.abc import Iterable

HOST = "127.0.0.1"
PATIENCE_SECONDS = 120

LIST_OFFSETS, API_VERSIONS, DELETE_TOPICS, INCREMENTAL_ALTER_CONFIGS = 2, 18, 20, 44
CORRELATION_ID = struct.pack(">i", 1)
BROKER_RESOURCE, SET, DELETE = 4, 0, 1
LATEST = -1


def string(text: str | None) -> bytes:
    return b"\xff\xff" if text is None else struct.pack(">h", len(text)) + text.encode()


def array(items: Iterable[bytes]) -> bytes:
    listed = list(items)
    return struct.pack(">i", len(listed)) + b"".join(listed)


def call(port: int, key: int, version: int, body: bytes) -> bytes:
    """The reply's body. Raises OSError when there is none."""
    frame = struct.pack(">hh", key, version) + CORRELATION_ID + string(None) + body
    with socket.create_connection((HOST, port), timeout=PATIENCE_SECONDS) as connection:
        connection.sendall(struct.pack(">i", len(frame)) + frame)
        with connection.makefile("rb") as replies:
            reply = replies.read(int.from_bytes(replies.read(4), "big"))
    # A socket can connect to itself on a port where nothing listens yet.
    if not reply.startswith(CORRELATION_ID):
        raise ConnectionError(f"no answer on port {port}")
    return reply[len(CORRELATION_ID) :]


def answers(port: int) -> bool:
    try:
        call(port, API_VERSIONS, 0, b"")
    except OSError:
        return False
    return True


def count_records(port: int, topic: str, partitions: int) -> int | None:
    """The sum of the end offsets, or None unless every partition is being served."""
    asked = array(struct.pack(">iq", index, LATEST) for index in range(partitions))
    try:
        reply = call(port, LIST_OFFSETS, 1, struct.pack(">i", -1) + array([string(topic) + asked]))
    except OSError:
        return None
    answer = struct.Struct(">ihqq")
    found = list(answer.iter_unpack(reply[-answer.size * partitions :]))
    if any(error for _, error, _, _ in found):
        return None
    return sum(int(offset) for _, _, _, offset in found)


def delete_topic(port: int, topic: str) -> bool:
    timeout = struct.pack(">i", 1000 * PATIENCE_SECONDS)
    return call(port, DELETE_TOPICS, 1, array([string(topic)]) + timeout).endswith(bytes(2))


def set_default(port: int, key: str, value: str | None) -> bool:
    """Alters a setting of all brokers. None takes the alteration back."""
    change = string(key) + bytes([DELETE if value is None else SET]) + string(value)
    resource = bytes([BROKER_RESOURCE]) + string("") + array([change])
    reply = call(port, INCREMENTAL_ALTER_CONFIGS, 0, array([resource]) + bytes(1))
    return reply[8:10] == bytes(2)
