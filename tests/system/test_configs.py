"""Describing and altering the settings of topics, of this node and of the cluster."""

import pytest
from harness import configs
from harness.apis import FindCoordinator
from harness.batches import LOG_APPEND_TIME, Record, batch
from harness.calls import create_topic, delete_topics
from harness.client import new_name, succeeded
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
    Source,
    describe_configs,
    described,
    edit_configs,
    edits_of,
    outcome,
    own_values,
    replace_configs,
    resource_of,
    set_configs,
    wait_for_values,
)
from harness.errors import Error
from harness.load import in_background
from harness.tracing import traced
from harness.waiting import wait_until

one_rig = pytest.mark.only("sockets", "many")

INT, LONG, LIST, PASSWORD = 3, 5, 7, 9
MIB = 1 << 20
OWN = {"retention.ms": "77", "segment.ms": "88"}


@pytest.fixture
def subject(client):
    """A topic that has two settings of its own."""
    return resource_of(client.create_topic(configs=OWN))


def edit(client, resource, *edits, **fields):
    return succeeded(outcome(client, edit_configs(resource, *edits, **fields)))


def state(client, resource, name):
    found = described(client, resource)[name]
    return found.value, found.source


def chain(config):
    return [(each.name, each.value, each.source) for each in config.synonyms]


@one_rig
@pytest.mark.parametrize("version", DescribeConfigs.versions)
def test_a_topic_is_described_with_its_defaults_and_their_sources(client, subject, version):
    found = described(client, subject, version=version)
    assert (found["retention.ms"].value, found["retention.ms"].source) == ("77", Source.TOPIC)
    policy = found["cleanup.policy"]
    assert (policy.value, policy.source, policy.synonyms) == ("delete", Source.DEFAULT, [])
    assert len(found) >= 37
    assert not any(each.read_only or each.is_sensitive for each in found.values())
    if version >= 3:
        assert (policy.type, found["segment.bytes"].type, policy.documentation) == (LIST, INT, None)


@one_rig
def test_synonyms_and_documentation_come_when_asked_for(client):
    topic = resource_of(client.create_topic(configs={"segment.bytes": MIB}))
    found = described(client, topic, include_synonyms=True, include_documentation=True)
    assert chain(found["segment.bytes"]) == [
        ("segment.bytes", str(MIB), Source.TOPIC),
        ("log.segment.bytes", "1073741824", Source.DEFAULT),
    ]
    assert chain(found["leader.replication.throttled.replicas"]) == []
    assert all(each.documentation for each in found.values())


@one_rig
def test_only_the_keys_asked_for_are_described(client, subject):
    assert list(described(client, subject, keys=["absent", "segment.ms", "segment.ms"])) == [
        "segment.ms"
    ]
    assert described(client, subject, keys=[]) == described(client, subject)


@one_rig
@pytest.mark.differs_from_kafka("it reads the metadata store")
def test_a_new_topic_keeps_its_values_in_the_short_spelling(broker, client):
    topic = client.create_topic(configs={"cleanup.policy": "compact," * 4000 + "delete"})
    assert own_values(client, resource_of(topic)) == {"cleanup.policy": "compact,delete"}
    stored = b"".join(path.read_bytes() for path in broker.data.glob("metadata.db*"))
    assert topic.name.encode() in stored and b"compact,compact" not in stored


@one_rig
def test_values_are_described_in_one_spelling(client, subject):
    spellings = {
        "retention.ms": (" +5 ", "5"),
        "preallocate": ("FALSE", "false"),
        "cleanup.policy": ("compact, delete,compact", "compact,delete"),
    }
    edit(client, subject, *[(SET, name, sent) for name, (sent, _) in spellings.items()])
    shown = {name: shown for name, (_, shown) in spellings.items()}
    for sent, ratio in [("1", "1.0"), (".250", "0.25"), ("0.00015", "1.5E-4")]:
        edit(client, subject, (SET, "min.cleanable.dirty.ratio", sent))
        wait_for_values(client, subject, OWN | shown | {"min.cleanable.dirty.ratio": ratio})


@one_rig
def test_the_node_is_described_whole(broker, client):
    found = described(client, NODE, include_documentation=True)
    folders, size, password = (
        found["log.dirs"],
        found["log.segment.bytes"],
        found["ssl.key.password"],
    )
    assert (folders.value, folders.source, folders.read_only) == (
        str(broker.data),
        Source.FILE,
        True,
    )
    assert (size.value, size.source, size.read_only) == ("1073741824", Source.DEFAULT, False)
    assert (password.value, password.is_sensitive, password.type) == (None, True, PASSWORD)
    assert (found["log.retention.hours"].value, found["log.retention.ms"].type) == ("168", LONG)
    assert found["broker.id"].value == "1" and found["broker.rack"].value is None
    assert found["num.io.threads"].documentation and found["log.roll.hours"].documentation
    assert len(found) > 300


WRONG_RESOURCES = [
    (Resource(TOPIC, "absent"), Error.UNKNOWN_TOPIC_OR_PARTITION),
    (Resource(TOPIC, "a b"), Error.INVALID_TOPIC_EXCEPTION),
    (Resource(BROKER, "2"), Error.INVALID_REQUEST),
    (Resource(BROKER, "one"), Error.INVALID_REQUEST),
    (Resource(BROKER, "1\0"), Error.INVALID_REQUEST),
    (Resource(configs.GROUP, ""), Error.INVALID_REQUEST),
    (Resource(3, "x"), Error.INVALID_REQUEST),
]


@one_rig
@pytest.mark.parametrize(("resource", "error"), WRONG_RESOURCES, ids=str)
def test_a_wrong_resource_gets_an_error(client, resource, error):
    for request in (
        describe_configs(resource),
        edit_configs(resource),
        replace_configs(resource, {}),
    ):
        answer = outcome(client, request)
        assert (answer.error, answer.type, answer.name) == (error, *resource)


@one_rig
@pytest.mark.differs_from_kafka("only topics and brokers have settings")
@pytest.mark.parametrize("type", [configs.GROUP, configs.BROKER_LOGGER, configs.CLIENT_METRICS])
def test_other_kinds_of_resource_are_refused_with_the_reason(client, type):
    for request in describe_configs(Resource(type, "1")), edit_configs(Resource(type, "1")):
        answer = outcome(client, request)
        assert answer.error == Error.INVALID_REQUEST and "settings" in answer.message


@one_rig
@pytest.mark.parametrize("version", AlterConfigs.versions)
def test_alter_configs_replaces_all_overrides(client, subject, version):
    values = {"segment.ms": 99, "retention.bytes": 5}
    succeeded(outcome(client, replace_configs(subject, values, version=version)))
    wait_for_values(client, subject, values)
    assert state(client, subject, "retention.ms") == ("604800000", Source.DEFAULT)


@one_rig
@pytest.mark.parametrize("version", IncrementalAlterConfigs.versions)
def test_an_incremental_change_touches_only_the_keys_named(client, subject, version):
    edits = (SET, "retention.bytes", 5), (DELETE, "segment.ms", None), (DELETE, "unknown", None)
    edit(client, subject, *edits, version=version)
    wait_for_values(client, subject, {"retention.ms": 77, "retention.bytes": 5})


@one_rig
def test_a_list_is_appended_to_and_subtracted_from(client, subject):
    for operation, items, result in [
        (APPEND, "compact", "delete,compact"),
        (SUBTRACT, "delete,other", "compact"),
        (APPEND, "compact,delete", "compact,delete"),
        (SUBTRACT, "delete,compact", ""),
        (APPEND, "delete", "delete"),
    ]:
        edit(client, subject, (operation, "cleanup.policy", items))
        wait_for_values(client, subject, OWN | {"cleanup.policy": result})


WRONG_EDITS = {
    "unknown key": ([(SET, "retention.m", 1)], Error.INVALID_CONFIG),
    "broker's key": ([(SET, "log.retention.ms", 1)], Error.INVALID_CONFIG),
    "not a number": ([(SET, "retention.ms", "")], Error.INVALID_CONFIG),
    "out of range": ([(SET, "segment.bytes", 1000)], Error.INVALID_CONFIG),
    "wrong case": ([(SET, "compression.type", "LZ4")], Error.INVALID_CONFIG),
    "empty item": ([(APPEND, "cleanup.policy", "")], Error.INVALID_CONFIG),
    "not a list": ([(APPEND, "retention.ms", 1)], Error.INVALID_CONFIG),
    "unknown list": ([(SUBTRACT, "absent", 1)], Error.INVALID_CONFIG),
    "tiered storage": ([(SET, "remote.storage.enable", "true")], Error.INVALID_CONFIG),
    "lags at odds": (
        [(SET, "min.compaction.lag.ms", 2), (SET, "max.compaction.lag.ms", 1)],
        Error.INVALID_CONFIG,
    ),
    "null": ([(SET, "retention.ms", None)], Error.INVALID_REQUEST),
    "key twice": (
        [(SET, "retention.ms", 1), (DELETE, "retention.ms", None)],
        Error.INVALID_REQUEST,
    ),
}


@one_rig
@pytest.mark.parametrize(("edits", "error"), WRONG_EDITS.values(), ids=WRONG_EDITS)
def test_one_wrong_edit_fails_all_of_its_resource(client, subject, edits, error):
    for validate_only in True, False:
        request = edit_configs(subject, (SET, "segment.ms", 1), *edits, validate_only=validate_only)
        answer = outcome(client, request)
        assert answer.error == error and answer.message
    assert own_values(client, subject) == OWN


@one_rig
@pytest.mark.differs_from_kafka("what would have no effect is refused, and by name")
@pytest.mark.parametrize(
    ("level", "name", "error"),
    [
        (None, "local.retention.ms", Error.INVALID_CONFIG),
        (NODE, "num.io.threads", Error.INVALID_REQUEST),
        (CLUSTER, "log.retention.m", Error.INVALID_REQUEST),
    ],
)
def test_a_setting_that_cannot_take_effect_is_refused_by_name(client, subject, level, name, error):
    answer = outcome(client, edit_configs(level or subject, (SET, name, 9)))
    assert answer.error == error and name in answer.message


@one_rig
def test_each_resource_is_judged_alone(client, subject):
    twice, wrong = (resource_of(client.create_topic()) for _ in range(2))
    resources = [
        edits_of(twice, (SET, "segment.ms", 1)),
        edits_of(subject, (SET, "segment.ms", 2)),
        edits_of(wrong, (SET, "segment.ms", 0)),
        edits_of(twice, (SET, "segment.ms", 3)),
    ]
    answers = client.call(IncrementalAlterConfigs(resources=resources)).resources
    assert [(each.name, each.error) for each in answers] == [
        (twice.name, Error.INVALID_REQUEST),
        (subject.name, Error.NONE),
        (wrong.name, Error.INVALID_CONFIG),
        (twice.name, Error.INVALID_REQUEST),
    ]
    wait_for_values(client, subject, OWN | {"segment.ms": 2})
    assert own_values(client, twice) == own_values(client, wrong) == {}


@one_rig
def test_validate_only_changes_nothing(client, subject):
    edit(client, subject, (SET, "segment.ms", 1), validate_only=True)
    succeeded(outcome(client, replace_configs(subject, {}, validate_only=True)))
    edit(client, NODE, (SET, "log.roll.ms", 1), validate_only=True)
    edit(client, subject, (SET, "retention.ms", 78))
    wait_for_values(client, subject, OWN | {"retention.ms": 78})
    assert own_values(client, NODE) == {}


@one_rig
def test_a_topic_that_is_made_again_has_none_of_its_old_settings(client, subject):
    edit(client, subject, (SET, "retention.bytes", 5))
    succeeded(client.call(delete_topics(subject.name)).topic)
    client.create_topic(name=subject.name)
    wait_for_values(client, subject, {})


@one_rig
@pytest.mark.parametrize("level", [NODE, CLUSTER], ids=["node", "cluster"])
@pytest.mark.parametrize(
    ("name", "value"),
    [("num.partitions", 2), ("log.retention.hours", 2), ("log.segment.bytes", 1), ("node.id", 1)],
)
def test_a_read_only_key_or_a_wrong_value_is_refused_for_a_broker(client, level, name, value):
    for request in edit_configs(level, (SET, name, value)), replace_configs(level, {name: value}):
        answer = outcome(client, request)
        assert answer.error == Error.INVALID_REQUEST and name in answer.message


@one_rig
def test_a_topic_outranks_the_node_which_outranks_the_cluster(client):
    topic = client.create_topic()
    subject, name, broker_name = resource_of(topic), "max.message.bytes", "message.max.bytes"

    def expect(size, source):
        wait_until(
            lambda: state(client, subject, name) == (str(size), source), f"a limit of {size}"
        )
        too_large = batch(bytes(size))
        wait_until(
            lambda: client.produce(topic[0], too_large).error == Error.MESSAGE_TOO_LARGE,
            "a refusal",
        )
        wait_until(lambda: not client.produce(topic[0], batch(bytes(size - 100))).error, "room")

    edit(client, CLUSTER, (SET, broker_name, 30_000))
    expect(30_000, Source.CLUSTER)
    edit(client, NODE, (SET, broker_name, 20_000))
    expect(20_000, Source.NODE)
    edit(client, subject, (SET, name, 40_000))
    expect(40_000, Source.TOPIC)

    assert chain(described(client, subject, include_synonyms=True)[name]) == [
        (name, "40000", Source.TOPIC),
        (broker_name, "20000", Source.NODE),
        (broker_name, "30000", Source.CLUSTER),
        (broker_name, "1048588", Source.DEFAULT),
    ]
    of_cluster = described(client, CLUSTER, include_synonyms=True)
    assert chain(of_cluster[broker_name]) == [(broker_name, "30000", Source.CLUSTER)]
    assert "log.dirs" not in of_cluster
    assert own_values(client, NODE) == {broker_name: "20000"}
    created = succeeded(client.call(create_topic(new_name())).topic)
    assert [each.value for each in created.configs if each.name == name] == ["20000"]

    edit(client, subject, (DELETE, name, None))
    expect(20_000, Source.NODE)
    set_configs(client, NODE, {})
    expect(30_000, Source.CLUSTER)
    edit(client, CLUSTER, (DELETE, broker_name, None))
    expect(1048588, Source.DEFAULT)


@one_rig
@pytest.mark.parametrize("how", ["stop", "kill"])
def test_every_level_outlives_a_restart_and_outranks_the_file(own_broker, how):
    file = {"log.retention.hours": 5, "log.roll.hours": 2, "log.retention.bytes": 1}
    client = own_broker.start(file)
    subject = resource_of(client.create_topic())
    resources = [
        edits_of(subject, (SET, "segment.jitter.ms", 4)),
        edits_of(NODE, (SET, "log.retention.bytes", 3)),
        edits_of(CLUSTER, (SET, "log.retention.bytes", 2), (SET, "log.retention.ms", 9)),
    ]
    for each in client.call(IncrementalAlterConfigs(resources=resources)).resources:
        succeeded(each)
    before = described(client, subject, include_synonyms=True)

    client = own_broker.restart(how)
    assert described(client, subject, include_synonyms=True) == before
    assert state(client, subject, "segment.jitter.ms") == ("4", Source.TOPIC)
    assert state(client, subject, "retention.bytes") == ("3", Source.NODE)
    assert state(client, subject, "segment.ms") == ("7200000", Source.FILE)
    assert chain(before["retention.ms"]) == [
        ("log.retention.ms", "9", Source.CLUSTER),
        ("log.retention.hours", "5", Source.FILE),
        ("log.retention.ms", "604800000", Source.DEFAULT),
    ]
    assert "log.retention.ms=9 was set at run time" in own_broker.log

    set_configs(client, CLUSTER, {})
    client = own_broker.restart(how)
    assert state(client, subject, "retention.ms") == ("18000000", Source.FILE)


@one_rig
def test_a_default_that_a_topic_cannot_live_with_is_refused(own_broker):
    client = own_broker.start()
    topic = client.create_topic(configs={"max.compaction.lag.ms": 10})
    answer = outcome(client, edit_configs(NODE, (SET, "log.cleaner.min.compaction.lag.ms", 11)))
    assert answer.error == Error.INVALID_CONFIG and topic.name in answer.message
    assert own_values(client, NODE) == {}

    set_configs(client, NODE, {"log.cleaner.min.compaction.lag.ms": 9})
    own_broker.stop()
    assert "altered at run time" in own_broker.refusal({"log.cleaner.max.compaction.lag.ms": 8})


@one_rig
def test_a_change_that_cannot_be_stored_fails_and_does_not_show(own_broker):
    client = own_broker.start()
    subject = resource_of(client.create_topic())
    resources = [edits_of(subject, (SET, "segment.ms", 4)), edits_of(NODE, (SET, "log.roll.ms", 3))]
    with traced(own_broker, "pwrite64", "error=EIO"):
        answers = client.call(IncrementalAlterConfigs(resources=resources)).resources
    assert [each.error for each in answers] == [Error.KAFKA_STORAGE_ERROR] * 2
    assert own_values(client, subject) == own_values(client, NODE) == {}


def shows_compression(_, client, partition):
    offset = client.append(partition, batch(b"plain"))[0]
    return next(client.read_batches(partition, offset)).codec == "zstd"


def shows_append_time(_, client, partition):
    offset = client.append(partition, batch(Record(b"old", timestamp=5)))[0]
    stored = next(client.read_batches(partition, offset))
    return bool(stored.attributes & LOG_APPEND_TIME) and stored.max_timestamp > 5


def shows_small_limit(_, client, partition):
    return client.produce(partition, batch(bytes(2000))).error == Error.MESSAGE_TOO_LARGE


def shows_small_segments(broker, client, partition):
    client.append(partition, batch(b"makes the first segment"))
    before = len(broker.segments(partition))
    client.append(partition, *[batch(bytes(600_000))] * 2)
    return len(broker.segments(partition)) > before


EFFECTS = {
    "compression.type": ("compression.type", "zstd", shows_compression),
    "message.timestamp.type": ("log.message.timestamp.type", "LogAppendTime", shows_append_time),
    "max.message.bytes": ("message.max.bytes", 1000, shows_small_limit),
    "segment.bytes": ("log.segment.bytes", MIB, shows_small_segments),
}


@pytest.mark.parametrize("name", EFFECTS)
def test_a_change_takes_effect_on_a_live_topic_and_can_be_undone(broker, client, name):
    _, value, shows = EFFECTS[name]
    topic = client.create_topic()
    assert not shows(broker, client, topic[0])
    set_configs(client, resource_of(topic), {name: value})
    wait_until(lambda: shows(broker, client, topic[0]), "the effect")
    set_configs(client, resource_of(topic), {})
    wait_until(lambda: not shows(broker, client, topic[0]), "its end")


@one_rig
@pytest.mark.parametrize("name", EFFECTS)
@pytest.mark.parametrize("level", [None, CLUSTER], ids=["topic", "cluster"])
def test_a_change_is_in_force_when_acknowledged_and_after_a_kill(own_broker, level, name):
    broker_name, value, shows = EFFECTS[name]
    client = own_broker.start()
    topic = client.create_topic(4)
    edit(client, level or resource_of(topic), (SET, broker_name if level else name, value))
    assert all(shows(own_broker, own_broker.connect(), each) for each in topic)
    assert shows(own_broker, own_broker.restart("kill"), topic[0])


@one_rig
def test_no_record_is_lost_while_settings_change(broker, client, topic):
    writer, written = broker.connect(), []

    def write(partition):
        value = b"%d" % len(written) * 1000
        writer.append(partition, batch(value, codec="lz4"), acks=1)
        written.append(value)

    with in_background(write, [topic[0]]) as load:
        for codec in ["gzip", "uncompressed", "producer", "snappy"] * 3:
            set_configs(client, resource_of(topic), {"compression.type": codec})
            until = len(written) + 2
            load.wait_until(lambda until=until: len(written) >= until, "more writes")
    assert client.read_values(topic[0]) == written


@one_rig
@pytest.mark.differs_from_kafka("the work of one request has a limit")
def test_a_request_for_too_much_is_cut_short(client):
    answers = client.call(describe_configs(*[NODE] * 3000, keys=["node.id"])).resources
    assert (answers[0].error, answers[-1].error) == (Error.NONE, Error.POLICY_VIOLATION)
    resources = [edits_of(Resource(TOPIC, f"t{number}")) for number in range(10_001)]
    answers = client.call(IncrementalAlterConfigs(resources=resources)).resources
    assert {each.error for each in answers} == {Error.POLICY_VIOLATION}


@one_rig
def test_resources_are_listed_by_type(client, subject):
    def listed(*types, version=1):
        reply = succeeded(client.call(ListConfigResources(version, types=types)))
        return [Resource(each.type, each.name) for each in reply.resources]

    assert {subject, NODE} <= set(listed())
    assert listed(TOPIC, TOPIC).count(subject) == 1 and NODE not in listed(TOPIC)
    assert listed(BROKER) == [NODE]
    assert listed(configs.CLIENT_METRICS) == listed(version=0) == []
    assert client.call(ListConfigResources(types=[TOPIC, 3])).error == Error.UNSUPPORTED_VERSION


@pytest.fixture
def offsets_topic(client):
    def made():
        client.call(FindCoordinator(0, key="group"))
        return client.describe("__consumer_offsets")

    topic = wait_until(made, "the topic of offsets")
    client.wait_until_served(topic)
    return topic


@one_rig
@pytest.mark.parametrize("version", [3, 13])
def test_a_client_cannot_write_to_an_internal_topic(client, offsets_topic, version):
    end = client.end_offset(offsets_topic[0])
    answer = client.produce(offsets_topic[0], batch(Record(b"value", b"key")), version=version)
    assert (answer.error, answer.base_offset) == (Error.INVALID_TOPIC_EXCEPTION, -1)
    assert client.end_offset(offsets_topic[0]) == end


@one_rig
@pytest.mark.differs_from_kafka("retention would delete live offsets")
def test_an_internal_topic_can_be_altered_but_stays_compacted(client, offsets_topic):
    subject = resource_of(offsets_topic)
    edit(client, subject, (SET, "segment.ms", 60_000))
    for request in (
        replace_configs(subject, {"segment.ms": 5}),
        edit_configs(subject, (SET, "cleanup.policy", "delete")),
        edit_configs(subject, (APPEND, "cleanup.policy", "delete")),
    ):
        assert outcome(client, request).error == Error.INVALID_CONFIG
    assert state(client, subject, "cleanup.policy") == ("compact", Source.TOPIC)
