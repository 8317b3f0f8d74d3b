"""Settings of topics and of the broker are altered and described."""

from harness.configs import (
    APPEND,
    BROKER,
    CLUSTER,
    DELETE,
    NODE,
    SET,
    SUBTRACT,
    TOPIC,
    AlterConfigs,
    DescribeConfigs,
    IncrementalAlterConfigs,
    ListConfigResources,
    Resource,
    edit_configs,
)

from differential.game import move

# None of these values makes a segment roll, since a fetch may end where a segment does.
VALUES = {
    "cleanup.policy": ["delete", "compact", "compact,delete", "delete, compact", "", "purge"],
    "compression.type": ["producer", "uncompressed", "gzip", "snappy", "lz4", "zstd", "none"],
    "compression.gzip.level": ["-1", "0", "1", "9", "10"],
    "compression.lz4.level": ["0", "1", "17", "18"],
    "compression.zstd.level": ["-5", "1", "23"],
    "delete.retention.ms": ["0", "5000", "-1"],
    "file.delete.delay.ms": ["0", "1000", "-1"],
    "index.interval.bytes": ["0", "100", "-1", "2147483648"],
    "max.compaction.lag.ms": ["0", "864000000", "8640000000"],
    "max.message.bytes": ["0", "5000", "2000000", "-1"],
    "message.timestamp.after.max.ms": ["0", "9223372036854775807", "9223372036854775808"],
    "message.timestamp.before.max.ms": ["60000", "864000000", "-1"],
    "message.timestamp.type": ["CreateTime", "LogAppendTime", "logappendtime"],
    "min.cleanable.dirty.ratio": ["0", "0.25", "1", "1e-1", "1.5"],
    "min.compaction.lag.ms": ["0", "4000000000", "-1"],
    "min.insync.replicas": ["1", "2", "0"],
    "preallocate": ["false", "FALSE", "no"],
    "retention.bytes": ["-1", "1000000", "-2", "+7000000", " 8000000 "],
    "retention.ms": ["-1", "864000000", "-2", "1.0"],
    "segment.bytes": ["1048576", "1048575", "2147483647"],
    "segment.index.bytes": ["1048576", "3"],
    "segment.jitter.ms": ["0", "10", "-1"],
    "segment.ms": ["8640000000", "0"],
    "unclean.leader.election.enable": ["true", "false", "1"],
    "no.such.setting": ["1"],
}
BROKER_VALUES = {
    "log.cleaner.delete.retention.ms": ["5000", "6000", "soon"],
    "log.index.interval.bytes": ["100", "200", "-1"],
    "log.retention.bytes": ["1000000", "2000000"],
    "node.id": ["2"],
}
# Kafka starts with this for the cluster, and refuses to be without it.
KEPT_BY_KAFKA = {"name": "min.insync.replicas", "value": "1"}


def settings(game, values=VALUES):
    def setting():
        name = game.pick(*values)
        return {"name": name, "value": game.usually(game.pick(*values[name]), None, "", odds=0.04)}

    return game.some(setting)


class BrokerSettings:
    """Takes back what the game has set for the broker."""

    def __init__(self, game):
        edits = [(DELETE, name, None) for name in BROKER_VALUES if name.startswith("log.")]
        game.undoing += [edit_configs(each, *edits) for each in (NODE, CLUSTER)]
        game.undoing += [edit_configs(CLUSTER, (DELETE, KEPT_BY_KAFKA["name"], None))]


def resource(game):
    """The fields that name it, and the values that it may be given."""
    odd = Resource(TOPIC, ""), Resource(TOPIC, "a b"), Resource(BROKER, "2"), Resource(BROKER, "x")
    chosen = game.usually(Resource(TOPIC, game.topic().name), NODE, CLUSTER, odds=0.25)
    chosen = game.usually(chosen, *odd, odds=0.06)
    game.memory(BrokerSettings)
    return chosen._asdict(), VALUES if chosen.type == TOPIC else BROKER_VALUES


def alter(game, api, edited):
    def one():
        fields, values = resource(game)
        kept = [KEPT_BY_KAFKA] if api == AlterConfigs and fields == CLUSTER._asdict() else []
        return fields | {"configs": [edited(each) for each in settings(game, values)] + kept}

    resources = game.some(one, most=2)
    # Kafka may never answer an AlterConfigs that names a resource twice.
    if api == AlterConfigs:
        resources = list({(each["type"], each["name"]): each for each in resources}.values())
    game.change(api(game.version(api), resources=resources, validate_only=game.chance(0.2)))
    for each in resources:
        keys = list(VALUES if each["type"] == TOPIC else BROKER_VALUES)
        wanted = {"type": each["type"], "name": each["name"], "keys": keys}
        game.play(DescribeConfigs(resources=[wanted], include_synonyms=True))


@move(AlterConfigs, times=15)
def replace_settings(game):
    alter(game, AlterConfigs, dict)


@move(IncrementalAlterConfigs, times=30, also_in=["topics"])
def edit_settings(game):
    def edited(setting):
        odds = 0.7 if setting["name"] == "cleanup.policy" else 0.2
        odds = 0 if ", " in (setting["value"] or "") else odds
        return setting | {"operation": game.usually(SET, DELETE, APPEND, SUBTRACT, odds=odds)}

    alter(game, IncrementalAlterConfigs, edited)


@move(DescribeConfigs, times=24)
def describe_settings(game):
    def one():
        fields, values = resource(game)
        keys = [game.pick(*values) for _ in range(3)]
        # The two brokers are not set up alike in everything.
        return fields | {"keys": game.pick(keys, None, []) if values is VALUES else keys}

    request = DescribeConfigs(
        game.version(DescribeConfigs),
        resources=game.some(one),
        include_synonyms=game.chance(0.5),
        include_documentation=game.chance(0.2),
    )
    game.play(request)


@move(ListConfigResources, times=6)
def list_resources(game):
    types = [game.usually(game.pick(TOPIC, BROKER), 0, 99) for _ in range(2)]
    game.play(ListConfigResources(game.version(ListConfigResources), types=types))
