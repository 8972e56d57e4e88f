"""Running real commands in a workspace."""

import io
import logging
import os
import re
import runpy
import shutil
import subprocess
import sys
import warnings
from contextlib import chdir, redirect_stderr
from pathlib import Path
from subprocess import PIPE, STDOUT
from unittest import mock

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


def dvc(folder, *arguments):
    """What real DVC logged, with its stages run in this process, which spares an import of torch for each."""
    from dvc.cli import main

    output, logger = io.StringIO(), logging.getLogger("dvc")
    with (
        chdir(folder),
        redirect_stderr(output),
        warnings.catch_warnings(),
        mock.patch.object(logger, "handlers", [logging.StreamHandler(output)]),
        mock.patch("dvc.stage.run._run", lambda executable, command, cwd, **_: run_stage(cwd, command)),
    ):
        warnings.filterwarnings("ignore", category=DeprecationWarning, module="dvc")
        assert main(list(map(str, arguments))) == 0, output.getvalue()
    return output.getvalue()


def run_stage(folder, command):
    """A stage's command, which remembers as little of the last one as a new process would."""
    from traitshot.encoders.encoder import encoder_named
    from traitshot.methods import registry

    encoder_named.cache_clear()
    registry._defined_in.cache_clear()
    for name in [name for name in sys.modules if name.partition(".")[0] == "stages"]:
        del sys.modules[name]
    module, *arguments = command.removeprefix("python -m ").split()
    with chdir(folder), mock.patch("sys.argv", [module, *arguments]), mock.patch("sys.path", list(sys.path)):
        try:
            runpy.run_module(module, run_name="__main__")
        except SystemExit as ending:  # which would pass through DVC and pytest's fixtures
            raise RuntimeError(ending.code) from None


def fresh_clone(folder):
    """The working tree as one commit."""
    for name in run(ROOT, "git", "ls-files", "--cached", "--others", "--exclude-standard").splitlines():
        if (ROOT / name).is_file() and Path(name).name != "dvc.lock" and name != "stages/ecer/dvc.yaml":
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    run(folder, "git", "init")
    run(folder, "git", "config", "user.name", "test")
    run(folder, "git", "config", "user.email", "test@localhost")
    commit(folder)
    return folder


def commit(folder):
    run(folder, "git", "add", ".")
    run(folder, "git", "commit", "--message", "All")


def stages_run(output):
    """Beside `watch`, which always runs."""
    return set(re.findall(r"Running stage '(\w+)'", output)) - {"watch"}


def views_encoded(output):
    return sum(map(int, re.findall(r"Encoded (\d+) image views", output)))


def set_params(folder, **values):
    def merged(old, new):
        is_section = isinstance(new, dict) and isinstance(old, dict)
        return old | {key: merged(old.get(key), value) for key, value in new.items()} if is_section else new

    params = yaml.safe_load((folder / "params.yaml").read_bytes())
    (folder / "params.yaml").write_text(yaml.safe_dump(merged(params, values), sort_keys=False))


def blocks(text, language):
    """The fenced examples of a page."""
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)
