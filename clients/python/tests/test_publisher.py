import asyncio
import pickle

import pytest
from grpc import StatusCode

from kafka_sidecar import Output, Publisher, PublishError, PublishResult, SidecarError, aio
from kafka_sidecar import _api as api

INVOICE = Output("invoices", json={"cents": 900})
WRITTEN = {"topic": "invoices", "partition": 2, "offset": 7}


def with_threads(*outputs):
    with Publisher() as publisher:
        return publisher.publish(*outputs)


def with_asyncio(*outputs):
    async def main():
        async with aio.Publisher() as publisher:
            return await publisher.publish(*outputs)

    return asyncio.run(main())


pytestmark = pytest.mark.parametrize("publish", [with_threads, with_asyncio])


def test_it_says_where_the_records_are(sidecar, publish):
    sidecar.answers = [api.PublishResponse(results=[WRITTEN])]
    assert publish(INVOICE) == [PublishResult("invoices", 2, 7)]


@pytest.mark.parametrize(
    ("number", "failure"),
    [
        (api.PublishResult.FAILURE_REFUSED, "refused"),
        (api.PublishResult.FAILURE_UNAVAILABLE, "unavailable"),
        (99, "unconfirmed"),
    ],
)
def test_one_failed_record_raises(sidecar, publish, number, failure):
    failed = {"topic": "invoices", "failure": number, "error": "too large"}
    sidecar.answers = [api.PublishResponse(results=[WRITTEN, failed])]
    with pytest.raises(PublishError, match=r"1 of 2 records failed.*too large") as raised:
        publish(INVOICE, INVOICE)
    results = pickle.loads(pickle.dumps(raised.value)).results
    assert [(result.offset, result.failure) for result in results] == [(7, None), (None, failure)]


@pytest.mark.parametrize(
    ("code", "message"),
    [(StatusCode.PERMISSION_DENIED, "not now"), (StatusCode.UNIMPLEMENTED, "too old to publish")],
)
def test_a_refused_call_raises(sidecar, publish, code, message):
    sidecar.answers = [code]
    with pytest.raises(SidecarError, match=message) as raised:
        publish(INVOICE)
    assert raised.value.code == code


def test_a_list_is_refused_with_the_fix(sidecar, publish):
    with pytest.raises(TypeError, match=r"publish\(\*outputs\)"):
        publish([INVOICE])
    assert sidecar.seen == []
