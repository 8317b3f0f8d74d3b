"""Members of consumer groups (KIP-848) join, beat and leave, in any order.

All ask for the range assignor, whose result is defined; uniform may choose among equals.
"""

from harness.consumer_group_apis import ConsumerGroupDescribe, ConsumerGroupHeartbeat
from harness.consumer_groups import AWAY, LEAVING
from harness.errors import Error
from harness.waiting import wait_until

from differential.game import TIMEOUT_MS, move
from differential.offsets import Member, Members, group_name


class Consumer(Member):
    def __init__(self, game, group, name, instance_id=None):
        super().__init__(game.name(group), name, name, instance_id, epoch=0)
        self.assigned = []
        self.join_count = 0


class Troupe(list):
    """Two of them claim the same instance id. Each group also has an anchor, who never leaves."""

    def __init__(self, game):
        self.topics = [game.live_topic().name, game.create_topic("second", 4).name]
        self += [Consumer(game, "g", "a"), Consumer(game, "g", "b"), Consumer(game, "g", "c", "i0")]
        self += [Consumer(game, "h", "d", "i1"), Consumer(game, "h", "e", "i1")]
        game.memory(Members).extend(self)
        self.anchors = {game.name(each): Consumer(game, each, "anchor") for each in "gh"}
        for anchor in self.anchors.values():
            play(game, anchor, join_request(anchor, self.topics[:1]))


def request_of(member, version=None, **fields):
    own = {"group": member.group, "member_id": member.id, "instance_id": member.instance_id}
    return ConsumerGroupHeartbeat(version, **own | {"epoch": member.epoch} | fields)


def join_request(member, names, /, version=None, **fields):
    own = {"epoch": 0, "rebalance_timeout_ms": TIMEOUT_MS, "names": names, "owned": []}
    return request_of(member, version, **own | {"assignor": "range"} | fields)


def play(game, member, request):
    reply = game.play(request)
    if reply.error in (Error.UNKNOWN_MEMBER_ID, Error.FENCED_INSTANCE_ID, Error.GROUP_ID_NOT_FOUND):
        member.epoch = 0
    elif not reply.error:
        member.epoch = max(reply.epoch, 0)
    if reply.assignment:
        member.assigned = [vars(each) for each in reply.assignment.topics]


def some_names(game):
    both = game.memory(Troupe).topics
    return game.usually(both, both[:1], [both[1], game.name("never")], odds=0.3)


def join(game, member):
    member.join_count += 1
    member.id = f"{member.name}{member.join_count}"
    faults = [{"owned": None}, {"names": None}, {"rack": ""}, {"assignor": "odd"}, {"epoch": -3}]
    version = game.version(ConsumerGroupHeartbeat)
    play(game, member, join_request(member, some_names(game), version, **game.usually({}, *faults)))


@move(ConsumerGroupHeartbeat, times=110)
def beat(game):
    member = game.pick(*game.memory(Troupe))
    if member.epoch == 0:
        join(game, member)
        return
    fields = game.pick({}, {"owned": member.assigned}, {"owned": member.assigned, "rack": "r"})
    faults = [{"epoch": member.epoch + 1}, {"member_id": "stranger"}, {"instance_id": "stranger"}]
    fault = game.usually({}, *faults, {"group": game.name("never")})
    if not fault and game.chance(0.1):
        fields["names"] = some_names(game)
    request = request_of(member, game.version(ConsumerGroupHeartbeat), **fields | fault)
    if fault:
        game.play(request)
    else:
        play(game, member, request)


@move(ConsumerGroupHeartbeat, times=14)
def leave(game):
    member = game.pick(*game.memory(Troupe))
    play(game, member, request_of(member, epoch=game.pick(LEAVING, AWAY)))

    # Millrace now computes new targets unasked, and Kafka does so at the next heartbeat.
    client, describe = game.line.clients[0], ConsumerGroupDescribe(groups=[member.group])
    wait_until(lambda: client.call(describe).groups[0].state != "Assigning", "new targets")
    anchor = game.memory(Troupe).anchors[member.group]
    play(game, anchor, request_of(anchor, owned=anchor.assigned))


@move(ConsumerGroupDescribe, times=24)
def describe_consumer_groups(game):
    groups = list(dict.fromkeys(game.some(lambda: group_name(game))))
    version = game.version(ConsumerGroupDescribe)
    game.play(ConsumerGroupDescribe(version, groups=groups, include_operations=game.chance(0.5)))
