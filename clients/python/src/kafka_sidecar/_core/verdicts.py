"""What the app says about records, and the requests that say it."""

import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

from .. import _api as api
from .. import _errors as errors
from .job import Span

# The sidecar's limits for one call.
MAX_CALL_BYTES = 8 << 20
MAX_CALL_OUTPUTS = 100_000
MAX_CALL_HEADERS = 400_000
MAX_REASON_BYTES = 1024
# At least what an ack id and a call's own fields take on the wire, and the frame of an output.
_ID_BYTES = 128
_FRAME_BYTES = 5


@dataclass(slots=True)
class Ack:
    span: Span


@dataclass(slots=True)
class AckAndPublish:
    span: Span
    # By index in the batch. It may hold those of records outside the span.
    outputs: dict[int, list[api.OutputRecord]]

    def request(self) -> api.ConsumeRequest:
        request = api.ConsumeRequest()
        request.ack_and_publish.ack_ids.extend(self.span.ack_ids())
        for index in range(self.span.start, self.span.end):
            request.ack_and_publish.records.extend(self.outputs.get(index, ()))
        return request

    def split(self) -> list["Verdict"]:
        """Returns a verdict for each record."""
        return [
            _success(Span(self.span.batch, index, index + 1), self.outputs)
            for index in range(self.span.start, self.span.end)
        ]


@dataclass(slots=True)
class Nack:
    span: Span
    reason: str
    delay: timedelta | None = None
    unavailable: bool = False

    def request(self) -> api.ConsumeRequest:
        nack = api.NackRequest(
            ack_ids=self.span.ack_ids(), reason=_cut(self.reason), unavailable=self.unavailable
        )
        if self.delay is not None:
            nack.delay.FromTimedelta(self.delay)
        return api.ConsumeRequest(nack=nack)


@dataclass(slots=True)
class Reject:
    span: Span
    reason: str

    def request(self) -> api.ConsumeRequest:
        reject = api.RejectRequest(ack_ids=self.span.ack_ids(), reason=_cut(self.reason))
        return api.ConsumeRequest(reject=reject)


Verdict = Ack | AckAndPublish | Nack | Reject


def for_successes(span: Span, outputs: dict[int, list[api.OutputRecord]]) -> Iterator[Verdict]:
    """Yields verdicts for records that succeeded, in as few calls as the limits allow."""
    if not outputs:
        yield Ack(span)
        return
    start, call_bytes, call_outputs, call_headers = span.start, 0, 0, 0
    for index in range(span.start, span.end):
        own = outputs.get(index, ())
        size = _ID_BYTES + sum(output.ByteSize() + _FRAME_BYTES for output in own)
        headers = sum(len(output.headers) for output in own)
        call_bytes += size
        call_outputs += len(own)
        call_headers += headers
        if _fits(call_bytes, call_outputs, call_headers):
            continue
        if start < index:
            yield _success(Span(span.batch, start, index), outputs)
        start, call_bytes, call_outputs, call_headers = index, size, len(own), headers
        if not _fits(call_bytes, call_outputs, call_headers):
            # A request that is too large would end the stream.
            yield Nack(
                Span(span.batch, index, index + 1),
                f"the handler's {len(own)} outputs have {headers} headers and {size} bytes, and a "
                f"record may have {MAX_CALL_OUTPUTS} outputs, {MAX_CALL_HEADERS} headers and 8 MiB",
            )
            start, call_bytes, call_outputs, call_headers = index + 1, 0, 0, 0
    if start < span.end:
        yield _success(Span(span.batch, start, span.end), outputs)


def for_failure(span: Span, error: BaseException) -> Nack | Reject:
    """Returns the verdict for a record whose handler raised."""
    if isinstance(error, errors.Reject):
        return Reject(span, str(error))
    if isinstance(error, errors.Retry | errors.Unavailable):
        return Nack(span, str(error), error.after, isinstance(error, errors.Unavailable))
    # Unlike repr, this leaves out the input that a UnicodeError holds.
    return Nack(span, "".join(traceback.format_exception_only(error)).strip())


def _fits(size: int, outputs: int, headers: int) -> bool:
    return size <= MAX_CALL_BYTES and outputs <= MAX_CALL_OUTPUTS and headers <= MAX_CALL_HEADERS


def _success(span: Span, outputs: dict[int, list[api.OutputRecord]]) -> Ack | AckAndPublish:
    if any(index in outputs for index in range(span.start, span.end)):
        return AckAndPublish(span, outputs)
    return Ack(span)


def _cut(reason: str) -> str:
    """Makes a reason short and valid UTF-8, without which it could not be sent."""
    return reason.encode(errors="replace")[:MAX_REASON_BYTES].decode(errors="ignore")
