"""Where Millrace means to answer otherwise than Kafka. docs/differences.md gives the reasons."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal, InvalidOperation

from harness import calls
from harness.apis import ApiVersions, CreateTopics, DeleteTopics, Metadata
from harness.batches import batch
from harness.classic import offering, subscription
from harness.classic_apis import DescribeGroups, JoinGroup, LeaveGroup, SyncGroup
from harness.configs import SUBTRACT, TOPIC, describe_configs, edit_configs, resource_of
from harness.errors import Error
from harness.offsets import commit_request, delete_request
from harness.schema import NO_ID
from harness.topic_apis import DescribeLogDirs
from harness.topic_calls import delete_records, describe_partitions
from harness.transaction_apis import DescribeTransactions, EndTxn, TxnOffsetCommit, WriteTxnMarkers
from harness.waiting import wait_until

from differential.compare import ABSENT, NO_REPLY
from differential.consumer import Troupe, join_request
from differential.game import TIMEOUT_MS
from differential.offsets import TOO_LONG
from differential.records import PAST_MS
from differential.transactions import add_request, init_request, new_writer, produce_request


@dataclass
class Intended:
    """`where` has patterns for "Api.path", with * for anything, and `when` narrows them, given the
    request and the Difference. `example` plays up to a request that shows it, and returns that.
    One that is not `in_stories` excuses only its example: the moves steer clear of it."""

    where: str
    example: Callable
    when: Callable = lambda request, found: True
    in_stories: bool = True

    def covers(self, request, found):
        place = f"{request.api}.{found.path}"
        patterns = [re.escape(each).replace(r"\*", ".*") for each in self.where.split()]
        return any(re.fullmatch(each, place) for each in patterns) and self.when(request, found)


def join_behind_another(game):
    troupe = game.memory(Troupe)
    return join_request(troupe[0], troupe.topics)


def only_in_kafka(_, found):
    return found.millrace == ABSENT


def only_in_millrace(_, found):
    return found.kafka == ABSENT


def describe_topic_settings(game):
    return describe_configs(resource_of(game.live_topic()), include_synonyms=True)


def is_same_value(ours, theirs):
    try:
        return Decimal(ours) == Decimal(theirs)
    except InvalidOperation:
        return ours.lower() == theirs.lower().replace(" ", "")


def has_nameless_topic(request):
    return {"name": None, "id": NO_ID} in (request.fields.get("topics") or [])


def produce_beside_a_bad_batch(game):
    topic = game.live_topic()
    return calls.produce({topic[0]: batch(b"x", magic=3), topic[1]: batch(b"y")})


def measure_an_emptied_log(game):
    topic, ours = game.live_topic(), game.table.millrace.connect()
    game.play(calls.produce({topic[0]: batch(b"x", timestamp=PAST_MS)}))
    game.play(delete_records({topic[0]: 1}))
    request = DescribeLogDirs(topics=[{"name": topic.name, "partitions": [0]}])
    wait_until(lambda: ours.call(request).folders[0].partition.size == 0, "the segment to go")
    return request


def subtract_with_a_space(game):
    resource = resource_of(game.live_topic())
    game.change(edit_configs(resource, (SUBTRACT, "cleanup.policy", "compact, delete")))
    return describe_configs(resource, keys=["cleanup.policy"])


def follow_a_negative_epoch(game):
    def numbered(**numbers):
        sent = batch(b"x", timestamp=PAST_MS, producer_id=10**9, **numbers)
        return calls.produce({game.live_topic()[0]: sent})

    game.play(numbered(producer_epoch=-1, base_sequence=0))
    return numbered(producer_epoch=0, base_sequence=1)


def retry_a_batch(game):
    sent = batch(b"x", timestamp=PAST_MS, producer_id=10**9, producer_epoch=0, base_sequence=0)
    request = calls.produce({game.live_topic()[0]: sent})
    game.play(request)
    return request


def look_up_a_deleted_maximum(game):
    partition = game.live_topic()[0]
    for time_ms in (PAST_MS + 1, PAST_MS):
        game.play(calls.produce({partition: batch(b"x", timestamp=time_ms)}))
    game.play(delete_records({partition: 1}))
    return calls.list_offsets({partition: calls.MAX_TIMESTAMP})


def delete_by_name_and_by_id(game):
    topic = game.live_topic()
    return DeleteTopics(topics=[{"name": topic.name}, {"name": None, "id": topic.id}])


def create_with_two_faults(game):
    game.create_topic("x.y")
    return calls.create_topic(game.name("x_y"), partition_count=0)


def move_a_static_member(game):
    who = {"group": game.name("g"), "instance_id": "i0"}
    for client_id in ("here", "there"):
        join = JoinGroup(protocols=offering("range"), session_timeout_ms=TIMEOUT_MS, **who)
        joined = game.play(replace(join, client_id=client_id))
        game.play(SyncGroup(member_id=joined.member_id, generation=joined.generation, **who))
    return DescribeGroups(groups=[who["group"]])


def join_and_wait(game, line, member_id=""):
    """In a version that needs no id beforehand."""
    protocols = offering("range", metadata=subscription("another"))
    fields = {"session_timeout_ms": TIMEOUT_MS, "member_id": member_id, "protocols": protocols}
    request = JoinGroup(3, group=game.name("g"), **fields)
    game.send(replace(request, client_id="leader" if line is game.line else "follower"), line)
    game.settle_groups()


def start_a_rebalance(game):
    """Returns the leader's id, and the line on which a newcomer waits for it to join again."""
    join_and_wait(game, game.line)
    leader, line = game.receive(game.line).member_id, game.new_line()
    join_and_wait(game, line)
    return leader, line


def delete_offsets_in_a_rebalance(game):
    partition = game.live_topic()[0]
    start_a_rebalance(game)
    return delete_request(game.name("g"), [partition])


def leave_while_syncing(game):
    leader, line = start_a_rebalance(game)
    join_and_wait(game, game.line, leader)
    game.receive(game.line)
    joined = game.receive(line)
    who = {"group": game.name("g"), "member_id": joined.member_id}
    game.send(SyncGroup(3, generation=joined.generation, **who), line)
    game.settle_groups()
    game.play(LeaveGroup(0, **who))
    game.settle_groups()
    game.poll(line)
    return DescribeGroups(groups=[who["group"]])


def leave_before_joining(game):
    join_and_wait(game, game.line)
    game.receive(game.line)
    group = game.name("g")
    pending = game.play(JoinGroup(group=group, protocols=offering("range"))).member_id
    game.play(LeaveGroup(0, group=group, member_id=pending))
    return DescribeGroups(groups=[group])


def commit_in_vain(game):
    group, partition = game.name("g"), game.live_topic()[0]
    game.play(commit_request(group, {partition: 1}, metadata=TOO_LONG))
    game.settle_groups()
    return DescribeGroups(groups=[group])


def fetch_below_an_abort(game):
    partition = game.live_topic()[0]
    game.play(calls.produce({partition: batch(b"x", timestamp=PAST_MS)}))
    lingering, aborting = (new_writer(game, word, 2) for word in "ab")
    for writer in (lingering, aborting):
        game.play(produce_request(writer, partition, 12, 0))
    game.play(EndTxn(committed=False, **aborting.identity))
    game.settle_transactions()
    return calls.fetch({partition: 0}, isolation_level=calls.READ_COMMITTED)


def bump_when_fenced(game):
    zombie, heir = (new_writer(game, "a", 2) for _ in range(2))
    game.play(produce_request(heir, game.live_topic()[0], 12, 0))
    game.insist(init_request(zombie))
    return DescribeTransactions(transactional_ids=[heir.name])


def follow_a_repeated_batch(game):
    partition, writer = game.live_topic()[0], new_writer(game, "a", 1)
    first = produce_request(writer, partition, 11, 0)
    for request in (first, EndTxn(4, committed=True, **writer.identity)):
        game.play(add_request(writer, [partition]))
        game.play(request)
    game.settle_transactions()
    game.play(add_request(writer, [partition]))
    game.play(first)
    return produce_request(writer, partition, 11, 1)


def commit_under_another_name(game):
    topics = calls.nest({game.live_topic()[0]: {"offset": 1}})
    fields = {"group": game.name("g"), "topics": topics} | new_writer(game, "a", 2).identity
    game.play(TxnOffsetCommit(**fields))
    return TxnOffsetCommit(**fields | {"transactional_id": game.name("never")})


INTENDED = {
    "fewer-apis": Intended(
        "ApiVersions.apis[*] ApiVersions.*_features[*]", lambda _: ApiVersions(), only_in_kafka
    ),
    "oldest-log-dirs": Intended(
        "ApiVersions.apis[35].min_version DescribeLogDirs.",
        lambda _: DescribeLogDirs(0),
        lambda request, found: request.api == ApiVersions or request.version == 0,
    ),
    "oldest-markers": Intended("ApiVersions.apis[27].min_version", lambda _: ApiVersions()),
    "refused-metadata": Intended(
        "Metadata.brokers[] Metadata.cluster_id Metadata.controller_id",
        lambda game: Metadata(11, topics=[{"name": "a", "id": game.live_topic().id}]),
        lambda request, found: request.version in (10, 11) and found.kafka in (ABSENT, None, -1),
    ),
    "nameless-topic": Intended(
        "Metadata.*",
        lambda _: Metadata(topics=[{"name": None, "id": NO_ID}]),
        lambda request, _: request.version >= 12 and has_nameless_topic(request),
    ),
    "made-before-the-reply": Intended(
        "Metadata.topics[*].error",
        lambda game: calls.metadata(game.name("new"), allow_auto_creation=True),
        lambda request, found: (
            request.fields.get("allow_auto_creation")
            and found.kafka == Error.UNKNOWN_TOPIC_OR_PARTITION
            and found.millrace in (Error.NONE, Error.INVALID_TOPIC_EXCEPTION)
        ),
    ),
    "colliding-pair": Intended(
        "CreateTopics.*.error",
        lambda game: CreateTopics(topics=[{"name": game.name(each)} for each in ("x.y", "x_y")]),
        in_stories=False,
    ),
    "name-and-id": Intended("DeleteTopics.*", delete_by_name_and_by_id, in_stories=False),
    "empty-name-in-a-page": Intended(
        "DescribeTopicPartitions.*",
        lambda game: describe_partitions("", game.live_topic().name, limit=1),
        in_stories=False,
    ),
    "short-spelling": Intended(
        "CreateTopics.*.value",
        lambda game: calls.create_topic(game.name("a"), {"retention.bytes": "+7"}),
        lambda _, found: is_same_value(found.millrace, found.kafka),
    ),
    "two-faults": Intended(
        "CreateTopics.topics[*x.y].error CreateTopics.topics[*x_y].error *AlterConfigs.*.error",
        create_with_two_faults,
        lambda _, found: (
            found.millrace
            and found.kafka
            and (
                Error.INVALID_TOPIC_EXCEPTION in (found.millrace, found.kafka)
                or found.path.startswith(f"resources[{TOPIC}]")
            )
        ),
    ),
    "retry-append-time": Intended(
        "Produce.*.log_append_time_ms",
        retry_a_batch,
        lambda _, found: found.millrace == -1 and found.kafka != "now",
    ),
    "bad-batch-fails-alone": Intended(
        "Produce.*.error",
        produce_beside_a_bad_batch,
        in_stories=False,
    ),
    "negative-producer-epoch": Intended("Produce.*", follow_a_negative_epoch, in_stories=False),
    "refused-log-start": Intended(
        "Produce.*.log_start_offset",
        lambda game: calls.produce({game.live_topic()[0]: batch(b"x", timestamp=2**60)}),
        lambda _, found: found.error and found.millrace == -1,
    ),
    "first-bad-record": Intended(
        "Produce.*.record_errors[*]",
        lambda game: calls.produce({game.live_topic()[0]: batch(b"x", b"y", timestamp=2**60)}),
        lambda _, found: found.millrace == ABSENT and not found.path.endswith("errors[0]"),
    ),
    "deleted-max-timestamp": Intended("ListOffsets.*", look_up_a_deleted_maximum, in_stories=False),
    "freed-at-once": Intended("DescribeLogDirs.*.size", measure_an_emptied_log, in_stories=False),
    "spaces-in-lists": Intended(
        "*.configs[cleanup.policy].value", subtract_with_a_space, in_stories=False
    ),
    "empty-aborts": Intended(
        "Fetch.*.aborted",
        lambda game: calls.fetch({game.live_topic()[99]: 0}),
        lambda _, found: not found.millrace and not found.kafka,
    ),
    "own-settings": Intended("*.configs[durability]", describe_topic_settings, only_in_millrace),
    "min-insync-default": Intended(
        "*.configs[min.insync.replicas].source *.configs[min.insync.replicas].synonyms*",
        describe_topic_settings,
    ),
    "default-synonyms": Intended(
        "*.synonyms[log.retention.ms] *.synonyms[log.roll.*] *.synonyms[log.flush.interval.ms] "
        "*.synonyms[node.id*2] *[retention.ms].synonyms[order] "
        " *[segment.*ms].synonyms[order] *[flush.ms].synonyms[order]",
        describe_topic_settings,
    ),
    "asked-back-sooner": Intended(
        "ConsumerGroupHeartbeat.interval_ms",
        join_behind_another,
        lambda _, found: found.millrace == 500,
    ),
    "rebalance-keeps-offsets": Intended(
        "OffsetDelete.*.error", delete_offsets_in_a_rebalance, in_stories=False
    ),
    "refused-commit": Intended("DescribeGroups.*", commit_in_vain, in_stories=False),
    "pending-leaver": Intended("DescribeGroups.*.state", leave_before_joining, in_stories=False),
    "leaver-is-answered": Intended(
        "SyncGroup.",
        leave_while_syncing,
        lambda _, found: (
            found.kafka == NO_REPLY and found.millrace["error"] == Error.UNKNOWN_MEMBER_ID
        ),
    ),
    "static-member-moves": Intended("DescribeGroups.*.members[i*].client_id", move_a_static_member),
    "needless-aborts": Intended(
        "Fetch.*.aborted[*]",
        fetch_below_an_abort,
        lambda _, found: found.millrace == ABSENT and not found.kafka["is_needed"],
    ),
    "fenced-bump": Intended(
        "InitProducerId.error DescribeTransactions.*", bump_when_fenced, in_stories=False
    ),
    "lingering-sequence": Intended("Produce.*.error", follow_a_repeated_batch, in_stories=False),
    "offsets-verified-again": Intended(
        "TxnOffsetCommit.*.error", commit_under_another_name, in_stories=False
    ),
    "marker-for-nothing": Intended(
        "WriteTxnMarkers.markers[*]",
        lambda _: WriteTxnMarkers(markers=[{"producer_id": 10**9}]),
        in_stories=False,
    ),
}
