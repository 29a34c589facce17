"""Consume Kafka through kafka-sidecar.

    def handle(record: Record) -> None:
        print(record.json())

    Consumer(handle).run()

This `Consumer` runs handlers on threads. For `async def` handlers, see `kafka_sidecar.aio`.
"""

from ._errors import Reject, Retry, SidecarError, Unavailable
from ._notices import Partition, Recovery
from ._output import Output
from ._publisher import Publisher, PublishError, PublishResult
from ._record import Header, Record, Schema
from ._threads import Consumer

__all__ = [
    "Consumer",
    "Header",
    "Output",
    "Partition",
    "PublishError",
    "PublishResult",
    "Publisher",
    "Record",
    "Recovery",
    "Reject",
    "Retry",
    "Schema",
    "SidecarError",
    "Unavailable",
]
