"""Members of classic groups join, sync, beat and leave, in any order.

A join or a sync may wait for other members. After each move, the same ones must have been answered.
"""

from dataclasses import replace

from harness.classic import subscription
from harness.classic_apis import DescribeGroups, Heartbeat, JoinGroup, LeaveGroup, SyncGroup
from harness.errors import Error

from differential.game import TIMEOUT_MS, move
from differential.offsets import Member, Members, claimant, group_name

PROTOCOLS = [["range"], ["range", "sticky"], ["range", "odd"]]


class Classic(Member):
    def __init__(self, game, group, name, instance_id=None):
        super().__init__(game.name(group), name, instance_id=instance_id)
        self.line = game.new_line()
        self.protocols = game.pick(*PROTOCOLS)
        self.protocol = None
        self.followers = []

    @property
    def is_pending(self):
        """It has been given an id, and has yet to join with it."""
        return self.id and self.epoch == -1 and not self.line.waiting

    def hear(self, request, reply):
        if (request.fields["group"], request.fields["member_id"]) != (self.group, self.id):
            return
        if reply.error in (Error.UNKNOWN_MEMBER_ID, Error.FENCED_INSTANCE_ID):
            self.id = ""
        elif "generation" in vars(reply) and reply.error in (Error.NONE, Error.MEMBER_ID_REQUIRED):
            self.id, self.epoch, self.protocol = reply.member_id, reply.generation, reply.protocol
            self.followers = [each.member_id for each in reply.members]


class Cast(list):
    """Two claim the same instance id. So a group has two members at most, and when its leader
    goes there is no choice of the next, which Kafka would leave to chance."""

    def __init__(self, game):
        self += [Classic(game, "g", "a"), Classic(game, "g", "b"), Classic(game, "h", "c")]
        self += [Classic(game, "h", "d", "i0"), Classic(game, "h", "e", "i0")]
        game.memory(Members).extend(self)


def collect_replies(game):
    game.settle_groups()
    for member in game.memory(Cast):
        request = member.line.waiting
        if request and (reply := game.poll(member.line)):
            member.hear(request, reply)


def idle_member(game):
    while not (idle := [each for each in game.memory(Cast) if not each.line.waiting]):
        leave(game)
    return game.pick(*idle)


@move(JoinGroup, times=60)
def join(game):
    member = idle_member(game)
    member.protocols = game.usually(member.protocols, *PROTOCOLS)
    names = game.usually(member.protocols, [], ["other"], odds=0.04)
    metadata = subscription(game.usually(game.name("first"), "another", odds=0.05))
    request = JoinGroup(
        game.version(JoinGroup, since=5 if member.instance_id else 0),
        group=game.usually(member.group, "", odds=0.02),
        session_timeout_ms=game.usually(TIMEOUT_MS, 1, TIMEOUT_MS + 1, odds=0.03),
        rebalance_timeout_ms=TIMEOUT_MS,
        member_id=game.usually(member.id, "stranger", odds=0.03),
        instance_id=member.instance_id,
        protocol_type=game.usually("consumer", "", "connect", odds=0.04),
        protocols=[{"name": each, "metadata": metadata} for each in names],
    )
    request.client_id = member.name
    game.send(request, member.line)
    collect_replies(game)


@move(SyncGroup, times=48)
def sync(game):
    member = idle_member(game)
    shares = [
        {"member_id": each, "assignment": game.pick(b"", b"one", b"two")}
        for each in [*sorted(member.followers), "stranger"]
        if game.chance(0.8)
    ]
    request = SyncGroup(
        game.version(SyncGroup),
        group=game.usually(member.group, group_name(game), odds=0.03),
        generation=game.usually(member.epoch, member.epoch + 1, odds=0.05),
        member_id=member.id,
        instance_id=member.instance_id,
        protocol_type=game.usually("consumer", None, "connect"),
        protocol=game.usually(member.protocol, None, "other"),
        assignments=shares,
    )
    game.send(request, member.line)
    collect_replies(game)


@move(Heartbeat, times=30)
def heartbeat(game):
    who = claimant(game)
    fields = {"member_id": who.id, "instance_id": who.instance_id, "generation": who.epoch}
    game.play(Heartbeat(game.version(Heartbeat), group=who.group, **fields))


@move(LeaveGroup, times=12)
def leave(game):
    def leaver():
        who = claimant(game)
        is_pending = any(each.id == who.id and each.is_pending for each in game.memory(Cast))
        return replace(who, id="stranger") if is_pending else who

    who = leaver()
    members = [
        {"member_id": game.usually(each.id, "", odds=0.2), "instance_id": each.instance_id}
        for each in [who, *game.usually([], [who], [leaver()], odds=0.3)]
    ]
    version = game.version(LeaveGroup)
    game.play(LeaveGroup(version, group=who.group, member_id=who.id, members=members))
    collect_replies(game)


@move(DescribeGroups, times=28, also_in=["offsets", "consumer"])
def describe_groups(game):
    groups = list(dict.fromkeys(game.some(lambda: group_name(game))))
    version = game.version(DescribeGroups)
    game.play(DescribeGroups(version, groups=groups, include_operations=game.chance(0.5)))
