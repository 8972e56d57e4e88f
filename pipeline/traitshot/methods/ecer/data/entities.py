"""Each class's entities in words. ECER reads no properties, so no LLM is asked for any."""

import pandas as pd

from traitshot.config.settings import Settings
from traitshot.traits.sources.describe import describe


def entities_of(classes: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    file = settings.ecer.descriptions
    return describe(classes, file=file, llm=settings.llm, domain=settings.domain, entities_only=True)
