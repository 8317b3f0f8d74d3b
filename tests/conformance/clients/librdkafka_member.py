"""A member of a group, on librdkafka. It prints each value that it reads, and leaves on SIGTERM.

Usage: librdkafka_member.py ADDRESS GROUP TOPIC [SETTING=VALUE]...
"""

import signal
import sys
import threading

from confluent_kafka import Consumer

address, group, topic, *settings = sys.argv[1:]
stopping = threading.Event()
signal.signal(signal.SIGTERM, lambda *_: stopping.set())
consumer = Consumer(
    {"bootstrap.servers": address, "group.id": group} | dict(each.split("=") for each in settings)
)
consumer.subscribe([topic])
while not stopping.is_set():
    message = consumer.poll(0.05)
    if message is not None and not message.error():
        print(message.value().decode(), flush=True)
consumer.close()
