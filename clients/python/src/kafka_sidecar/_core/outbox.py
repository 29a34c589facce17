"""Batches requests, and keeps verdicts until the sidecar is known to have them."""

import math
from collections.abc import Iterator

from .. import _api as api

# How long an ack may wait for others to share its request.
ACK_DELAY = 0.01
# One verdict in so many asks for a result that nothing waits for, to confirm those before it.
CONFIRM_EVERY = 32
MAX_IDS = 10_000


class Outbox:
    """The requests that are to be sent, in order.

    A stream that breaks may lose what was written to it. If only later acks were sent again,
    the earlier records would be handled after them. So every verdict is kept until confirmed.
    """

    def __init__(self) -> None:
        self._acks: list[str] = []
        self._releases: list[str] = []
        self._requests: list[api.ConsumeRequest] = []
        self._unconfirmed: dict[int, api.ConsumeRequest] = {}
        # Verdicts are numbered as they are queued.
        self.last_number = 0
        # When the acks that are held back must go.
        self.due = math.inf

    def ack(self, ack_ids: list[str]) -> None:
        self._acks += ack_ids

    def send(self, verdict: api.ConsumeRequest, *, want_result: bool = False) -> int:
        """Queues a verdict behind all earlier acks, and returns the id of its result."""
        self._flush_acks()
        return self._add(verdict, want_result)

    def release(self, ack_ids: list[str]) -> None:
        self._releases += ack_ids

    def extend(self, ack_ids: list[str]) -> None:
        for some in _chunks(ack_ids):
            self._requests.append(api.ConsumeRequest(extend=api.ExtendRequest(ack_ids=some)))

    def take(self, now: float, *, hold_acks: bool = False) -> list[api.ConsumeRequest]:
        """Returns what is to be sent now."""
        if self._acks:
            self.due = min(self.due, now + ACK_DELAY)
            if not hold_acks or self._releases or now >= self.due:
                self._flush_acks()
        requests, self._requests = self._requests, []
        for some in _chunks(self._releases):
            requests.append(api.ConsumeRequest(release=api.ReleaseRequest(ack_ids=some)))
        self._releases = []
        return requests

    def confirm(self, verdict_id: int) -> None:
        """Takes a result. It stands for earlier verdicts too, but for those it may overtake."""
        self._unconfirmed.pop(verdict_id, None)
        for number, request in list(self._unconfirmed.items()):
            if number > verdict_id:
                break
            if not request.HasField("ack_and_publish"):
                del self._unconfirmed[number]

    def confirm_through(self, last: int) -> None:
        """Says that the sidecar has every verdict up to a number."""
        self._unconfirmed = {
            number: request for number, request in self._unconfirmed.items() if number > last
        }

    @property
    def has_unconfirmed(self) -> bool:
        return bool(self._unconfirmed or self._acks)

    def rewind(self) -> None:
        """Queues again, for a new connection, the verdicts that may not have arrived."""
        self._releases = []
        self._requests = list(self._unconfirmed.values())

    def _flush_acks(self) -> None:
        for some in _chunks(self._acks):
            self._add(api.ConsumeRequest(ack=api.AckRequest(ack_ids=some)), want_result=False)
        self._acks, self.due = [], math.inf

    def _add(self, verdict: api.ConsumeRequest, want_result: bool) -> int:
        number = self.last_number = self.last_number + 1
        if want_result or number % CONFIRM_EVERY == 0:
            verdict.verdict_id = number
        self._unconfirmed[number] = verdict
        self._requests.append(verdict)
        return number


def _chunks(ack_ids: list[str]) -> Iterator[list[str]]:
    return (ack_ids[at : at + MAX_IDS] for at in range(0, len(ack_ids), MAX_IDS))
