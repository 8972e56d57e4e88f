import pytest

from tests.ecer.toys import toy_model


@pytest.fixture(autouse=True)
def empty_store(tmp_path, monkeypatch):
    monkeypatch.setenv("TRAITSHOT_CACHE", str(tmp_path / "store"))


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A toy network after both phases. Tests must not change it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRAITSHOT_CACHE", str(tmp_path_factory.mktemp("store")))
        return toy_model()
