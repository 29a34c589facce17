"""Records that are handled one after another, and their verdicts."""

import logging

import grpc

from .. import _api as api
from . import verdicts
from .job import Job, Span
from .outbox import Outbox
from .verdicts import Ack, AckAndPublish, Nack, Reject, Verdict

_UNAVAILABLE = grpc.StatusCode.UNAVAILABLE.value[0]
_UNIMPLEMENTED = grpc.StatusCode.UNIMPLEMENTED.value[0]


class Lane:
    """In partition order, a sequence of batches. In the other orders, a single record.

    Its verdicts go out in order. A reject or outputs may be refused and so become a nack, and a
    nack takes back all behind it. So nothing passes such a verdict until its result is here.
    """

    __slots__ = ("awaited", "claim", "closed", "job", "spans", "verdicts")

    def __init__(self, claim: tuple[str, int] | tuple[str, int, int]) -> None:
        # Its topic and partition, and the offset of a single record. Lanes with the same claim
        # never run side by side.
        self.claim = claim
        # The records that have not been handled. The job works on the first span.
        self.spans: list[Span] = []
        self.job: Job | None = None
        self.verdicts: list[Verdict] = []
        # The verdict that was sent and has no result yet.
        self.awaited: AckAndPublish | Reject | None = None
        # A closed lane begins no record, and releases what it has left.
        self.closed = False

    @property
    def ordered(self) -> bool:
        return len(self.claim) == 2

    @property
    def busy(self) -> bool:
        return self.job is not None or self.awaited is not None

    @property
    def can_start(self) -> bool:
        return bool(self.spans) and not self.busy and not self.closed

    def held(self) -> list[Span]:
        """Returns the records for which no verdict has been sent."""
        return [verdict.span for verdict in self.verdicts] + self.spans

    def start(self) -> Job:
        self.job = Job(self.spans[0])
        return self.job

    def halt(self) -> None:
        """Has the job end after the record that it is on."""
        if self.job is not None:
            self.job.limit = 0

    def close(self) -> None:
        self.closed = True
        self.halt()

    def abandon(self) -> None:
        """Closes the lane with no regard to what its job or its verdicts come to."""
        self.close()
        self.spans, self.verdicts = self.held(), []
        self.job = self.awaited = None

    def collect(self, job: Job) -> None:
        """Queues verdicts for the records that have succeeded so far."""
        span, done = self.spans[0], job.done
        if done > span.start:
            self.verdicts += verdicts.for_successes(Span(span.batch, span.start, done), job.outputs)
            span.start = done

    def end_job(self, job: Job, error: BaseException | None) -> None:
        """Takes a job's successes, and fails the record after them if there is an error."""
        self.collect(job)
        span = self.spans[0]
        if error is not None and span.start < span.end:
            failed = Span(span.batch, span.start, span.start + 1)
            self.verdicts.append(verdicts.for_failure(failed, error))
            span.start += 1
        if span.start == span.end:
            del self.spans[0]
        self.job = None

    def send(self, outbox: Outbox) -> int | None:
        """Sends what may go now. Returns the id of a result that it has begun to wait for."""
        while self.verdicts and self.awaited is None:
            verdict = self.verdicts.pop(0)
            if isinstance(verdict, Ack):
                outbox.ack(verdict.span.ack_ids())
            elif isinstance(verdict, Nack):
                outbox.send(verdict.request())
                self.abandon()
            else:
                self.awaited = verdict
                return outbox.send(verdict.request(), want_result=True)
        if self.closed and not self.busy:
            # After a nack these are mostly taken back already. They are not if the nack changed
            # nothing, as for a record that an operator has skipped.
            for span in self.spans:
                outbox.release(span.ack_ids())
            self.spans = []
        return None

    def take_result(self, result: api.VerdictResult, log: logging.Logger) -> None:
        verdict, self.awaited = self.awaited, None
        if verdict is None or not (result.error_code or result.not_accepted):
            return
        span = verdict.span
        record = span.record(span.start)
        expired = any(each.cause == api.NotAccepted.CAUSE_EXPIRED for each in result.not_accepted)
        # Late calls for such a batch's records would have the sidecar take back the next one too.
        comes_again = expired and span.end - span.start == len(span.batch.records)
        if isinstance(verdict, Reject):
            if result.error_code:
                log.warning(
                    "cannot reject %r, so it will be retried: %s", record, result.error_message
                )
            if result.error_code or expired:
                self.verdicts.insert(0, Nack(span, verdict.reason))
        elif span.end - span.start > 1 and not comes_again:
            self.verdicts[:0] = verdict.split()
        else:
            reason = _why_not_published(result)
            log.warning("%r failed: %s", record, reason)
            unavailable = result.error_code in (_UNAVAILABLE, _UNIMPLEMENTED)
            self.verdicts.insert(0, Nack(span, reason, unavailable=unavailable))


def _why_not_published(result: api.VerdictResult) -> str:
    if result.error_code == _UNIMPLEMENTED:
        return "the handler gave outputs, and this sidecar is too old to publish: upgrade it"
    if result.error_code:
        return f"its outputs were refused: {result.error_message}"
    return "its outputs came too late, when the sidecar no longer waited for the record"
