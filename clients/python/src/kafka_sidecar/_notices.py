"""What the callbacks are told."""

from dataclasses import dataclass
from datetime import datetime, timezone
from typing import NamedTuple

from . import _api as api


class Partition(NamedTuple):
    """A partition, and its lowest offset that is not done."""

    topic: str
    partition: int
    offset: int


@dataclass(frozen=True, kw_only=True)
class Recovery:
    """A move of a partition's position for a reason other than an ack.

    `cause` is a word such as `offsets_expired`. A number that cannot be known is None.
    """

    topic: str
    partition: int
    cause: str
    old_offset: int | None
    new_offset: int
    offsets_lost: int | None
    offsets_replayed: int | None
    detail: str
    time: datetime


def partitions_of(notice: api.Assigned | api.Revoking | api.Revoked) -> list[Partition]:
    return [Partition(p.topic, p.partition, p.offset) for p in notice.partitions]


def recovery_of(notice: api.Recovery) -> Recovery:
    return Recovery(
        topic=notice.topic,
        partition=notice.partition,
        cause=notice.cause,
        old_offset=notice.old_offset if notice.HasField("old_offset") else None,
        new_offset=notice.new_offset,
        offsets_lost=notice.offsets_lost if notice.HasField("offsets_lost") else None,
        offsets_replayed=notice.offsets_replayed if notice.HasField("offsets_replayed") else None,
        detail=notice.detail,
        time=notice.time.ToDatetime(timezone.utc),
    )
