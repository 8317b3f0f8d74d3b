"""Topics are made, grown, described and deleted, and the broker describes itself."""

from harness.apis import ApiVersions, CreateTopics, DeleteTopics, Metadata
from harness.schema import NO_ID
from harness.topic_apis import (
    CreatePartitions,
    DescribeCluster,
    DescribeTopicPartitions,
)

from differential.configs import settings
from differential.game import move

# The last two collide.
WORDS = ["a", "b", "c", "d", "x.y", "x_y"]
BAD_NAMES = ["", ".", "..", "a b", "a/b", "é", "x" * 250]


def any_name(game):
    return game.usually(game.name(game.pick(*WORDS)), *BAD_NAMES)


def known_name(game):
    return game.usually(game.topic().name, *BAD_NAMES, odds=0.05)


def replicas(game):
    return game.usually([1], [], [2], [1, 1], [1, 2], [-1])


def new_topic(game):
    topic = {"name": any_name(game), "configs": settings(game) if game.chance(0.4) else []}
    if game.chance(0.2):
        indexes = game.usually([0, 1], [0], [1], [1, 0], [0, 0], [0, 2], [-1], odds=0.5)
        return topic | {
            "partition_count": game.usually(-1, 2),
            "replication_factor": game.usually(-1, 1),
            "assignments": [{"index": each, "brokers": replicas(game)} for each in indexes],
        }
    return topic | {
        "partition_count": game.usually(game.pick(1, 2, 3, -1), 0, -2),
        "replication_factor": game.usually(game.pick(1, -1), 0, 2, -2),
    }


@move(CreateTopics, times=18, also_in=["offsets"])
def create_topics(game):
    topics = game.some(lambda: new_topic(game))
    if {game.name("x.y"), game.name("x_y")} <= {each["name"] for each in topics}:
        del topics[1:]
    version = game.version(CreateTopics)
    game.change(CreateTopics(version, topics=topics, validate_only=game.chance(0.2)))


def name_or_id(game):
    topic = game.topic()
    by_name, by_id = {"name": known_name(game)}, {"name": None, "id": topic.id}
    both, neither = {"name": topic.name, "id": topic.id}, {"name": None, "id": NO_ID}
    return game.usually(game.pick(by_name, by_id), both, neither)


@move(DeleteTopics, times=8, also_in=["offsets"])
def delete_topics(game):
    names = game.some(lambda: known_name(game), most=2)
    topics = game.some(lambda: name_or_id(game), most=2)
    named = [game.topics[each["name"]].id for each in topics if each["name"] in game.topics]
    topics = [each for each in topics if each["name"] or each.get("id") not in named]
    game.change(DeleteTopics(game.version(DeleteTopics), names=names, topics=topics))


@move(CreatePartitions, times=10, also_in=["offsets"])
def create_partitions(game):
    def growth():
        topic, added = game.topic(), game.usually(game.pick(1, 2), 0, -1, -9, odds=0.2)
        assigned = [{"brokers": replicas(game)} for _ in range(game.usually(added, 0, 3))]
        return {
            "name": game.usually(topic.name, *BAD_NAMES, odds=0.05),
            "count": topic.partition_count + added,
            "assignments": game.pick(None, assigned),
        }

    version, topics = game.version(CreatePartitions), game.some(growth)
    game.change(CreatePartitions(version, topics=topics, validate_only=game.chance(0.2)))


@move(Metadata, times=42)
def metadata(game):
    version = game.version(Metadata)

    def wanted():
        by_name = {"name": known_name(game)}
        return game.pick(by_name, name_or_id(game)) if version >= 10 else by_name

    topics = game.some(wanted)
    # Before version 4, asking for a topic makes it.
    if version < 4:
        topics = [each for each in topics if each["name"] in (*game.topics, *BAD_NAMES)]
    request = Metadata(
        version,
        topics=game.usually(topics, None if version else []),
        include_cluster_operations=game.chance(0.5),
        include_topic_operations=game.chance(0.5),
    )
    game.play(request)


@move(Metadata, times=3)
def create_by_asking(game):
    topics = [{"name": any_name(game)}]
    game.change(Metadata(game.version(Metadata), topics=topics, allow_auto_creation=True))


@move(DescribeTopicPartitions, times=25)
def describe_partitions(game):
    names = [each for each in game.some(lambda: known_name(game), most=4) if each]
    names = names or list(game.topics)
    start = {"name": game.usually(game.pick(*names or [""]), game.topic().name)}
    request = DescribeTopicPartitions(
        topics=[{"name": each} for each in names],
        limit=game.usually(game.pick(1, 2, 3, 2000), 0, -1),
        cursor=game.pick(None, start | {"index": game.usually(game.pick(0, 1), -1, 50)}),
    )
    game.play(request)


@move(DescribeCluster, times=9)
def describe_cluster(game):
    request = DescribeCluster(
        game.version(DescribeCluster),
        include_operations=game.chance(0.5),
        endpoint_type=game.usually(1, 0, 2, 3, odds=0.4),
        include_fenced=game.chance(0.5),
    )
    game.play(request)


@move(ApiVersions, times=18)
def greet(game):
    cluster_id = game.play(Metadata(topics=[])).cluster_id
    request = ApiVersions(
        game.version(ApiVersions),
        software_name=game.usually("a-1.b", "", "-a", "a b", odds=0.2),
        software_version=game.usually("1.0", "", "1."),
        cluster_id=game.pick(None, cluster_id, "another"),
        node_id=game.pick(-1, 1, 2),
    )
    game.play(request)
