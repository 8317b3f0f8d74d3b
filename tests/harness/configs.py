"""The calls that describe and alter settings, and short ways to use them."""

from collections import namedtuple
from enum import IntEnum

from harness.schema import Api
from harness.waiting import wait_until

DescribeConfigs = Api(
    "DescribeConfigs",
    key=32,
    versions="1-4",
    flexible_from=4,
    request="""
        resources []
            type int8
            name string
            keys [string]? =None
        include_synonyms bool
        include_documentation bool 3+
    """,
    response="""
        throttle_ms int32
        resources []
            error error
            message string?
            type int8
            name string
            configs []
                name string
                value string?
                read_only bool
                source int8
                is_sensitive bool
                synonyms []
                    name string
                    value string?
                    source int8
                type int8 3+
                documentation string? 3+
    """,
)

ALTERED = """
    throttle_ms int32
    resources []
        error error
        message string?
        type int8
        name string
"""

AlterConfigs = Api(
    "AlterConfigs",
    key=33,
    versions="0-2",
    flexible_from=2,
    request="""
        resources []
            type int8
            name string
            configs []
                name string
                value string?
        validate_only bool
    """,
    response=ALTERED,
)

IncrementalAlterConfigs = Api(
    "IncrementalAlterConfigs",
    key=44,
    versions="0-1",
    flexible_from=1,
    request="""
        resources []
            type int8
            name string
            configs []
                name string
                operation int8
                value string?
        validate_only bool
    """,
    response=ALTERED,
)

ListConfigResources = Api(
    "ListConfigResources",
    key=74,
    versions="0-1",
    flexible_from=0,
    request="""
        types [int8] 1+
    """,
    response="""
        throttle_ms int32
        error error
        resources []
            name string
            type int8 1+ =16
    """,
)

TOPIC, BROKER, BROKER_LOGGER, CLIENT_METRICS, GROUP = 2, 4, 8, 16, 32
SET, DELETE, APPEND, SUBTRACT = range(4)


class Source(IntEnum):
    TOPIC = 1
    NODE = 2
    CLUSTER = 3
    FILE = 4
    DEFAULT = 5


Resource = namedtuple("Resource", "type name")
NODE = Resource(BROKER, "1")
CLUSTER = Resource(BROKER, "")


def resource_of(topic):
    return Resource(TOPIC, topic.name)


def describe_configs(*resources, keys=None, **fields):
    wanted = [each._asdict() | {"keys": keys} for each in resources]
    return DescribeConfigs(resources=wanted, **fields)


def _text(value):
    return None if value is None else str(value)


def replace_configs(resource, values, **fields):
    configs = [{"name": name, "value": _text(value)} for name, value in values.items()]
    return AlterConfigs(resources=[resource._asdict() | {"configs": configs}], **fields)


def edits_of(resource, *edits):
    """Each edit is an operation, a name and a value."""
    configs = [
        {"operation": operation, "name": name, "value": _text(value)}
        for operation, name, value in edits
    ]
    return resource._asdict() | {"configs": configs}


def edit_configs(resource, *edits, **fields):
    return IncrementalAlterConfigs(resources=[edits_of(resource, *edits)], **fields)


def outcome(client, request):
    """The part of the reply about the request's only resource."""
    (only,) = client.call(request).resources
    return only


def described(client, resource, **fields):
    """The resource's settings by name."""
    found = outcome(client, describe_configs(resource, **fields))
    assert not found.error, found.message
    return {each.name: each for each in found.configs}


def own_values(client, resource):
    """What has been set for this very resource at run time."""
    source = {NODE: Source.NODE, CLUSTER: Source.CLUSTER}.get(resource, Source.TOPIC)
    configs = described(client, resource)
    return {name: each.value for name, each in configs.items() if each.source == source}


def wait_for_values(client, resource, values):
    """Kafka answers a change a moment before it shows."""
    wanted = {name: str(value) for name, value in values.items()}
    wait_until(lambda: own_values(client, resource) == wanted, f"{resource} to have {wanted}")


def set_configs(client, resource, values):
    """Makes these all that the resource has."""
    done = outcome(client, replace_configs(resource, values))
    assert not done.error, done.message
    wait_for_values(client, resource, values)
