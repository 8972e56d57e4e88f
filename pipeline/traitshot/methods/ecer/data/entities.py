"""Each class's entities in words. ECER reads no properties, so no LLM is asked for any."""

import pandas as pd

from traitshot.config.settings import Settings
from traitshot.traits.sources.describe import describe


def entities_of(classes: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    file, llm = settings.ecer.descriptions, settings.llm
    return describe(classes, file=file, llm=llm, domain=settings.domain, device=settings.device, entities_only=True)
