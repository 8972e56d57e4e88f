import io
from collections.abc import Callable
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from traitshot.config.data import ReadingOptions
from traitshot.data.images import digest_of
from traitshot.data.index import Index, index_data
from traitshot.data.reader import DataReader


@pytest.fixture(autouse=True)
def a_store_each(empty_store: Path) -> None:
    """Each test starts with nothing remembered."""


@pytest.fixture
def new_png() -> Callable[[], bytes]:
    """Each call gives the bytes of another small picture."""
    seeds = count()

    def make() -> bytes:
        file = io.BytesIO()
        Image.fromarray(np.random.default_rng(next(seeds)).integers(0, 256, (8, 8, 3), np.uint8)).save(file, "PNG")
        return file.getvalue()

    return make


@pytest.fixture
def tree(tmp_path: Path, new_png: Callable[[], bytes]) -> Callable[..., Path]:
    """Write a different picture at each path, under one folder, and return that folder."""

    def write(*paths: str) -> Path:
        root = tmp_path / "data"
        for path in paths:
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_bytes(new_png())
        return root

    return write


@pytest.fixture
def listing() -> Callable[..., dict[str, tuple[str, str]]]:
    """Path to (label, split), once the reader has been shown to find every indexed photo."""

    def of(data: Path, for_fitting: bool = True, **options) -> dict[str, tuple[str, str]]:
        images, read = index_data(data, ReadingOptions(**options), for_fitting=for_fitting).images, DataReader(data)
        assert [digest_of(read(path)) for path in images["path"]] == images["digest"].tolist()
        return {path: (label, split) for path, label, split, *_ in images.itertuples(index=False)}

    return of


@pytest.fixture
def indexed() -> Callable[..., Index]:
    """The index of one data path, with reading options as keywords."""
    return lambda data, **options: index_data(data, ReadingOptions(**options))
