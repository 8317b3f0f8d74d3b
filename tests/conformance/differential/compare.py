"""Compares two replies field by field, apart from what two brokers can never agree on."""

import re
from collections import Counter, namedtuple
from uuid import UUID

from harness.batches import CONTROL, LOG_APPEND_TIME, batches_in, now_ms
from harness.schema import NO_ID, Struct

# In place of a reply.
HUNG_UP = "hung up"
NO_REPLY = "no reply"
# In place of an item that only the other reply lists.
ABSENT = "absent"

# `path` is like "topics[orders].partitions[0].offset", and `error` is Kafka's beside that field.
Difference = namedtuple("Difference", "path millrace kafka error")

# Each broker makes these up for itself: {field: kind}. Any uuid is a topic's id.
MADE_UP = {
    "cluster_id": "cluster",
    "leader": "member",
    "member": "member",
    "member_id": "member",
    "path": "folder",
    "port": "port",
    "producer_id": "producer",
    "producer_ids": "producer",
    "session_id": "session",
}
NOTHING = (None, "", NO_ID, -1)
# Prose, and the state of the machine.
IGNORED = {"message", "documentation", "usable_bytes", "finalized_features_epoch"}
# What tells the items of a list apart. Their order counts only in the lists of ORDERED.
IDENTIFYING = (
    *("type", "name", "group", "key", "index", "batch_index"),
    *("member_id", "instance_id", "transactional_id", "first_offset"),
)
TIMES = ("timestamp", "log_append_time_ms", "start_time_ms", "last_timestamp")
ORDERED = re.compile(r"DescribeTopicPartitions\..*|.*\.synonyms")
RANDOM_SUFFIX = re.compile(r"-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$")

STARTED_MS = now_ms()


def _kind(field, value):
    if value in NOTHING or (field, value) == ("session_id", 0):
        return None
    if isinstance(value, UUID):
        return "topic"
    # In Metadata, a leader is a node.
    return None if field == "leader" and isinstance(value, int) else MADE_UP.get(field)


class Ids:
    """Which of Millrace's made-up values stands for which of Kafka's. Moves know only Kafka's."""

    def __init__(self):
        self._ours = {}
        self._theirs = {}

    def match(self, field, ours, theirs):
        """Two values that are both new become a pair, and must then always come together."""
        kind = _kind(field, theirs)
        if not kind or not _kind(field, ours):
            return ours == theirs
        if (kind, theirs) not in self._ours and (kind, ours) not in self._theirs:
            self._ours[kind, theirs], self._theirs[kind, ours] = ours, theirs
        return self._ours.get((kind, theirs)) == ours

    def for_kafka(self, field, value):
        return self._theirs.get((_kind(field, value), value), value)

    def for_millrace(self, field, value):
        """Translates a request's fields. A function among them is called with the translator."""
        if isinstance(value, dict):
            return {name: self.for_millrace(name, each) for name, each in value.items()}
        if isinstance(value, list):
            return [self.for_millrace(field, each) for each in value]
        if callable(value):
            return value(self.for_millrace)
        return self._ours.get((_kind(field, value), value), value)


def _time(time_ms):
    """Moves date their records in the past or the far future, so the rest is a broker's clock."""
    return "now" if STARTED_MS <= time_ms <= now_ms() else time_ms


def _batch(batch, translate):
    """Without what depends on the compressor. Reading it has checked the CRC."""
    fields = {
        name: value for name, value in vars(batch).items() if name not in ("data", "crc", "length")
    }
    records = [vars(each) for each in batch.records]
    if batch.attributes & LOG_APPEND_TIME:
        fields["max_timestamp"] = _time(batch.max_timestamp)
    if batch.attributes & CONTROL:
        fields |= {name: _time(fields[name]) for name in ("base_timestamp", "max_timestamp")}
        records = [each | {"timestamp": _time(each["timestamp"])} for each in records]
    return fields | {"producer_id": translate("producer_id", batch.producer_id), "records": records}


def _label(item, translate):
    words = [str(item[name]) for name in IDENTIFYING if item.get(name) not in (None, "")]
    if "source" in item or "state" in item:
        # The type of a setting or of a group is something said about it.
        names = map(item.get, ("name", "group", "transactional_id", "id"))
        words = [next(filter(None, names), "")]
    if not words and "producer_id" in item:
        words = [str(translate("producer_id", item["producer_id"]))]
    if not words and "id" in item:
        words = [str(translate("id", item["id"]))]
    return " ".join(RANDOM_SUFFIX.sub("", each) for each in words)


def _keyed(path, items, translate):
    """{"[label]": item}. The runs of one topic's partitions are joined."""
    groups = {}
    for item in items:
        same = groups.setdefault(_label(vars(item), translate), [])
        if same and "partitions" in vars(item) and "error" not in vars(item):
            same[0] = Struct(**vars(item) | {"partitions": same[0].partitions + item.partitions})
        else:
            same.append(item)
    keyed = {
        f"[{label}{f' #{place + 1}' if place else ''}]": plain(path, item, translate)
        for label, same in groups.items()
        for place, item in enumerate(same)
    }
    return keyed | {"[order]": list(groups)} if ORDERED.fullmatch(path) else keyed


def _with_needs(part):
    """Says of each abort in a fetched partition whether it reaches into the records."""
    end = max((each.next_offset for each in batches_in(part.records)), default=0)
    aborted = [Struct(**vars(each), is_needed=each.first_offset < end) for each in part.aborted]
    return Struct(**vars(part) | {"aborted": aborted})


def plain(path, value, translate=lambda _field, value: value):
    """A reply as nested dicts. `path` begins with the API's name."""
    field = path.rpartition(".")[2]
    if isinstance(value, Struct):
        if vars(value).get("aborted"):
            value = _with_needs(value)
        return {
            name: plain(f"{path}.{name}", each, translate)
            for name, each in vars(value).items()
            if name not in IGNORED
        }
    if isinstance(value, list):
        if all(isinstance(each, Struct) for each in value):
            return _keyed(path, value, translate)
        return dict(Counter(f"[{each}]" for each in value))
    if field == "records" and value is not None:
        # Clients drop a batch that a limit has cut.
        return {f"[{each.base_offset}]": _batch(each, translate) for each in batches_in(value)}
    return _time(value) if field in TIMES else value


def _within(path, name):
    return path + name if name.startswith("[") or not path else f"{path}.{name}"


def lines_of(reply, path=""):
    """A plain reply for people: a line for each structure."""
    if not isinstance(reply, dict):
        return [repr(reply)]
    nested = {name: each for name, each in reply.items() if isinstance(each, dict) and each}
    own = " ".join(f"{name}={each!r}" for name, each in reply.items() if name not in nested)
    inner = [line for name, each in nested.items() for line in lines_of(each, _within(path, name))]
    return [f"{path} {own}".strip(), *inner] if own else inner


def differences(ids, ours, theirs, path="", error=None):
    """Yields how two plain replies differ. Where the errors do, the fields beside them follow."""
    if not (isinstance(ours, dict) and isinstance(theirs, dict)):
        field = path.rpartition(".")[2]
        is_translated = ".records[" in path or isinstance(ours, dict) or isinstance(theirs, dict)
        if not (ours == theirs if is_translated else ids.match(field, ours, theirs)):
            yield Difference(path, ours, theirs, error)
        return
    names = ["error"] if ours.get("error") != theirs.get("error") else ours | theirs
    for name in names:
        pair = ours.get(name, ABSENT), theirs.get(name, ABSENT)
        yield from differences(ids, *pair, _within(path, name), theirs.get("error", error))
