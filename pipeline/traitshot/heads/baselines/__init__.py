"""The methods that learn from features and class texts alone. A new one is a file here, named as the method.

It defines `fit`, from a `Support` and `ClassTexts` to a `Head`, and `HEAD`, that head's class.
"""

from importlib import import_module
from types import ModuleType

from traitshot.config.settings import BASELINE_NAMES

BASELINES: dict[str, ModuleType] = {name: import_module(f"{__name__}.{name}") for name in BASELINE_NAMES}
