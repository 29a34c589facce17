"""The benchmark's Python apps: one on our client, and one on confluent-kafka.

Both count each record as bench/tally does, and run until SIGTERM.
"""

import argparse
import json
import signal
import sys
import threading
import time

# A value starts with {"seq":" and its number in ten digits.
SEQUENCE_NUMBER = slice(8, 18)
BATCH = 500


class Tally:
    def __init__(self, records: int) -> None:
        self._records = records
        self._seen = bytearray(records)
        self._arrived = self._repeats = self._strangers = self._started = 0

    def count(self, value: bytes | None) -> None:
        """Needs no lock: CPython switches threads only at a call or a loop, and none is between
        the read of a counter and its write."""
        try:
            number = int((value or b"")[SEQUENCE_NUMBER])
            seen = self._seen[number]
        except (ValueError, IndexError):
            self._strangers += 1
            return
        if seen:
            self._repeats += 1
            return
        self._seen[number] = 1
        self._arrived = arrived = self._arrived + 1
        if arrived == 1:
            self._started = time.monotonic_ns()
            report(Stage="started")
        elif arrived == self._records:
            report(
                Stage="finished",
                Timed=arrived - 1,
                Elapsed=time.monotonic_ns() - self._started,
                Repeats=self._repeats,
                Strangers=self._strangers,
            )


def report(**fields: str | int) -> None:
    print(json.dumps(fields), flush=True)


def client(options: argparse.Namespace, tally: Tally) -> None:
    from kafka_sidecar import Consumer, Record

    def handle(record: Record) -> None:
        tally.count(record.value)

    Consumer(handle, address=options.addr).run()


def confluent(options: argparse.Namespace, tally: Tally) -> None:
    """At least once: it commits only between batches, when all that it was given is handled."""
    from confluent_kafka import Consumer

    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    consumer = Consumer(
        {
            "bootstrap.servers": options.addr,
            "group.id": options.group,
            "auto.offset.reset": "earliest",
            "enable.auto.commit": False,
            "fetch.queue.backoff.ms": 10,
            "fetch.wait.max.ms": 100,
        }
    )
    consumer.subscribe([options.topic])
    committed = time.monotonic()
    while not stopping.is_set():
        for message in consumer.consume(BATCH, 0.1):
            if error := message.error():
                sys.exit(error.str())
            tally.count(message.value())
        if time.monotonic() - committed >= 1:
            consumer.commit(asynchronous=True)
            committed = time.monotonic()
    consumer.close()


ROLES = {"client": client, "confluent": confluent}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--role", choices=ROLES, required=True)
    parser.add_argument("--addr", required=True, help="the sidecar, or for confluent the broker")
    parser.add_argument("--records", type=int, required=True, help="records in all")
    parser.add_argument("--group", help="confluent: the consumer group")
    parser.add_argument("--topic", help="confluent: the topic")
    options = parser.parse_args()
    ROLES[options.role](options, Tally(options.records))


if __name__ == "__main__":
    main()
