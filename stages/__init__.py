"""One module a DVC stage: read the inputs, call the library, write the outputs."""

import sys
from pathlib import Path

# Run the code that DVC hashed. A queued experiment would otherwise import whatever is installed by then.
sys.path.insert(0, str(Path(__file__).parents[1] / "pipeline"))

from traitshot.core.startup import calm_garbage_collector

calm_garbage_collector()
