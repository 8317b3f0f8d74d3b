"""Where Millrace means to answer otherwise than Kafka. docs/differences.md gives the reasons."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from harness import calls
from harness.apis import ApiVersions, Metadata
from harness.batches import batch
from harness.classic import offering
from harness.classic_apis import DescribeGroups, JoinGroup, SyncGroup
from harness.configs import SUBTRACT, describe_configs, edit_configs, resource_of
from harness.errors import Error
from harness.schema import NO_ID
from harness.topic_apis import DescribeLogDirs
from harness.topic_calls import delete_records
from harness.waiting import wait_until

from differential.classic import TIMEOUT_MS
from differential.compare import ABSENT
from differential.consumer import Troupe, join_request
from differential.records import PAST_MS


@dataclass
class Intended:
    """`where` matches "Api.path", with * for anything. `example` returns a request that shows the
    difference, and `when` narrows it, given the request and the Difference. One that is not
    `in_stories` excuses only its example: the moves steer clear of it."""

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


INTENDED = {
    "fewer-apis": Intended(
        "ApiVersions.apis[*] ApiVersions.*_features[*]", lambda _: ApiVersions(), only_in_kafka
    ),
    "oldest-log-dirs": Intended(
        "ApiVersions.apis[35].min_version DescribeLogDirs.",
        lambda _: DescribeLogDirs(0),
        lambda request, found: request.api == ApiVersions or request.version == 0,
    ),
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
    "two-faults": Intended(
        "CreateTopics.topics[*x.y].error CreateTopics.topics[*x_y].error *AlterConfigs.*.error",
        create_with_two_faults,
        lambda _, found: (
            found.millrace
            and found.kafka
            and Error.INVALID_TOPIC_EXCEPTION in (found.millrace, found.kafka)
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
    "static-member-moves": Intended("DescribeGroups.*.members[i*].client_id", move_a_static_member),
}
