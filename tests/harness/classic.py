"""Classic groups whose members a test moves by hand, one request at a time."""

import itertools

from harness.classic_apis import DescribeGroups, Heartbeat, JoinGroup, LeaveGroup, SyncGroup
from harness.client import succeeded
from harness.errors import Error
from harness.offsets import commit_offsets, wait_for_coordinator
from harness.schema import Codec, Reader, parse_layout
from harness.waiting import wait_until

# Under these a group forms at once, and its sessions may be short.
QUICK_GROUPS = {"group.initial.rebalance.delay.ms": 0, "group.min.session.timeout.ms": 100}

# What every version of the consumer protocol puts first in metadata and in an assignment.
_SUBSCRIPTION = parse_layout("version int16\ntopics [string]\nuser_data bytes?")
_ASSIGNMENT = parse_layout("version int16\ntopics []\n name string\n partitions [int32]")

_group_numbers = itertools.count(1)


def subscription(*topic_names):
    return Codec(0, False).encode(_SUBSCRIPTION, {"topics": topic_names})


def assigned_partitions(assignment):
    """The (topic name, index) pairs in a consumer's assignment."""
    topics = Codec(0, False).decode(_ASSIGNMENT, Reader(assignment)).topics if assignment else []
    return {(topic.name, index) for topic in topics for index in topic.partitions}


class Group:
    """A group with a name that no other test uses."""

    def __init__(self, broker):
        self.broker = broker
        self.name = f"classic-{next(_group_numbers)}"
        self.members = []
        self.reconnect()

    def reconnect(self):
        """Connects all anew, and waits for the coordinator."""
        self.client = self.broker.connect()
        for member in self.members:
            member.client = self.broker.connect()
        wait_for_coordinator(self.client)

    def restart(self, how="stop"):
        self.broker.restart(how)
        self.reconnect()

    def member(self, name="m", **fields):
        """One that has not joined yet. `fields` go into its JoinGroup requests."""
        self.members.append(Member(self, name, fields))
        return self.members[-1]

    def describe(self, **fields):
        (only,) = self.client.call(DescribeGroups(groups=[self.name], **fields)).groups
        return only

    @property
    def state(self):
        return self.describe().state

    @property
    def ids(self):
        return {each.member_id for each in self.describe().members}

    def wait_for_state(self, state):
        wait_until(lambda: self.state == state, f"the group to be {state}")

    def gather(self, leader, *others):
        """Has them all join one generation, the first as its leader, and returns their replies."""
        if not leader.id:
            succeeded(leader.join())
        elif not others:
            return [succeeded(leader.join())]
        # Those who are new go first, so that a rebalance awaits the rest.
        for member in sorted(others, key=lambda each: bool(each.id)):
            member.start_join()
        leader.send_join()
        return [succeeded(each.receive_join()) for each in (leader, *others)]

    def settle(self, *members):
        """Makes the group stable. Each member is assigned its own name."""
        self.gather(*members)
        leader, *others = members
        leader.send_sync({each: each.name.encode() for each in members})
        for member in others:
            member.send_sync()
        for member in members:
            succeeded(member.client.receive())
        return members

    def of(self, count, **fields):
        """Settles that many new members, named a, b, ..."""
        return self.settle(*[self.member(chr(ord("a") + at), **fields) for at in range(count)])


def offering(*names, metadata=None):
    """JoinGroup's `protocols`. Unless given, each one's metadata is its name."""
    return [{"name": name, "metadata": metadata or name.encode()} for name in names]


class Member:
    """Remembers its id and generation, as a client does. Keywords override a request's fields."""

    def __init__(self, group, name, fields):
        self.group = group
        self.name = name
        self.client = group.broker.connect()
        self.fields = {"protocols": offering("range"), "protocol_type": "consumer"} | fields
        self.id = ""
        self.generation = -1
        self.protocol = None

    @property
    def identity(self):
        return {
            "group": self.group.name,
            "member_id": self.id,
            "instance_id": self.fields.get("instance_id"),
        }

    def send_join(self, **fields):
        request = JoinGroup(**self.identity | self.fields | fields)
        request.client_id = self.name
        self.client.send(request)

    def receive_join(self):
        reply = self.client.receive()
        if reply.error in (Error.NONE, Error.MEMBER_ID_REQUIRED):
            self.id, self.generation = reply.member_id, reply.generation
            self.protocol = reply.protocol
        return reply

    def try_join(self, **fields):
        """One request, and its reply."""
        self.send_join(**fields)
        return self.receive_join()

    def _ask_for_id(self):
        if not self.id and not self.fields.get("instance_id"):
            assert self.try_join(version=None).error == Error.MEMBER_ID_REQUIRED

    def join(self, **fields):
        self._ask_for_id()
        return self.try_join(**fields)

    def start_join(self, **fields):
        """Sends a join, and waits until the group shows that it has come."""
        self._ask_for_id()
        before = self.group.ids
        self.send_join(**fields)
        if self.id not in before:
            wait_until(lambda: self.group.ids - before, f"{self.name} to be a member")

    def send_sync(self, assignments=None, **fields):
        given = [
            {"member_id": member.id, "assignment": assignment}
            for member, assignment in (assignments or {}).items()
        ]
        own = self.identity | {"generation": self.generation, "assignments": given}
        own |= {"protocol_type": self.fields["protocol_type"], "protocol": self.protocol}
        self.client.send(SyncGroup(**own | fields))

    def sync(self, assignments=None, **fields):
        self.send_sync(assignments, **fields)
        return self.client.receive()

    def heartbeat(self, **fields):
        """The error. It takes another connection, as the member's own may be waiting."""
        own = self.identity | {"generation": self.generation}
        return self.group.client.call(Heartbeat(**own | fields)).error

    def commit(self, partition, offset=1, **fields):
        """The error."""
        own = {"member": self.id, "instance": self.identity["instance_id"]}
        own |= {"generation": self.generation} | fields
        (error,) = commit_offsets(self.group.client, self.group.name, {partition: offset}, **own)
        return error

    def leave(self, reason=None):
        """The error."""
        own = {"member_id": self.id, "instance_id": self.identity["instance_id"], "reason": reason}
        reply = succeeded(self.group.client.call(LeaveGroup(group=self.group.name, members=[own])))
        return reply.members[0].error
