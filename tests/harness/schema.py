"""A notation for Kafka's messages, and the codec that follows from it.

It shares nothing with the broker's codec, so that the two check each other. A layout has one field
a line; the fields of a structure are indented under it.

    name  type  [versions]  [=default]  [#tag]

A type is int8, int16, int32, int64, bool, error, uuid, string, bytes or {} for a structure.
`[type]` is an array, and `[]` an array of structures. A `?` after the type allows null. Versions
are `3+` or `0-12`.

Encoding is lax, to let tests send what they should not: None is null anywhere, and a field that the
version lacks is left out. Decoding is strict, and gives such a field its default.
"""

import ast
import struct
import textwrap
from dataclasses import dataclass, field
from types import SimpleNamespace
from uuid import UUID

from harness.errors import Error

NO_ID = UUID(int=0)
FORMATS = {"int8": ">b", "int16": ">h", "int32": ">i", "int64": ">q", "bool": ">?", "error": ">h"}
EMPTY = {"uuid": NO_ID, "string": "", "bytes": b"", "bool": False, "error": Error.NONE}
LAST_VERSION = 0x7FFF


def varint(number):
    """Unsigned, seven bits a byte."""
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


class Reader:
    """Takes values from the front of some bytes, and refuses to pass their end."""

    def __init__(self, data):
        self._data = memoryview(data)
        self._position = 0

    @property
    def left(self):
        return len(self._data) - self._position

    def take(self, count):
        if not 0 <= count <= self.left:
            raise ValueError(f"{count} bytes wanted at {self._position}, {self.left} left")
        self._position += count
        return bytes(self._data[self._position - count : self._position])

    def number(self, format):
        return struct.unpack(format, self.take(struct.calcsize(format)))[0]

    def varint(self):
        number = shift = 0
        while True:
            (byte,) = self.take(1)
            number |= (byte & 0x7F) << shift
            shift += 7
            if byte < 0x80:
                return number

    def expect_end(self):
        if self.left:
            raise ValueError(f"{self.left} bytes are left over at {self._position}")


class Struct(SimpleNamespace):
    """A decoded structure, with short cuts through the usual nesting of topics and partitions."""

    @property
    def topic(self):
        (only,) = self.topics
        return only

    @property
    def all_partitions(self):
        return [partition for topic in self.topics for partition in topic.partitions]

    @property
    def partition(self):
        (only,) = self.all_partitions
        return only


@dataclass
class Field:
    name: str
    type: str = "{}"
    is_array: bool = False
    nullable: bool = False
    versions: range = range(LAST_VERSION + 1)
    default: object = None
    tag: int | None = None
    fields: list = field(default_factory=list)


def parse_versions(text):
    first, _, last = text.rstrip("+").partition("-")
    return range(int(first), (LAST_VERSION if text.endswith("+") else int(last or first)) + 1)


def _parse_field(line):
    name, kind, *options = line.split()
    parsed = Field(name, kind.strip("[]?") or "{}", kind.startswith("["), kind.endswith("?"))
    if not parsed.nullable and parsed.type != "{}":
        parsed.default = EMPTY.get(parsed.type, 0)
    if not parsed.nullable and parsed.is_array:
        parsed.default = []
    for option in options:
        if option.startswith("="):
            parsed.default = ast.literal_eval(option[1:])
        elif option.startswith("#"):
            parsed.tag = int(option[1:])
        else:
            parsed.versions = parse_versions(option)
    return parsed


def parse_layout(text):
    root = Field("message")
    parents = [(-1, root)]
    for line in filter(str.strip, textwrap.dedent(text).splitlines()):
        indent = len(line) - len(line.lstrip())
        while parents[-1][0] >= indent:
            parents.pop()
        parsed = _parse_field(line)
        parents[-1][1].fields.append(parsed)
        parents.append((indent, parsed))
    return root


@dataclass
class Codec:
    """Encodes and decodes layouts at one version."""

    version: int
    flexible: bool

    def encode(self, layout, values):
        """`values` is a dict. Its key "unknown_tags" may add {tag: bytes} to any structure."""
        unknown = values.keys() - {each.name for each in layout.fields} - {"unknown_tags"}
        if unknown:
            raise KeyError(f"{layout.name} has no field {unknown}")
        parts, tagged = [], dict(values.get("unknown_tags", {}))
        for each in layout.fields:
            if self.version not in each.versions:
                continue
            if each.tag is None:
                parts.append(self._encode_field(each, values.get(each.name, each.default)))
            elif each.name in values:
                tagged[each.tag] = self._encode_field(each, values[each.name])
        if self.flexible:
            parts.append(varint(len(tagged)))
            parts += [
                varint(tag) + varint(len(data)) + data for tag, data in sorted(tagged.items())
            ]
        return b"".join(parts)

    def _encode_field(self, field, value):
        if not field.is_array:
            return self._encode_value(field, value)
        items = [self._encode_value(field, item) for item in value or ()]
        return self._encode_length(">i", value) + b"".join(items)

    def _encode_value(self, field, value):
        match field.type:
            case "{}" if field.nullable and not field.is_array:
                return b"\xff" if value is None else b"\x01" + self.encode(field, value)
            case "{}":
                return self.encode(field, value)
            case "uuid":
                return value.bytes
            case "string":
                data = value.encode() if isinstance(value, str) else value
                return self._encode_length(">h", data) + (data or b"")
            case "bytes":
                return self._encode_length(">i", value) + (value or b"")
        return struct.pack(FORMATS[field.type], value)

    def _encode_length(self, format, sized):
        length = -1 if sized is None else len(sized)
        return varint(length + 1) if self.flexible else struct.pack(format, length)

    def decode(self, layout, reader):
        values = {each.name: each.default for each in layout.fields}
        present = [each for each in layout.fields if self.version in each.versions]
        for each in present:
            if each.tag is None:
                values[each.name] = self._decode_field(each, reader)
        for _ in range(reader.varint() if self.flexible else 0):
            tag = reader.varint()
            inner = Reader(reader.take(reader.varint()))
            for each in present:
                if each.tag == tag:
                    values[each.name] = self._decode_field(each, inner)
                    inner.expect_end()
        return Struct(**values)

    def _decode_field(self, field, reader):
        if not field.is_array:
            return self._decode_value(field, reader)
        count = self._decode_length(">i", field, reader)
        return None if count is None else [self._decode_value(field, reader) for _ in range(count)]

    def _decode_value(self, field, reader):
        match field.type:
            case "{}" if field.nullable and not field.is_array:
                return None if reader.number(">b") < 0 else self.decode(field, reader)
            case "{}":
                return self.decode(field, reader)
            case "uuid":
                return UUID(bytes=reader.take(16))
            case "string":
                length = self._decode_length(">h", field, reader)
                return None if length is None else reader.take(length).decode()
            case "bytes":
                length = self._decode_length(">i", field, reader)
                return None if length is None else reader.take(length)
            case "error":
                return Error(reader.number(">h"))
        return reader.number(FORMATS[field.type])

    def _decode_length(self, format, field, reader):
        length = reader.varint() - 1 if self.flexible else reader.number(format)
        if length == -1 and field.nullable:
            return None
        if length < 0:
            raise ValueError(f"{field.name} has length {length}")
        return length


class Api:
    """One call of the protocol. Calling it with a request's fields makes a Request."""

    def __init__(self, name, key, versions, flexible_from, request, response):
        self.name = name
        self.key = key
        self.versions = parse_versions(versions)
        self.flexible_from = flexible_from
        self.request = parse_layout(request)
        self.response = parse_layout(response)

    def __repr__(self):
        return self.name

    def __call__(self, version=None, **fields):
        return Request(self, self.versions[-1] if version is None else version, fields)

    def since(self, version):
        return range(version, self.versions.stop)

    def codec(self, version):
        return Codec(version, version >= self.flexible_from)


@dataclass
class Request:
    API_VERSIONS_KEY = 18

    api: Api
    version: int
    fields: dict
    client_id: str | None = "harness"

    @property
    def is_answered(self):
        return self.fields.get("acks") != 0

    def encode(self, correlation_id=0):
        """The header and body, without the frame's length."""
        codec = self.api.codec(self.version)
        client_id = (self.client_id or "").encode()
        length = -1 if self.client_id is None else len(client_id)
        header = struct.pack(">hhih", self.api.key, self.version, correlation_id, length)
        tags = b"\0" if codec.flexible else b""
        return header + client_id + tags + codec.encode(self.api.request, self.fields)

    def decode_reply(self, frame, correlation_id):
        codec = self.api.codec(self.version)
        reader = Reader(frame)
        assert reader.number(">i") == correlation_id, "a reply is out of order"
        if codec.flexible and self.api.key != self.API_VERSIONS_KEY:
            assert reader.varint() == 0, "a reply's header has tagged fields"
        reply = codec.decode(self.api.response, reader)
        reader.expect_end()
        return reply
