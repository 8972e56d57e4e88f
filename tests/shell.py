"""Running real commands in a workspace."""

import os
import re
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE, STDOUT

import yaml


def run(folder, *command, tools=Path(sys.executable).parent, check=True):
    """Everything that the command printed. `tools` holds the `python` that the stages get."""
    path = os.pathsep.join([str(tools), str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"} | {"PATH": path}
    result = subprocess.run(
        list(map(str, command)),
        cwd=folder,
        env=environment,
        stdout=PIPE,
        stderr=STDOUT,
        text=True,
    )
    assert (result.returncode == 0) == check, result.stdout
    return result.stdout


def stages_run(output):
    return set(re.findall(r"Running stage '(\w+)'", output))


def views_encoded(output):
    return sum(map(int, re.findall(r"Encoded (\d+) image views", output)))


def set_params(folder, **values):
    params = yaml.safe_load((folder / "params.yaml").read_bytes())
    for key, value in values.items():
        params[key] = params[key] | value if isinstance(value, dict) else value
    (folder / "params.yaml").write_text(yaml.safe_dump(params))
