import pytest

from fake_sidecar import FakeSidecar


@pytest.fixture(autouse=True)
def _clean_environment(monkeypatch):
    for name in "ADDRESS", "SUBSCRIPTION", "TOKEN_FILE":
        monkeypatch.delenv(f"KAFKA_SIDECAR_{name}", raising=False)


@pytest.fixture
def sidecar(monkeypatch):
    fake = FakeSidecar()
    monkeypatch.setenv("KAFKA_SIDECAR_ADDRESS", fake.address)
    yield fake
    fake.close()
