"""What a handler may raise, and what the client raises."""

from datetime import timedelta

import grpc

_LONGEST_DELAY = timedelta(hours=24)


class Reject(Exception):
    """Raise it to send the record to the dead-letter topic without further attempts.

    If the sidecar has no dead-letter topic, the record is retried instead.
    """


class Delayed(Exception):
    """A failure that may say when to try again."""

    # The default serves a subclass whose constructor does not call this one.
    after: timedelta | None = None

    def __init__(self, reason: str = "", *, after: float | timedelta | None = None) -> None:
        super().__init__(reason)
        self.after = _delay(after)


class Retry(Delayed):
    """Raise it to spend an attempt and have the record again `after` so many seconds.

    The default is the sidecar's back-off. A delay above 24 hours is cut to that.
    """


class Unavailable(Delayed):
    """Raise it when the app is at fault and not the record, as when its database is down.

    No attempt is spent. The sidecar backs off, for `after` seconds if given, and then probes
    with one record at a time.
    """


class SidecarError(Exception):
    """The sidecar refused a call, could not be reached, or does not fit the app's options."""

    def __init__(
        self, message: str, code: grpc.StatusCode = grpc.StatusCode.FAILED_PRECONDITION
    ) -> None:
        super().__init__(message)
        self.code = code


def _delay(after: float | timedelta | None) -> timedelta | None:
    if after is None:
        return None
    seconds = after.total_seconds() if isinstance(after, timedelta) else after
    return timedelta(seconds=min(max(seconds, 0), _LONGEST_DELAY.total_seconds()))
