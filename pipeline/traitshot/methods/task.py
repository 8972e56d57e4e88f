"""What a method learns from."""

from dataclasses import dataclass, field, replace

from traitshot.config.settings import Settings
from traitshot.core.features import Features
from traitshot.data.support import Support
from traitshot.traits.summary import ClassTexts, Traits


@dataclass(frozen=True)
class Task:
    """The support set, the classes in words, and any unlabelled photos. It holds nothing of the queries.

    texts: what each encoder that reads text makes of the words, under the name of the feature that it is
        compared with. The backbone's is `texts["embedding"]`.
    traits: the tables behind `texts`. An episode that is built from vectors alone has none.
    unlabelled: features of (images, ...).
    """

    support: Support
    texts: dict[str, ClassTexts]
    settings: Settings = field(default_factory=Settings)
    traits: Traits | None = None
    unlabelled: Features | None = None

    def without(self, *prefixes: str) -> "Task":
        """With none of the features whose names start so."""
        texts = {name: own for name, own in self.texts.items() if not name.startswith(prefixes)}
        pool = self.unlabelled and {name: own for name, own in self.unlabelled.items() if not name.startswith(prefixes)}
        return replace(self, support=self.support.without(*prefixes), texts=texts, unlabelled=pool)
