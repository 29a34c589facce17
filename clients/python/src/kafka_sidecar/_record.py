"""The record that a handler gets."""

import json
from datetime import datetime, timezone
from typing import Any, NamedTuple

from . import _api as api


class Header(NamedTuple):
    """One header. Bytes of a name that are not UTF-8 are kept as surrogate escapes."""

    key: str
    value: bytes | None


class Schema(NamedTuple):
    """A schema of the registry. `type` is AVRO, PROTOBUF or JSON."""

    id: int
    type: str
    name: str = ""
    guid: str = ""


class Record:
    """One Kafka record. For a test, `kafka_sidecar.testing.make_record` makes one.

    Each field is decoded when it is read. A record keeps its whole batch in memory, so store the
    fields that you need, and not the record.
    """

    __slots__ = ("_batch", "_message")

    def __init__(self, batch: api.Batch, message: api.Record) -> None:
        self._batch = batch
        self._message = message

    @property
    def topic(self) -> str:
        return self._batch.topic

    @property
    def partition(self) -> int:
        return self._batch.partition

    @property
    def offset(self) -> int:
        return self._message.offset

    @property
    def id(self) -> str:
        """Your idempotency key: the same on every attempt, pod and redrive."""
        return self._message.id

    @property
    def attempt(self) -> int:
        """From 1. A crash or an outage spends none, so 1 does not prove a first delivery."""
        return self._message.attempt

    @property
    def timestamp(self) -> datetime | None:
        """In UTC, or None if the record has none."""
        if not self._message.HasField("timestamp"):
            return None
        return self._message.timestamp.ToDatetime(timezone.utc)

    @property
    def key(self) -> bytes | None:
        """None for a null key, which differs from an empty one."""
        return self._message.key or (b"" if self._message.HasField("key") else None)

    @property
    def value(self) -> bytes | None:
        """None for a tombstone, which differs from an empty value."""
        return self._message.value or (b"" if self._message.HasField("value") else None)

    def json(self) -> Any:
        """Parses the value. Raises ValueError if it is no JSON, as a tombstone is not."""
        value = self.value
        if value is None:
            raise ValueError("the record is a tombstone: check `record.value is None` first")
        return json.loads(value)

    @property
    def headers(self) -> list[Header]:
        """In the producer's order. A name may repeat."""
        return [
            Header(
                header.raw_key.decode(errors="surrogateescape") or header.key,
                header.value if header.HasField("value") else None,
            )
            for header in self._message.headers
        ]

    def header(self, key: str) -> bytes | None:
        """Returns the value of the last header of this name, or None."""
        return dict(self.headers).get(key)

    @property
    def traceparent(self) -> str | None:
        """The W3C parent for your span: the sidecar's span, or else the record's own header."""
        if self._message.traceparent:
            return self._message.traceparent
        return (self.header("traceparent") or b"").decode(errors="replace") or None

    @property
    def value_schema(self) -> Schema | None:
        """What the value was decoded by, under `--decode value`."""
        message = self._message
        return _schema(message.value_schema) if message.HasField("value_schema") else None

    @property
    def key_schema(self) -> Schema | None:
        """What the key was decoded by, under `--decode key`."""
        message = self._message
        return _schema(message.key_schema) if message.HasField("key_schema") else None

    @property
    def decode_error(self) -> str | None:
        """Under `--undecodable pass`, why the key or the value is not decoded."""
        return self._message.decode_error or None

    @property
    def redriven(self) -> bool:
        """Whether `sidecar dlq redrive` has sent the record."""
        return self._message.redriven

    @property
    def replayed(self) -> bool:
        """Whether `sidecar replay` has sent the record."""
        return self._message.replayed

    def __repr__(self) -> str:
        # No key or value, since this ends up in logs.
        return f"<Record {self.topic}/{self.partition} offset {self.offset} attempt {self.attempt}>"

    def __reduce__(self) -> tuple[Any, ...]:
        # Lets a handler pass the record to a process pool.
        alone = api.Batch(topic=self.topic, partition=self.partition, records=[self._message])
        return _unpickle, (alone.SerializeToString(),)


def _schema(message: api.Schema) -> Schema:
    return Schema(message.id, message.type, message.name, message.guid)


def _unpickle(data: bytes) -> Record:
    batch = api.Batch.FromString(data)
    return Record(batch, batch.records[0])
