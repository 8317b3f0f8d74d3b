"""The same seeded requests, invalid ones too, get the same replies from Millrace and from Kafka.

The moves are in differential/, and so is the table of intended differences. To play other seeds
than CI does, name them: DIFFERENTIAL_SEEDS=17 or DIFFERENTIAL_SEEDS=100-199.
"""

import os
import re

import pytest
from differential import (  # noqa: F401
    classic,
    configs,
    consumer,
    offsets,
    records,
    sessions,
    topics,
    transactions,
)
from differential.game import KAFKA_SETTINGS, SETTINGS, STORIES, Game, Mismatch, Table
from differential.intended import INTENDED
from harness import calls
from harness.apis import ApiVersions
from harness.batches import batch
from harness.brokers import ROOT, Kafka, Millrace, Rig
from harness.configs import resource_of, set_configs
from harness.schema import parse_versions

SEEDS = parse_versions(os.environ.get("DIFFERENTIAL_SEEDS", "1-2"))


@pytest.fixture(scope="module")
def table():
    # One worker takes requests in the order of their arrival, as a game must be able to assume.
    millrace, kafka = Millrace(Rig("sockets", "one")), Kafka()
    kafka.settings |= KAFKA_SETTINGS
    try:
        millrace.start(SETTINGS)
        kafka.start()
        both = Table(millrace, kafka, INTENDED)
        yield both
        both.close()
        millrace.finish()
    finally:
        millrace.discard()
        kafka.discard()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("story", sorted(STORIES))
def test_the_replies_agree(table, story, seed):
    with Game(table, f"{story}-{seed}") as game:
        game.tell(story)


def test_every_advertised_api_is_played(table):
    """A story fails unless it has played each API that its moves declare."""
    advertised = {each.key for each in table.millrace.connect().call(ApiVersions()).apis}
    played = {api.key for moves in STORIES.values() for each in moves for api in each.apis}
    assert advertised - played == set(), "add a move for the APIs with these keys"


@pytest.mark.parametrize("name", INTENDED)
def test_an_intended_difference_exists(table, name):
    with Game(table, name) as game:
        game.play(INTENDED[name].example(game))
        assert name in game.excused


def test_the_docs_name_exactly_the_intended_differences():
    page = (ROOT / "docs/differences.md").read_text()
    assert sorted(re.findall(r"\| `([a-z-]+)` \|$", page, re.MULTILINE)) == sorted(INTENDED)


def test_a_different_record_is_noticed(table):
    with Game(table, "sabotage") as game:
        partition = game.live_topic()[0]
        for side, value in zip(table.sides, (b"ours", b"theirs"), strict=True):
            side.connect().append(partition, batch(value, timestamp=records.PAST_MS), version=12)
        with pytest.raises(Mismatch) as caught:
            game.play(calls.fetch({partition: 0}))
    heading, request, ours, theirs = re.split(
        "^request.*|^Millrace:|^Kafka:", str(caught.value), flags=re.M
    )
    assert "seed sabotage" in heading and ".partitions[0].records[0].records: " in heading
    assert "Fetch v18" in request and "b'ours'" in ours and "b'theirs'" in theirs


def test_a_story_notices_a_broker_that_is_set_up_otherwise(table):
    with Game(table, "sabotage") as game:
        topic = game.live_topic()
        set_configs(table.millrace.connect(), resource_of(topic), {"max.message.bytes": 100})
        with pytest.raises(Mismatch, match="Millrace MESSAGE_TOO_LARGE"):
            game.tell("records")


def test_a_topic_id_that_changes_on_one_side_is_noticed(table):
    with Game(table, "sabotage") as game:
        topic, client = game.live_topic(), table.millrace.connect()
        client.call(calls.delete_topics(topic.name))
        client.create_topic(topic.partition_count, name=topic.name)
        with pytest.raises(Mismatch, match=r"\]\.id: Millrace UUID"):
            game.play(calls.metadata(topic.name))
