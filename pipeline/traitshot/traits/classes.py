"""Which classes a model has."""

from collections.abc import Iterable

import pandas as pd

from traitshot.config.settings import Settings
from traitshot.data.classes import class_table


def classes_of(labels: Iterable[str], settings: Settings) -> pd.DataFrame:
    """The class table for photos with these labels."""
    return class_table(labels, settings.class_names, settings.dataset)
