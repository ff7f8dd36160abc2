import pytest


@pytest.fixture
def mirror(shared, monkeypatch, tmp_path):
    """Downloads come from the mirror, and any attempt to reach a network fails the test."""
    monkeypatch.setenv("SELECTBENCH_MIRROR", str(shared / "mirror"))
    monkeypatch.setattr("pooch.retrieve", lambda url, *_: pytest.fail(f"not mirrored: {url}"))
