"""Stops consumers on SIGTERM and SIGINT, unless the app sees to that itself."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

# Python runs a signal's handler on the main thread, and does not wake that thread if the signal
# hits another, or comes just before a wait. So the main thread never waits longer than this.
SIGNAL_CHECK_INTERVAL = 0.2

# A process has one handler for a signal, and an event loop may run several consumers.
# Only the main thread touches these.
_stops: list[Callable[[], None]] = []
_replaced: dict[signal.Signals, Any] = {}


@contextmanager
def stop_on_signals(stop: Callable[[], None]) -> Iterator[None]:
    """Has either signal call `stop`. A further Ctrl-C then does what it would without us.

    A further SIGTERM changes nothing, since wrappers such as `timeout` send it twice.

    It does nothing off the main thread, and nothing if SIGTERM has a handler already, as it has
    under Uvicorn or Gunicorn: whoever set that is in charge of stopping.
    """
    on_main_thread = threading.current_thread() is threading.main_thread()
    if not on_main_thread or signal.getsignal(signal.SIGTERM) not in (signal.SIG_DFL, _stop_all):
        yield
        return
    _stops.append(stop)
    try:
        for number in signal.SIGTERM, signal.SIGINT:
            if signal.getsignal(number) not in (signal.SIG_IGN, None, _stop_all):
                _replaced[number] = signal.signal(number, _stop_all)
        yield
    finally:
        _stops.remove(stop)
        if not _stops:
            _restore(signal.SIGINT)
            _restore(signal.SIGTERM)


def _stop_all(_number: int, _frame: FrameType | None) -> None:
    _restore(signal.SIGINT)
    for stop in _stops:
        stop()


def _restore(number: signal.Signals) -> None:
    if signal.getsignal(number) is _stop_all:
        signal.signal(number, _replaced[number])
