"""Consumer groups (KIP-848) whose members a test moves by hand, one request at a time.

A member of either protocol has `owned`, the (topic id, index) pairs that it believes to be its own,
and `step`, which does what a real client would do next.
"""

import itertools
from collections import Counter, defaultdict

from harness import classic
from harness.client import succeeded
from harness.consumer_group_apis import ConsumerGroupDescribe, ConsumerGroupHeartbeat
from harness.errors import Error
from harness.offsets import commit_offsets, listed, wait_for_coordinator
from harness.schema import Codec, Reader, parse_layout
from harness.waiting import wait_until

LEAVING = -1
AWAY = -2

# Kafka otherwise assigns at most once a second.
PROMPT_GROUPS = classic.QUICK_GROUPS | {"group.consumer.assignment.interval.ms": 0}

_NAMED_PARTITIONS = "[]\n name string\n partitions [int32]"
_SUBSCRIPTION = parse_layout(
    f"version int16\ntopics [string]\nuser_data bytes?\nowned {_NAMED_PARTITIONS}"
)
_ASSIGNMENT = parse_layout(f"version int16\ntopics {_NAMED_PARTITIONS}\nuser_data bytes?")
_PLAIN = Codec(0, False)

_numbers = itertools.count(1)


def timing(heartbeat_ms, session_ms=45_000):
    """The settings for these times."""
    times = {"heartbeat.interval.ms": heartbeat_ms, "session.timeout.ms": session_ms}
    return {
        f"group.consumer.{bound}{name}": ms for name, ms in times.items() for bound in ("", "min.")
    }


def partitions_of(*topics):
    return {(topic.id, each.index) for topic in topics for each in topic}


def pairs(assignment):
    return {(topic.id, index) for topic in assignment.topics for index in topic.partitions}


def by_topic(partitions):
    indexes = defaultdict(list)
    for id, index in sorted(partitions):
        indexes[id].append(index)
    return [{"id": id, "partitions": each} for id, each in indexes.items()]


class Group:
    """A group with a name that no other test uses. `members` are those that take steps."""

    def __init__(self, broker):
        self.broker = broker
        self.name = f"consumers-{next(_numbers)}"
        self.members = []
        self.client = wait_for_coordinator(broker.connect())

    def restart(self, how):
        self.client = wait_for_coordinator(self.broker.restart(how))
        for member in self.members:
            member.client = self.broker.connect()

    def join(self, *topics, **fields):
        member = Member(self, topics, fields)
        succeeded(member.join())
        self.members.append(member)
        return member

    def join_classic(self, *topics, cooperative=False, **fields):
        member = ClassicMember(self, topics, cooperative, fields)
        member.rejoin()
        self.members.append(member)
        return member

    def describe(self, **fields):
        (only,) = self.client.call(ConsumerGroupDescribe(groups=[self.name], **fields)).groups
        return only

    def described(self, member):
        return next(each for each in self.describe().members if each.member_id == member.id)

    @property
    def ids(self):
        return {each.member_id for each in self.describe().members}

    @property
    def type(self):
        return listed(self.client)[self.name].type.lower()

    def check_owners(self):
        owners = Counter(each for member in self.members for each in member.owned)
        assert max(owners.values(), default=1) == 1, "a partition has two owners"

    def settle(self, *topics):
        """Steps until the group is stable and owns just these. Returns how many each member has."""

        def is_settled():
            for member in self.members:
                member.step()
                self.check_owners()
            found = succeeded(self.describe())
            held = {each.member_id: pairs(each.assignment) for each in found.members}
            return (
                found.state == "Stable"
                and held == {each.id: each.owned for each in self.members}
                and set().union(*held.values()) == partitions_of(*topics)
            )

        wait_until(is_settled, "the group to settle")
        return [len(member.owned) for member in self.members]


class Member:
    """Keywords override a request's fields."""

    def __init__(self, group, topics=(), fields=None):
        self.group = group
        self.client = group.broker.connect()
        self.id = f"member-{next(_numbers)}"
        self.fields = {"names": [each.name for each in topics], "rebalance_timeout_ms": 60_000}
        self.fields |= fields or {}
        self.epoch = 0
        self.assigned = set()  # as it was last told
        self.owned = set()

    def request(self, **fields):
        own = {"group": self.group.name, "member_id": self.id, "epoch": self.epoch}
        own["instance_id"] = self.fields.get("instance_id")
        return ConsumerGroupHeartbeat(**own | fields)

    def full_request(self, **fields):
        return self.request(**self.fields | {"owned": by_topic(self.owned)} | fields)

    def hear(self, reply):
        """Takes what is new at once, and lets go only in `step`."""
        if not reply.error:
            self.id, self.epoch = reply.member_id, reply.epoch
        if reply.assignment:
            self.assigned = pairs(reply.assignment)
            self.owned |= self.assigned
        return reply

    def heartbeat(self, **fields):
        return self.hear(self.client.call(self.request(**fields)))

    def join(self, **fields):
        self.owned = set()
        return self.hear(self.client.call(self.full_request(**{"epoch": 0} | fields)))

    def step(self):
        self.owned &= self.assigned
        return succeeded(self.hear(self.client.call(self.full_request())))

    def wait_to_revoke(self):
        """Returns what it has been told to let go of, and still has."""
        return wait_until(
            lambda: succeeded(self.heartbeat()) and self.owned - self.assigned, "a revocation"
        )

    def leave(self, epoch=LEAVING):
        self.group.members.remove(self)
        assert succeeded(self.heartbeat(epoch=epoch)).epoch == epoch

    def commit(self, partition, **fields):
        """The error."""
        own = {"member": self.id, "generation": self.epoch} | fields
        (error,) = commit_offsets(self.client, self.group.name, {partition: 1}, **own)
        return error


class ClassicMember(classic.Member):
    """As a leader it takes every partition, so it should lead only when it is alone."""

    def __init__(self, group, topics, cooperative, fields):
        super().__init__(group, "classic", fields)
        self.topics = {each.name: each for each in topics}
        self.is_cooperative = cooperative
        self.owned = set()
        self.must_rejoin = False
        self.offer()

    def _named(self, partitions):
        names = {each.id: each.name for each in self.topics.values()}
        return [{"name": names[each.pop("id")]} | each for each in by_topic(partitions)]

    def offer(self):
        fields = {"version": 1, "topics": list(self.topics), "owned": self._named(self.owned)}
        metadata = _PLAIN.encode(_SUBSCRIPTION, fields)
        self.fields["protocols"] = classic.offering("range", metadata=metadata)

    def assignment_of(self, partitions, user_data=None):
        return _PLAIN.encode(
            _ASSIGNMENT, {"topics": self._named(partitions), "user_data": user_data}
        )

    def rejoin(self):
        if not self.is_cooperative:
            self.owned = set()
        self.offer()
        leads = succeeded(self.join()).leader == self.id
        everything = self.assignment_of(partitions_of(*self.topics.values()))
        reply = self.sync({self: everything} if leads else None)
        self.must_rejoin = reply.error == Error.REBALANCE_IN_PROGRESS
        if not self.must_rejoin:
            topics = _PLAIN.decode(_ASSIGNMENT, Reader(succeeded(reply).assignment)).topics
            given = {(self.topics[one.name].id, at) for one in topics for at in one.partitions}
            self.must_rejoin = bool(self.owned - given)
            self.owned = given

    def step(self):
        error = self.heartbeat()
        assert error in (Error.NONE, Error.REBALANCE_IN_PROGRESS)
        if error or self.must_rejoin:
            self.rejoin()

    def leave(self, reason=None):
        self.group.members.remove(self)
        assert super().leave(reason) == Error.NONE
