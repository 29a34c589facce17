"""Test a handler with no sidecar.

def test_bills_an_order():
    assert bill(make_record(json={"quantity": 2})) == Output("invoices", json={"cents": 900})
"""

from datetime import datetime, timezone
from typing import Any

from . import _api as api
from ._output import UNSET, Data, Headers, header_message, to_bytes, to_headers, to_json
from ._record import Record, Schema

__all__ = ["make_record"]


def make_record(
    value: Data = None,
    *,
    json: Any = UNSET,
    key: Data = None,
    headers: Headers = (),
    topic: str = "test",
    partition: int = 0,
    offset: int = 0,
    id: str | None = None,
    attempt: int = 1,
    timestamp: datetime | None = UNSET,
    traceparent: str | None = None,
    value_schema: Schema | None = None,
    key_schema: Schema | None = None,
    decode_error: str | None = None,
    redriven: bool = False,
    replayed: bool = False,
) -> Record:
    """Returns a record as a handler gets it. With neither `value` nor `json` it is a tombstone.

    The default `id` comes from the topic, partition and offset, and the default timestamp is now.
    """
    if value is not None and json is not UNSET:
        raise TypeError("give a record either a value or json=")
    message = api.Record(
        id=id or f"{topic}-{partition}-{offset}",
        offset=offset,
        key=to_bytes("key", key),
        value=to_bytes("value", value) if json is UNSET else to_json(json),
        headers=[header_message(header) for header in to_headers(headers)],
        attempt=attempt,
        traceparent=traceparent,
        value_schema=value_schema._asdict() if value_schema else None,
        key_schema=key_schema._asdict() if key_schema else None,
        decode_error=decode_error,
        redriven=redriven,
        replayed=replayed,
    )
    if timestamp is not None:
        message.timestamp.FromDatetime(
            datetime.now(timezone.utc) if timestamp is UNSET else timestamp
        )
    return Record(api.Batch(topic=topic, partition=partition), message)
