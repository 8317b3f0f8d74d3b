"""kcat, and so librdkafka, on its defaults unless a test says otherwise."""

import json

from harness.processes import run


class Kcat:
    def __init__(self, broker):
        self._broker = broker

    def __call__(self, *arguments, input=None):
        return run("kcat", "-b", self._broker.address, *arguments, input=input).stdout

    def metadata(self):
        return json.loads(self("-L", "-J"))

    def produce(self, topic_name, lines, *arguments):
        self("-P", "-t", topic_name, *arguments, input="".join(f"{line}\n" for line in lines))

    def consume(self, topic_name, *arguments):
        """The lines up to the end of the topic."""
        checked = ["-X", "check.crcs=true", "-X", "fetch.wait.max.ms=10"]
        return self("-C", "-t", topic_name, "-e", "-q", *checked, *arguments).splitlines()
