"""The records that an app writes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from json import dumps
from typing import Any, Final

from . import _api as api
from ._record import Header

Data = bytes | bytearray | memoryview | str | None
Headers = Mapping[str, Data] | Iterable[tuple[str, Data]]

# The default of an argument for which None has a meaning.
UNSET: Final[Any] = object()


@dataclass(init=False, slots=True)
class Output:
    """A record for the sidecar to write, to a topic that `--publish-topic` allows.

    Give either `value`, which is None for a tombstone, or `json`. Text is written as UTF-8.
    Without `partition`, the key picks one as it does with Java's producer.
    """

    topic: str
    value: bytes | None
    key: bytes | None
    headers: list[Header]
    partition: int | None

    def __init__(
        self,
        topic: str,
        value: Data = UNSET,
        *,
        json: Any = UNSET,
        key: Data = None,
        headers: Headers = (),
        partition: int | None = None,
    ) -> None:
        if (value is UNSET) == (json is UNSET):
            raise TypeError("give an Output either a value (None for a tombstone) or json=")
        self.topic = topic
        self.value = to_bytes("value", value) if json is UNSET else to_json(json)
        self.key = to_bytes("key", key)
        self.headers = to_headers(headers)
        self.partition = partition


def to_bytes(what: str, data: Data) -> bytes | None:
    if data is None:
        return None
    if isinstance(data, str):
        return data.encode()
    if isinstance(data, bytes | bytearray | memoryview):
        return bytes(data)
    raise TypeError(f"the {what} must be bytes, str or None, not {type(data).__name__}")


def to_json(value: Any) -> bytes:
    return dumps(value, separators=(",", ":"), allow_nan=False).encode()


def to_headers(headers: Headers) -> list[Header]:
    pairs = headers.items() if isinstance(headers, Mapping) else headers
    return [Header(key, to_bytes("header's value", value)) for key, value in pairs]


def header_message(header: Header) -> api.Header:
    exact = header.key.encode(errors="surrogateescape")
    text = exact.decode(errors="replace")
    return api.Header(key=text, raw_key=None if text == header.key else exact, value=header.value)


def output_message(output: Output) -> api.OutputRecord:
    return api.OutputRecord(
        topic=output.topic,
        key=output.key,
        value=output.value,
        headers=[header_message(header) for header in output.headers],
        partition=output.partition,
    )
