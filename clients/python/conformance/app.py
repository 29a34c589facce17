"""The app that test/clients drives. Each record's value says what its handler does."""

import argparse
import asyncio
import json
import logging
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from kafka_sidecar import Consumer, Output, Record, Reject, Retry, SidecarError, aio


def handle(record: Record) -> list[Output]:
    with reported(record):
        script = record.json()
        if "sleepMs" in script:
            time.sleep(script["sleepMs"] / 1000)
        return conclude(record, script)


async def handle_async(record: Record) -> list[Output]:
    with reported(record):
        script = record.json()
        if "sleepMs" in script:
            await asyncio.sleep(script["sleepMs"] / 1000)
        return conclude(record, script)


def conclude(record: Record, script: dict[str, Any]) -> list[Output]:
    if script.get("reject"):
        raise Reject(script["reject"])
    if record.attempt < script.get("failUntilAttempt", 0):
        reason = f"failing attempt {record.attempt}"
        if script.get("retryAfterMs"):
            raise Retry(reason, after=script["retryAfterMs"] / 1000)
        raise RuntimeError(reason)
    return [
        Output(output["topic"], key=output.get("key"), json=output.get("json"))
        for output in script.get("outputs", [])
    ]


@contextmanager
def reported(record: Record) -> Iterator[None]:
    report("start", record)
    try:
        yield
    except BaseException:
        report("end", record, ok=False)
        raise
    report("end", record, ok=True)


def report(event: str, record: Record, **more: bool) -> None:
    line = {
        "event": event,
        "topic": record.topic,
        "partition": record.partition,
        "offset": record.offset,
        "key": None if record.key is None else record.key.decode(errors="replace"),
        "attempt": record.attempt,
        "id": record.id,
        **more,
    }
    # One write, since threads and other apps share the output.
    os.write(sys.stdout.fileno(), json.dumps(line).encode() + b"\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--asyncio", action="store_true")
    parser.add_argument("--concurrency", type=int, default=16)
    parser.add_argument("--require-ordering")
    options = vars(parser.parse_args())
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    try:
        if options.pop("asyncio"):
            asyncio.run(aio.Consumer(handle_async, **options).run())
        else:
            Consumer(handle, **options).run()
    except SidecarError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
