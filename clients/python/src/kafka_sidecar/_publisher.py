"""Writes records that answer no delivered record."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import grpc

from . import _api as api
from ._endpoint import Endpoint, sidecar_error
from ._errors import SidecarError
from ._output import Output, output_message

_Self = TypeVar("_Self", bound="Publisher")

Failure = Literal["refused", "unavailable", "unconfirmed"]

_FAILURES: dict[int, Failure] = {
    api.PublishResult.FAILURE_REFUSED: "refused",
    api.PublishResult.FAILURE_UNAVAILABLE: "unavailable",
}
_CODES: dict[Failure | None, grpc.StatusCode] = {
    "refused": grpc.StatusCode.INVALID_ARGUMENT,
    "unavailable": grpc.StatusCode.UNAVAILABLE,
}
# No limit: an answer has an error text for each of up to 100,000 records.
_MAX_ANSWER_BYTES = -1


@dataclass(frozen=True)
class PublishResult:
    """Where a record is, or why it may not be.

    After the failure "refused", sending it again does not help. After "unavailable" it may.
    After "unconfirmed" the record may be written all the same.
    """

    topic: str
    partition: int | None
    offset: int | None
    failure: Failure | None = None
    error: str | None = None


class PublishError(SidecarError):
    """Some records of a call failed. `results` tells which, in the order of the call."""

    def __init__(self, results: list[PublishResult]) -> None:
        failed = [result for result in results if result.failure]
        super().__init__(
            f"{len(failed)} of {len(results)} records failed, "
            f"the first for {failed[0].topic}: {failed[0].error}",
            _CODES.get(failed[0].failure, grpc.StatusCode.UNKNOWN),
        )
        self.results = results

    def __reduce__(self) -> tuple[Any, ...]:
        return PublishError, (self.results,)


class BasePublisher:
    def __init__(
        self,
        *,
        address: str | None = None,
        subscription: str | None = None,
        token_file: str | os.PathLike[str] | None = None,
        credentials: grpc.ChannelCredentials | None = None,
    ) -> None:
        """Takes these options as a Consumer does. It connects at the first call."""
        self._endpoint = Endpoint(address, subscription, token_file, credentials)
        self._channel = self._endpoint.open_channel(_MAX_ANSWER_BYTES)
        self._publish = self._channel.unary_unary(
            "/kafkasidecar.v1.ProducerService/Publish",
            api.PublishRequest.SerializeToString,
            api.PublishResponse.FromString,
        )

    def close(self) -> None:
        """Closes the connection. A call that is still open fails."""
        self._channel.close()

    def _request(self, outputs: Sequence[Output]) -> api.PublishRequest:
        for output in outputs:
            if not isinstance(output, Output):
                raise TypeError(
                    f"publish takes Outputs, not {type(output).__name__}: "
                    "for a list, write publish(*outputs)"
                )
        records = [output_message(output) for output in outputs]
        return api.PublishRequest(records=records, subscription=self._endpoint.subscription)

    def _error(self, error: grpc.RpcError) -> SidecarError:
        match code := error.code():
            case grpc.StatusCode.UNIMPLEMENTED:
                return SidecarError("this sidecar is too old to publish: upgrade it", code)
            case grpc.StatusCode.DEADLINE_EXCEEDED:
                return SidecarError(
                    f"no answer in time from the sidecar at {self._endpoint.address}: "
                    "it or Kafka is away, and the records may or may not be written",
                    code,
                )
        return sidecar_error(error)


class Publisher(BasePublisher):
    """Writes records through the sidecar. Threads may share one.

    For the results of a delivered record, return them from the handler instead: only then does
    the record's commit wait for them.
    """

    def publish(self, *outputs: Output, timeout: float | None = 60.0) -> list[PublishResult]:
        """Returns once all in-sync replicas have the records. It waits for a sidecar to start.

        It raises `PublishError` if some records failed, and `SidecarError` if the call did.
        """
        if not outputs:
            return []
        try:
            response = self._publish(
                self._request(outputs), timeout, self._endpoint.metadata(), wait_for_ready=True
            )
        except grpc.RpcError as error:
            raise self._error(error) from None
        return results_of(response)

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()


def results_of(response: api.PublishResponse) -> list[PublishResult]:
    results = [
        PublishResult(r.topic, None, None, _FAILURES.get(r.failure, "unconfirmed"), r.error)
        if r.failure or r.error
        else PublishResult(r.topic, r.partition, r.offset)
        for r in response.results
    ]
    if any(result.failure for result in results):
        raise PublishError(results)
    return results
