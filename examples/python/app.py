"""Takes orders from the sidecar at KAFKA_SIDECAR_ADDRESS, or else 127.0.0.1:7070."""

import sys
import time

from kafka_sidecar import Consumer, Record


def handle(record: Record) -> None:
    """Returning acknowledges, and raising retries. It must be safe to repeat."""
    record.json()
    # Unlike print, one write keeps the lines of several threads apart.
    sys.stdout.write(f"handling {record.id}\n")
    sys.stdout.flush()
    time.sleep(0.1)  # Stands for a call to a database.


if __name__ == "__main__":
    Consumer(handle).run()
