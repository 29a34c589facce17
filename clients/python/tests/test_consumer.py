"""The threads, tasks, signals and connections around the scheduler."""

import asyncio
import contextvars
import signal
import threading
import time

import pytest
from grpc import StatusCode

from fake_sidecar import PATIENCE
from kafka_sidecar import Consumer, Output, Recovery, SidecarError, aio
from kafka_sidecar import _api as api
from messages import batch, notice

STOP = 99
LAST = batch("z", [STOP])


@pytest.fixture(params=["threads", "asyncio"])
def run(request):
    """Runs a plain function in either flavour. The record at offset STOP stops the consumer."""

    def run(handler=lambda _: None, **options):
        def handle(record):
            return consumer.stop() if record.offset == STOP else handler(record)

        async def handle_async(record):
            return handle(record)

        threads = request.param == "threads"
        consumer = Consumer(handle, **options) if threads else aio.Consumer(handle_async, **options)
        began, late = time.monotonic(), threading.Timer(PATIENCE, consumer.stop)
        late.start()
        try:
            consumer.run() if threads else asyncio.run(consumer.run())
            assert time.monotonic() - began < PATIENCE, "the consumer did not stop by itself"
        finally:
            late.cancel()

    return run


def test_a_run_asks_for_its_options_and_ends_by_closing_its_side(sidecar, run):
    sidecar.streams = [[LAST]]
    run(subscription="refunds", require_ordering="key", max_in_flight=7, max_message_bytes=2048)
    assert sidecar.seen == ["stream", "ack z", "end"]
    assert sidecar.start == api.ConsumeStart(
        receive={"subscription": "refunds", "max_in_flight": 7, "max_message_bytes": 2048},
        open_batches=4,
        require_ordering="key",
    )


def test_verdicts_that_a_stream_may_have_lost_go_before_the_next_stream(sidecar, run):
    sidecar.streams = [[batch("a", [0]), StatusCode.UNAVAILABLE], [LAST]]
    sidecar.answers = [StatusCode.UNAVAILABLE]
    run()
    assert sidecar.seen == ["stream", "ack a", "Ack a", "Ack a", "stream", "ack z", "end"]


@pytest.mark.parametrize(
    ("answer_to_empty_ack", "then"),
    [(StatusCode.UNAVAILABLE, "AckAndPublish a"), (StatusCode.INVALID_ARGUMENT, "Nack a")],
    ids=["sidecar", "registry"],
)
def test_outputs_are_sent_again_if_it_was_the_sidecar_that_was_away(
    sidecar, run, answer_to_empty_ack, then
):
    sidecar.streams = [[batch("a", [0]), StatusCode.UNAVAILABLE], [LAST]]
    sidecar.answers = [StatusCode.UNAVAILABLE, answer_to_empty_ack]
    run(lambda _: Output("invoices", b""))
    assert sidecar.seen[1:6] == ["ack_and_publish a", "AckAndPublish a", "Ack", then, "stream"]


def test_a_slow_handler_does_not_keep_the_next_stream_from_other_partitions(sidecar, monkeypatch):
    monkeypatch.setattr("kafka_sidecar._session.HANDLERS_WAIT", 0.01)
    sidecar.streams = [
        [batch("a", [0]), batch("b", [1], partition=1), StatusCode.UNAVAILABLE],
        [batch("c", [2], partition=1)],
    ]
    other_handled = threading.Event()

    def handle(record):
        if record.offset == 0:
            other_handled.wait(PATIENCE)
        elif record.offset == 2:
            other_handled.set()

    with Consumer(handle):
        assert other_handled.wait(PATIENCE / 2)
    assert sidecar.seen[:4] == ["stream", "ack b", "Ack b", "stream"]
    assert "a" in " ".join(sidecar.seen[4:]).split()


def test_a_refusal_ends_the_run(sidecar, run):
    sidecar.streams = [[batch("a", [0]), StatusCode.UNAUTHENTICATED]]
    with pytest.raises(SidecarError, match="not now") as raised:
        run()
    assert raised.value.code == StatusCode.UNAUTHENTICATED


def test_proxies_are_ignored(sidecar, run, monkeypatch):
    # The fake is no proxy, so a connection through it would fail.
    for name in "grpc_proxy", "https_proxy", "http_proxy":
        monkeypatch.setenv(name, f"http://{sidecar.address}")
    for name in "no_grpc_proxy", "no_proxy":
        monkeypatch.delenv(name, raising=False)
    sidecar.streams = [[LAST]]
    run()
    assert "ack z" in sidecar.seen


def test_handlers_and_callbacks_see_the_context_of_the_run(sidecar, run):
    tenant, seen = contextvars.ContextVar("tenant"), []
    tenant.set("shop")
    sidecar.streams = [[notice("assigned"), batch("a", [0, STOP])]]
    run(lambda _: seen.append(tenant.get()), on_assigned=lambda _: seen.append(tenant.get()))
    assert seen == ["shop", "shop"]


def test_a_recovery_tells_unknown_from_zero(sidecar, run):
    seen: list[Recovery] = []
    recovery = {"cause": "retention_overrun", "new_offset": 5, "offsets_replayed": 0}
    sidecar.streams = [[api.ConsumeResponse(recovery=recovery), LAST]]
    run(on_recovery=seen.append)
    assert [(r.cause, r.new_offset, r.offsets_lost, r.offsets_replayed) for r in seen] == [
        ("retention_overrun", 5, None, 0)
    ]


@pytest.fixture
def usual_sigint():
    """A shell starts background jobs with SIGINT ignored, and the client leaves that alone."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("usual_sigint")
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_the_run_whichever_thread_it_hits(sidecar, run, number):
    def signal_own_thread():
        while "ack a" not in sidecar.seen:
            time.sleep(0.01)
        signal.pthread_kill(threading.get_ident(), number)

    before = signal.getsignal(number)
    sidecar.streams = [[batch("a", [0])]]
    threading.Thread(target=signal_own_thread, daemon=True).start()
    run()
    assert sidecar.seen == ["stream", "ack a", "end"]
    assert signal.getsignal(number) is before


def test_an_app_that_handles_sigterm_keeps_both_signals(sidecar, run):
    def own(*_):
        pass

    seen = []
    sidecar.streams = [[batch("a", [0, STOP])]]
    before = signal.signal(signal.SIGTERM, own)
    try:
        run(lambda _: seen.append(signal.getsignal(signal.SIGTERM)))
    finally:
        signal.signal(signal.SIGTERM, before)
    assert seen == [own]


def test_work_that_nothing_would_run_is_not_acknowledged(sidecar, run):
    sidecar.streams = [[batch("a", [0])]]
    with pytest.raises(TypeError, match="an awaitable that nothing awaits"):
        run(lambda _: asyncio.sleep(0))
    assert sidecar.seen == ["stream", "end"]


def test_a_plain_function_is_refused_by_asyncio(sidecar):
    sidecar.streams = [[batch("a", [0])]]
    with pytest.raises(TypeError, match="make it `async def`"):
        asyncio.run(aio.Consumer(lambda _: None).run())
    assert sidecar.seen == ["stream", "end"]


def test_a_with_block_consumes_in_the_background_and_only_once(sidecar):
    sidecar.streams = [[batch("a", [0])]]
    handled = threading.Event()
    with Consumer(lambda _: handled.set()) as consumer:
        assert handled.wait(PATIENCE)
        assert consumer.running
    assert (consumer.running, sidecar.seen) == (False, ["stream", "ack a", "end"])
    with pytest.raises(RuntimeError, match="runs only once"):
        consumer.run()


def test_a_thread_that_hangs_does_not_keep_a_stop_waiting(sidecar, caplog):
    sidecar.streams = [[batch("a", [0])]]
    begun, test_over = threading.Event(), threading.Event()

    def hang(_record):
        begun.set()
        test_over.wait(PATIENCE)

    with Consumer(hang, stop_timeout=0.01):
        assert begun.wait(PATIENCE)
    test_over.set()
    assert sidecar.seen == ["stream", "release a", "end"]
    assert "stopping with work unfinished" in caplog.text


@pytest.mark.parametrize(("cancellations", "outcome"), [(1, "returned"), (2, "cancelled")])
def test_only_a_second_cancellation_reaches_the_handlers(sidecar, cancellations, outcome):
    sidecar.streams = [[batch("a", [0])]]
    outcomes = []

    async def main():
        async def handle(_record):
            try:
                for _ in range(cancellations):
                    running.cancel()
                    await asyncio.sleep(0.01)
                await asyncio.sleep(PATIENCE if cancellations > 1 else 0)
                outcomes.append("returned")
            except asyncio.CancelledError:
                outcomes.append("cancelled")
                raise

        running = asyncio.create_task(aio.Consumer(handle).run())
        with pytest.raises(asyncio.CancelledError):
            await running
        assert outcomes == [outcome]

    asyncio.run(main())
    assert ("ack a" in sidecar.seen) == (outcome == "returned")


def generator(record):
    yield record


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"handler": None}, "must be a function"),
        ({"handler": generator}, "is a generator"),
        ({"handler": asyncio.sleep}, "use kafka_sidecar.aio.Consumer"),
        ({"on_assigned": asyncio.sleep}, "the callback is `async def`"),
        ({"concurrency": 0}, "concurrency must be an int from 1"),
        ({"max_in_flight": "10"}, "max_in_flight must be an int"),
        ({"max_message_bytes": 2**31}, "max_message_bytes must be an int"),
        ({"handler_timeout": float("nan")}, "handler_timeout must be a number"),
        ({"require_ordering": "strict"}, 'must be "partition", "key" or "none"'),
    ],
)
def test_wrong_options_are_refused_at_once(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Consumer(**{"handler": print, **options})
