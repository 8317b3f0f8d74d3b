"""One client of a workload, on librdkafka. It prints the events of events.py until it is killed.

    librdkafka_client.py ROLE KEY=VALUE...

workload.py gives the keys. A partition is called TOPIC/INDEX. A value is padded with dots.
"""

import itertools
import os
import random
import sys
import time

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition

ROLE = sys.argv[1]
GIVEN = dict(each.split("=") for each in sys.argv[2:])
CHANCE = random.Random(int(GIVEN["seed"]))
VALUES = (f"{GIVEN['name']}:{number}" for number in itertools.count())

COMMON = {
    "bootstrap.servers": GIVEN["address"],
    "reconnect.backoff.ms": 20,
    "reconnect.backoff.max.ms": 100,
    "topic.metadata.refresh.fast.interval.ms": 50,
    "socket.nagle.disable": True,
    # Otherwise it forgets the brokers when all are down, but still waits for one of them as a
    # group's coordinator: https://github.com/confluentinc/librdkafka/issues/5511
    "metadata.recovery.strategy": "none",
}
# A broker tells a producer whose transaction it has timed out either of the last two.
FENCING = {KafkaError._FENCED, KafkaError.INVALID_PRODUCER_EPOCH, KafkaError.INVALID_TXN_STATE}
CALL_TIMEOUT_S = 60
MOST_UNANSWERED = 200
DAY_MS = 86_400_000


def note(*words):
    os.write(1, f"{time.monotonic_ns()} {' '.join(map(str, words))}\n".encode())


def partitions(key):
    return GIVEN[key].split(",")


def located(partition, *offset):
    topic, index = partition.split("/")
    return TopicPartition(topic, int(index), *offset)


def dawdle():
    time.sleep(CHANCE.uniform(0, int(GIVEN["pause_ms"]) / 1000))


def on_error(error):
    if error.fatal():
        leave(error)


def leave(error):
    note(*(["fenced"] if error.code() in FENCING else ["failed", error.name(), error.str()]))
    os._exit(0)


class Writer:
    def __init__(self, settings):
        self.acks = settings.get("acks", "all")
        codec = GIVEN.get("codec") or CHANCE.choice(["none", "lz4", "zstd"])
        usual = {"linger.ms": 2, "retry.backoff.ms": 20, "compression.type": codec}
        self.producer = Producer(COMMON | usual | {"error_cb": on_error} | settings)

    def send(self, partition, **options):
        value, place = next(VALUES), located(partition)

        def on_delivery(error, message):
            if not error:
                offset = message.offset()
                note("acked", value, *([] if offset is None or offset < 0 else [offset]))
            elif error.code() == KafkaError.INVALID_TIMESTAMP:
                note("refused", value)

        note("send", partition, value, self.acks)
        padded = value.ljust(CHANCE.randrange(int(GIVEN["most_bytes"])), ".")
        self.producer.produce(place.topic, padded, value, place.partition, on_delivery, **options)
        return value

    def send_some(self):
        for _ in range(CHANCE.randint(1, 8)):
            self.send(CHANCE.choice(partitions("to")))

    def keep_pace(self):
        dawdle()
        self.producer.poll(0)
        while len(self.producer) > MOST_UNANSWERED:
            self.producer.poll(0.05)


def insist(call, *arguments):
    while True:
        try:
            return call(*arguments, CALL_TIMEOUT_S)
        except KafkaException as failure:
            if not failure.args[0].retriable():
                raise
            time.sleep(0.02)


class Transactor(Writer):
    def __init__(self):
        timeout = {"transaction.timeout.ms": GIVEN["transaction_timeout_ms"]}
        super().__init__({"transactional.id": GIVEN["id"]} | timeout)
        insist(self.producer.init_transactions)

    def transact(self, work):
        """Does the work in a transaction, aborts one in four, and says whether it committed."""
        self.producer.begin_transaction()
        note("begin")
        try:
            work()
            if CHANCE.random() < 0.8:
                self.producer.flush(CALL_TIMEOUT_S)
                dawdle()
            if CHANCE.random() < 0.75:
                note("commit")
                insist(self.producer.commit_transaction)
                note("committed")
                return True
        except KafkaException as failure:
            # Once a transaction must be aborted, a send is told only that the state is wrong.
            error = failure.args[0]
            if not error.txn_requires_abort() and error.code() != KafkaError._STATE:
                raise
        insist(self.producer.abort_transaction)
        note("aborted")
        return False


def new_consumer(settings):
    usual = {
        "group.id": "unused",
        "isolation.level": "read_committed",
        "enable.auto.commit": False,
        "auto.offset.reset": "error",
        "check.crcs": True,
        "fetch.wait.max.ms": 50,
        "fetch.error.backoff.ms": 50,
        "max.partition.fetch.bytes": CHANCE.choice([2000, 50_000, 1 << 20]),
    }
    return Consumer(COMMON | usual | settings)


def poll(consumer, timeout_s):
    """The partition, offset and value of the next record, if one comes."""
    message = consumer.poll(timeout_s)
    if message is None:
        return None
    partition = f"{message.topic()}/{message.partition()}"
    if error := message.error():
        if error.code() == KafkaError._AUTO_OFFSET_RESET:
            note("out-of-range", partition)
            os._exit(0)
        if error.code() == KafkaError._BAD_MSG:
            leave(error)
        print(error, file=sys.stderr)
        return None
    record = partition, message.offset(), message.value().rstrip(b".").decode()
    note("read", *record)
    return record


def assign(consumer, starts):
    for partition, offset in starts.items():
        note("seek", partition, offset)
    consumer.assign([located(*each) for each in starts.items()])


def idempotent():
    writer = Writer({"enable.idempotence": True, "message.timeout.ms": 0})
    while True:
        writer.send_some()
        writer.keep_pace()


def unflushed():
    writer = Writer({"acks": "1", "retries": 0, "max.in.flight": 1})
    while True:
        writer.send_some()
        if CHANCE.random() < 0.05:
            writer.send(CHANCE.choice(partitions("to")), timestamp=int(time.time() * 1000) + DAY_MS)
        writer.keep_pace()


def transactional():
    transactor = Transactor()
    while True:
        transactor.transact(transactor.send_some)
        dawdle()


def copier():
    transactor, inputs, membership = Transactor(), [], None
    consumer = new_consumer(
        {
            "group.id": GIVEN["group"],
            "auto.offset.reset": "earliest",
            "session.timeout.ms": GIVEN["session_timeout_ms"],
            "heartbeat.interval.ms": 100,
        }
    )

    def on_assign(_, assigned):
        # Taken now: after it is thrown out, librdkafka claims to be of no generation.
        nonlocal membership
        membership = consumer.consumer_group_metadata()
        for each in assigned:
            note("seek", f"{each.topic}/{each.partition}")

    def copy_inputs():
        for partition, offset, _ in inputs:
            value = transactor.send(CHANCE.choice(partitions("to")))
            note("copy", value, GIVEN["group"], partition, offset)
        ends = {partition: offset + 1 for partition, offset, _ in inputs}
        offsets = [located(*each) for each in ends.items()]
        insist(transactor.producer.send_offsets_to_transaction, offsets, membership)

    topic = located(partitions("from")[0]).topic
    consumer.subscribe([topic], on_assign=on_assign, on_revoke=lambda *_: inputs.clear())
    while True:
        for _ in range(CHANCE.randint(1, 100)):
            if not (record := poll(consumer, 0 if inputs else 0.05)):
                break
            inputs.append(record)
        if inputs and transactor.transact(copy_inputs):
            inputs.clear()


def reader():
    """Starts some way before the end, and so often inside a transaction."""
    consumer, starts = new_consumer({}), {}
    for partition in partitions("from"):
        while partition not in starts:
            try:
                _, end = consumer.get_watermark_offsets(located(partition), 1)
                starts[partition] = max(0, end - CHANCE.randrange(500))
            except KafkaException:
                time.sleep(0.05)
    assign(consumer, starts)
    while True:
        poll(consumer, 1)


def final():
    """Reads each partition up to a last record of its own, which an open transaction holds back."""
    writer = Writer({"enable.idempotence": True})
    awaited = {writer.send(each) for each in partitions("to")}
    writer.producer.flush()
    consumer = new_consumer({"max.partition.fetch.bytes": 1 << 20, "queued.min.messages": 10**7})
    assign(consumer, dict.fromkeys(partitions("to"), 0))
    while awaited:
        if record := poll(consumer, 1):
            awaited.discard(record[2])
    for group in GIVEN["groups"].split():
        member = new_consumer({"group.id": group})
        for each in member.committed([located(name) for name in partitions("from")], 60):
            if each.error:
                leave(each.error)
            note("position", group, f"{each.topic}/{each.partition}", max(0, each.offset))
    os._exit(0)


if __name__ == "__main__":
    roles = [idempotent, unflushed, transactional, copier, reader, final]
    try:
        {each.__name__: each for each in roles}[ROLE]()
    except KafkaException as failure:
        leave(failure.args[0])
