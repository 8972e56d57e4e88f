from collections.abc import Callable, Iterator
from pathlib import Path

import pandas as pd
import pytest

from tests.fake_llm import FakeLLM


@pytest.fixture(autouse=True)
def a_store_each(empty_store: Path) -> None:
    """Each test starts with nothing remembered."""


@pytest.fixture
def classes() -> Callable[..., pd.DataFrame]:
    """Makes a class table from labels, or from (label, name) pairs."""

    def make(*entries: str | tuple[str, str], dataset: str = "") -> pd.DataFrame:
        pairs = [(entry, entry) if isinstance(entry, str) else entry for entry in entries]
        return pd.DataFrame(pairs, columns=["label", "name"]).assign(dataset=dataset)

    return make


@pytest.fixture
def server(monkeypatch: pytest.MonkeyPatch) -> Iterator[FakeLLM]:
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-real-key")
    with FakeLLM() as running:
        yield running
