"""Running real commands in a workspace."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE, STDOUT

import yaml

from tests.imports import ROOT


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


def fresh_clone(folder):
    """The working tree as one commit."""
    for name in run(ROOT, "git", "ls-files", "--cached", "--others", "--exclude-standard").splitlines():
        if (ROOT / name).is_file() and Path(name).name != "dvc.lock":
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    run(folder, "git", "init")
    run(folder, "git", "config", "user.name", "test")
    run(folder, "git", "config", "user.email", "test@localhost")
    run(folder, "git", "add", ".")
    run(folder, "git", "commit", "--message", "All")
    return folder


def stages_run(output):
    return set(re.findall(r"Running stage '(\w+)'", output))


def views_encoded(output):
    return sum(map(int, re.findall(r"Encoded (\d+) image views", output)))


def set_params(folder, **values):
    params = yaml.safe_load((folder / "params.yaml").read_bytes())
    for key, value in values.items():
        params[key] = params[key] | value if isinstance(value, dict) else value
    (folder / "params.yaml").write_text(yaml.safe_dump(params))
