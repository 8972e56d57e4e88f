"""`python -m traitshot.stage NAME` runs one of the installed stages, or one in the workspace's own `stages/`."""

import runpy
import sys
from importlib import import_module
from pathlib import Path

from traitshot.core.resources import PROJECT

if __name__ == "__main__":
    sys.path.insert(0, str(PROJECT))
    import_module("stages").__path__.append(str(Path("stages").absolute()))
    runpy.run_module(f"stages.{sys.argv.pop(1)}", run_name="__main__")
