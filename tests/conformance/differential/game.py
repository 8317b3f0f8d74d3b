"""One seeded sequence of requests, played to both brokers.

A move is a function that makes up a request and plays it. It sees only Kafka's replies and ids, and
its choices depend on the seed alone. A story is a module of moves.
"""

import dataclasses
import itertools
import random
import re
import select
from collections import defaultdict, namedtuple
from uuid import UUID

from harness import calls
from harness.apis import ApiVersions, Metadata
from harness.batches import now_ms
from harness.classic_apis import JoinGroup
from harness.client import Client, succeeded
from harness.configs import resource_of, set_configs
from harness.errors import Error
from harness.offsets import store, wait_for_coordinator
from harness.transactions import list_transactions, new_transactional
from harness.waiting import wait_until

from differential.compare import HUNG_UP, NO_REPLY, Ids, differences, lines_of, plain

# Longer than any game.
TIMEOUT_MS = 1_800_000
# Nothing happens by the clock, so that the requests alone decide every reply.
SETTINGS = {
    "node.id": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.num.partitions": 1,
    "group.initial.rebalance.delay.ms": 0,
    "log.initial.task.delay.ms": 3_600_000,
    "log.cleaner.backoff.ms": 3_600_000,
}
KAFKA_SETTINGS = SETTINGS | {
    # With one thread at each stage, Kafka takes requests in the order of their arrival.
    "num.network.threads": 1,
    "num.io.threads": 1,
    "group.coordinator.threads": 1,
    "group.consumer.assignment.interval.ms": 0,
    "group.consumer.assignor.offload.enable": "false",
    "group.coordinator.append.linger.ms": 0,
    "controller.quorum.append.linger.ms": 0,
}
# A topic, a group and a transactional id that outlast the games.
MARKER = "marker"
REPLY_TIMEOUT_S = 15
HISTORY_SHOWN = 12
# Lists of all topics or groups also have what other games have left, whose names begin like this.
GAME_PREFIX = re.compile(r"game\d+-")

Move = namedtuple("Move", "play apis times")
STORIES = defaultdict(list)


def move(*apis, times, also_in=()):
    """Declares a move that plays `apis`. Its module's story has it `times` times, and each story
    of `also_in` a third as often."""

    def declare(function):
        STORIES[function.__module__.rpartition(".")[2]].append(Move(function, apis, times))
        for story in also_in:
            STORIES[story].append(Move(function, apis, -(-times // 3)))
        return function

    return declare


class Mismatch(AssertionError):
    pass


class Side:
    """One broker, and ways to wait until it has done all that it has been sent."""

    def __init__(self, broker):
        self.broker = broker
        self._client = wait_for_coordinator(Client(broker.host, broker.port))
        self._marker = self._client.create_topic(name=MARKER)
        self._marks = itertools.count(1)
        new_transactional(self._client, MARKER)
        self.settle_groups()

    def close(self):
        self._client.close()

    def connect(self):
        client = self.broker.connect()
        client.socket.settimeout(REPLY_TIMEOUT_S)
        client.call(ApiVersions())
        return client

    def settle_metadata(self):
        """Kafka applies changes in order. It shows each before it has acted on it, but has acted
        on it before it shows a later one."""
        for _ in range(2):
            set_configs(self._client, resource_of(self._marker), {"segment.ms": self._mark()})
        self.settle_groups()

    def settle_groups(self):
        """After a round trip, what other connections had sent has been read. The commit follows
        their writes in the one log, and the last round trip follows their replies."""
        self._client.call(ApiVersions())
        store(self._client, MARKER, {self._marker[0]: self._mark()})
        self._client.call(ApiVersions())

    def settle_transactions(self, prefix):
        """Markers are written after the reply that decides their transaction."""
        ending = ["PrepareCommit", "PrepareAbort", "PrepareEpochFence"]
        filters = {"states": ending, "pattern": f"{prefix}.*"}
        wait_until(
            lambda: not list_transactions(self._client, **filters).transactions,
            f"the markers of {type(self.broker).__name__}",
            timeout_s=REPLY_TIMEOUT_S,
        )

    def _mark(self):
        return 10**9 + next(self._marks)


class Line:
    """A connection to each broker."""

    def __init__(self, sides):
        self.clients = [each.connect() for each in sides]
        self.waiting = None

    def have_spoken(self):
        return [bool(select.select([each.socket], [], [], 0)[0]) for each in self.clients]


def _receive(client):
    try:
        return client.receive()
    except ConnectionError:
        return HUNG_UP
    except TimeoutError:
        return NO_REPLY


def _untranslated(value):
    return Ids().for_millrace(None, value)


class Table:
    """What outlasts a game: the two brokers, and the differences that are intended."""

    def __init__(self, millrace, kafka, intended):
        self.sides = self.millrace, self.kafka = Side(millrace), Side(kafka)
        self.intended = intended
        self.game_numbers = itertools.count(1)

    def close(self):
        for side in self.sides:
            side.close()


class Game:
    def __init__(self, table, seed):
        self.table = table
        self.seed = seed
        self.random = random.Random(seed)
        self.prefix = f"game{next(table.game_numbers)}-"
        self.ids = Ids()
        self.line = self.new_line()
        self.topics = {}
        self.deleted_topics = []
        self.history = []
        # Requests for the game's end, which put the brokers back as they were.
        self.undoing = []
        self.excused = set()
        self._versions = defaultdict(list)
        self._memories = {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for side in self.table.sides:
            client = side.connect()
            for request in (*self.undoing, calls.delete_topics(*self.topics)):
                client.call(request)
            side.broker.disconnect_all()
        self.table.kafka.settle_metadata()

    def tell(self, story):
        """Plays the story's moves, shuffled."""
        moves = sorted(STORIES[story], key=lambda each: each.play.__name__)
        deck = [each for each in moves for _ in range(each.times)]
        self.random.shuffle(deck)
        for each in deck:
            each.play(self)
        unplayed = {api for each in moves for api in each.apis} - {
            each.api for each in self.history
        }
        assert not unplayed, f"seed {self.seed} never played {unplayed}"

    # Choices

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, *choices):
        return self.random.choice(choices)

    def usually(self, usual, *odd, odds=0.1):
        return self.pick(*odd) if self.chance(odds) else usual

    def some(self, make, most=3):
        return [make() for _ in range(self.usually(1, *range(most + 1), odds=0.5))]

    def version(self, api, since=0):
        """Every version comes up once before any comes up again."""
        left = self._versions[api, since]
        if not left:
            left += [each for each in api.versions if each >= since]
            self.random.shuffle(left)
        return left.pop()

    def memory(self, kind):
        """The game's one instance of a class, in which moves keep what they know."""
        if kind not in self._memories:
            self._memories[kind] = kind(self)
        return self._memories[kind]

    def name(self, word):
        return f"{self.prefix}{word}"

    def live_topic(self):
        if not self.topics:
            self.create_topic("first", 3)
        return self.pick(*self.topics.values())

    def topic(self):
        """Now and then one that has been deleted, or never was."""
        never = calls.Topic(self.name("never"), UUID(int=7))
        return self.usually(self.live_topic(), never, *self.deleted_topics[-2:])

    def partition(self):
        topic = self.topic()
        index = self.random.randrange(topic.partition_count)
        return topic[self.usually(index, -1, topic.partition_count, odds=0.05)]

    def partitions(self, most=4):
        """Distinct ones, with those of a topic together."""
        chosen = dict.fromkeys(self.some(self.partition, most))
        by_name = {each.topic.name: each.topic for each in chosen}
        return [each for topic in by_name.values() for each in chosen if each.topic == topic]

    # Playing

    def new_line(self):
        return Line(self.table.sides)

    def play(self, request, line=None):
        """Returns Kafka's reply, or None if it hung up."""
        line = line or self.line
        self.send(request, line)
        return self.receive(line)

    def send(self, request, line):
        self.history.append(request)
        for client, own in zip(line.clients, self._for_each_side(request), strict=True):
            client.send(own)
        line.waiting = request

    def _for_each_side(self, request):
        translated = self.ids.for_millrace(None, request.fields), _untranslated(request.fields)
        return [dataclasses.replace(request, fields=each) for each in translated]

    def insist(self, request):
        """Like `play`, but a broker that first has a transaction to end is asked again."""
        self.history.append(request)
        replies = []
        sides = self.table.sides, self.line.clients, self._for_each_side(request)
        for side, client, own in zip(*sides, strict=True):
            reply = client.call(own)
            side.settle_transactions(self.prefix)
            is_busy = reply.error == Error.CONCURRENT_TRANSACTIONS
            replies.append(client.call(own) if is_busy else reply)
        self.judge(request, *replies)
        return replies[-1]

    def receive(self, line):
        request, line.waiting = line.waiting, None
        ours, theirs = map(_receive, line.clients)
        self.judge(request, ours, theirs)
        if HUNG_UP in (ours, theirs):
            line.clients = self.new_line().clients
        return None if theirs == HUNG_UP else theirs

    def settle_groups(self):
        for side in self.table.sides:
            side.settle_groups()

    def settle_transactions(self):
        for side in self.table.sides:
            side.settle_transactions(self.prefix)

    def poll(self, line):
        """After `settle_groups`, receives the reply that the line waits for, if it has come."""
        ours, theirs = line.have_spoken()
        # Kafka ends a group's first round of joins on a timer, which no settling waits for.
        if theirs or (ours and line.waiting.api == JoinGroup):
            return self.receive(line)
        if ours:
            self.judge(line.waiting, line.clients[0].receive(), NO_REPLY)
            line.clients, line.waiting = self.new_line().clients, None
        return None

    def let_the_clock_tick(self):
        """So that no two appends get the same time from one broker and not from the other."""
        then_ms = now_ms()
        wait_until(lambda: now_ms() > then_ms, "the next millisecond")

    def change(self, request):
        """Plays a request that may change topics or settings, and compares the topics after it."""
        reply = self.play(request)
        self.table.kafka.settle_metadata()
        listed = self.play(Metadata(topics=None)).topics
        before = self.topics
        self.topics = {
            each.name: calls.Topic(each.name, each.id, len(each.partitions))
            for each in sorted(listed, key=lambda each: each.name)
            if each.name.startswith(self.prefix)
        }
        self.deleted_topics += [each for name, each in before.items() if name not in self.topics]
        return reply

    def create_topic(self, word, partition_count=1, configs=None):
        request = calls.create_topic(self.name(word), configs, partition_count=partition_count)
        succeeded(self.change(request).topic)
        return self.topics[self.name(word)]

    # Judging

    def _is_foreign(self, path):
        return any(found != self.prefix for found in GAME_PREFIX.findall(path))

    def judge(self, request, ours, theirs):
        ours = plain(request.api.name, ours, self.ids.for_kafka)
        theirs = plain(request.api.name, theirs)
        unintended = []
        for found in differences(self.ids, ours, theirs):
            names = {
                name
                for name, each in self.table.intended.items()
                if (each.in_stories or self.seed == name) and each.covers(request, found)
            }
            self.excused |= names
            if not names and not self._is_foreign(found.path):
                unintended.append(found)
        if unintended:
            self.fail(request, ours, theirs, unintended)

    def fail(self, request, ours, theirs, found):
        def shown(request):
            return f"{request.api} v{request.version} {_untranslated(request.fields)}"

        lines = [f"seed {self.seed}, request {len(self.history)}: the replies differ"]
        lines += [f"  {path or 'reply'}: Millrace {a!r}, Kafka {b!r}" for path, a, b, _ in found]
        lines += ["request, with Kafka's ids:", f"  {shown(request)}"]
        for broker, reply in (("Millrace", ours), ("Kafka", theirs)):
            lines += [f"{broker}:", *(f"  {each}" for each in lines_of(reply))]
        lines += ["the last requests:"]
        lines += [f"  {shown(each):.400}" for each in self.history[-HISTORY_SHOWN:]]
        raise Mismatch("\n".join(lines))
