"""The processes that train one model together, through torch.distributed."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import torch
from torch import distributed

from traitshot.core.errors import TraitshotError
from traitshot.encoders.runtime import Runtime


@dataclass(frozen=True)
class ProcessGroup:
    """This process's place among those that train. Only the main process validates and writes."""

    runtime: Runtime
    rank: int = 0
    size: int = 1

    @property
    def is_main_process(self) -> bool:
        return self.rank == 0


@contextmanager
def joined(runtime: Runtime, processes: int) -> Iterator[ProcessGroup]:
    """Join the group that torchrun started, with a GPU for each process, or else work alone.

    Asked for several `processes` outside torchrun, this runs the current command under it and exits.
    """
    if not distributed.is_torchelastic_launched():
        if processes > 1:
            sys.exit(_relaunch(runtime, processes))
        yield ProcessGroup(runtime)
        return
    if on_gpu := runtime.device.type == "cuda":
        runtime = replace(runtime, device=torch.device("cuda", int(os.environ["LOCAL_RANK"])))
        torch.cuda.set_device(runtime.device)
    distributed.init_process_group("nccl" if on_gpu else "gloo")
    try:
        yield ProcessGroup(runtime, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()


def _relaunch(runtime: Runtime, processes: int) -> int:
    most = {"cuda": torch.cuda.device_count(), "mps": 1}.get(runtime.device.type, processes)
    if processes > most:
        raise TraitshotError(f"ecer.processes is {processes}, and this machine has {most} GPUs. Lower it.")
    local = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    torchrun = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={processes}", *local]
    return subprocess.run([*torchrun, *sys.orig_argv[1:]]).returncode
