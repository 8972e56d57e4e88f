import pytest

from tests.ecer.toys import toy_training


@pytest.fixture(autouse=True)
def no_earlier_results(empty_store):
    """Each test starts without checkpoints or LLM replies."""


@pytest.fixture(scope="session")
def trained():
    """A toy network after both phases. Tests must not change it."""
    return toy_training()[0]
