"""Offsets are committed, fetched and deleted, by members and by others."""

from dataclasses import dataclass

from harness.apis import FindCoordinator
from harness.calls import Topic
from harness.classic_apis import DescribeGroups
from harness.offset_apis import DeleteGroups, ListGroups, OffsetCommit, OffsetDelete, OffsetFetch
from harness.offsets import commit_request, delete_request, fetch_request

from differential.game import MARKER, move

WITH_MEMBERS = ["classic", "consumer"]
EVERYWHERE = [*WITH_MEMBERS, "transactions"]
TOO_LONG = "x" * 4097
STATES = ["Empty", "Stable", "stable", "PreparingRebalance", "Reconciling", "Dead", "odd"]


@dataclass
class Member:
    """What a client of either protocol knows of itself. `epoch` is also the generation."""

    group: str
    name: str = ""
    id: str = ""
    instance_id: str | None = None
    epoch: int = -1


class Members(list):
    def __init__(self, _game):
        super().__init__()


def group_name(game):
    return game.usually(game.name(game.pick("g", "g", "h")), game.name("never"), "", odds=0.06)


def claimant(game):
    """Who a request says it is from: mostly a member, if there is any."""
    members = game.memory(Members)
    true = game.pick(*members) if members and game.chance(0.85) else Member(group_name(game))
    return Member(
        group=game.usually(true.group, group_name(game), odds=0.03),
        id=game.usually(true.id, "", "stranger", odds=0.05),
        instance_id=game.usually(true.instance_id, None, "i0", "stranger", odds=0.05),
        epoch=game.usually(true.epoch, true.epoch - 1, true.epoch + 1, -1),
    )


@move(FindCoordinator, times=14)
def find_coordinator(game):
    request = FindCoordinator(
        game.version(FindCoordinator),
        key=group_name(game),
        keys=game.some(lambda: group_name(game)),
        key_type=game.usually(0, 9, -1),
    )
    game.play(request)


@move(OffsetCommit, times=72, also_in=EVERYWHERE)
def commit(game):
    who = claimant(game)
    identity = {"member": who.id, "instance": who.instance_id, "generation": who.epoch}
    version = game.version(OffsetCommit)
    metadata = game.usually(game.pick(None, "", "note"), "é" * 4096, "x" * 4096, TOO_LONG)
    # Kafka alone makes a group for a commit that it refuses, so another goes first.
    if metadata == TOO_LONG:
        game.play(
            commit_request(who.group, {Topic(MARKER)[0]: 0}, version=min(version, 9), **identity)
        )
    request = commit_request(
        who.group,
        {each: game.usually(game.random.randrange(100), -1, -7) for each in game.partitions()},
        metadata=metadata,
        leader_epoch=game.pick(-1, 0, 5, -3),
        version=version,
        retention_ms=game.pick(-1, 86_400_000),
        **identity,
    )
    game.play(request)


@move(OffsetFetch, times=60, also_in=WITH_MEMBERS)
def fetch_offsets(game):
    version = game.version(OffsetFetch)

    def one():
        who = claimant(game)
        member = game.pick({}, {"member": who.id, "epoch": who.epoch})
        partitions = None if version >= 2 and game.chance(0.4) else game.partitions()
        return fetch_request(who.group, partitions, version, **member)

    request = one()
    request.fields["require_stable"] = game.chance(0.5)
    if game.chance(0.3):
        request.fields["groups"] += one().fields["groups"]
    game.play(request)


@move(OffsetDelete, times=15, also_in=EVERYWHERE)
def delete_offsets(game):
    group = group_name(game)
    (described,) = game.play(DescribeGroups(groups=[group])).groups
    partitions = game.partitions() if described.state != "PreparingRebalance" else []
    game.play(delete_request(group, partitions))


@move(ListGroups, times=18, also_in=WITH_MEMBERS)
def list_groups(game):
    request = ListGroups(
        game.version(ListGroups),
        states=game.pick([], game.some(lambda: game.pick(*STATES))),
        types=game.pick([], game.some(lambda: game.pick("classic", "Consumer", "odd"))),
    )
    game.play(request)


@move(DeleteGroups, times=8, also_in=EVERYWHERE)
def delete_groups(game):
    game.play(DeleteGroups(game.version(DeleteGroups), groups=game.some(lambda: group_name(game))))
