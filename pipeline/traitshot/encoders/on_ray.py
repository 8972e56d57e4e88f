"""Spreading work over the workers of Ray Data, an optional extra."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from traitshot.core.errors import TraitshotError, first_line
from traitshot.core.resources import PACKAGE


def map_on_ray(work: Callable[[Any], Any], tasks: Sequence[Any], *, on_gpus: bool) -> Iterator[Any]:
    """`map(work, tasks)`, in order, with a worker on each core or GPU. Ray repeats the tasks of a worker that dies."""
    ray = _connected()
    from ray import cloudpickle

    class Worker:
        def __init__(self, reference: list[Any]) -> None:
            self.work, self.tasks = ray.get(reference[0])

        def __call__(self, row: dict[str, Any]) -> dict[str, bytes]:
            try:
                return {"result": cloudpickle.dumps(self.work(self.tasks[row["id"]]))}
            except TraitshotError as error:  # Ray would bury its one line in a traceback
                return {"result": cloudpickle.dumps(error)}

    kind = "GPU" if on_gpus else "CPU"
    if not (workers := int(ray.cluster_resources().get(kind, 0))):
        raise TraitshotError(f"executor: the Ray cluster has no {kind}. Choose another device, or executor=local.")
    numbers = ray.data.from_items([{"id": n} for n in range(len(tasks))], override_num_blocks=len(tasks))
    numbers.context.execution_options.preserve_order = True
    numbers.context.enable_progress_bars = numbers.context.print_on_execution_start = False
    results = numbers.map(
        Worker,
        fn_constructor_args=([ray.put((work, tasks))],),
        compute=ray.data.ActorPoolStrategy(min_size=1, initial_size=min(workers, len(tasks)), max_size=workers),
        num_cpus=cores_per_worker(ray.nodes(), kind),
        num_gpus=int(on_gpus),
    )
    for row in results.iter_rows():
        if isinstance(result := cloudpickle.loads(row["result"]), TraitshotError):
            raise result
        yield result


def cores_per_worker(nodes: list[dict[str, Any]], kind: str) -> int:
    """As many as fit on every node that has a `kind`. Ray Data waits for ever for a worker that fits on none."""
    hosts = [node["Resources"] for node in nodes if node["Alive"] and node["Resources"].get(kind)]
    return int(min(host.get("CPU", 0) // host[kind] for host in hosts))


def _connected() -> Any:
    """Ray as the caller started it, else the cluster at `RAY_ADDRESS`, else a new one on this machine."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if not os.environ.get("RAY_ADDRESS"):  # on Linux too, this keeps a new Ray on the loopback address
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    try:
        import ray.data
    except ImportError:
        raise TraitshotError("executor: Ray is not installed. Install traitshot with its `ray` extra.") from None
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    if not ray.is_initialized():
        try:
            ray.init(
                os.environ.get("RAY_ADDRESS") or "local",  # with no address, Ray joins any cluster that it finds
                runtime_env={"py_modules": [str(PACKAGE)]},
                include_dashboard=False,
                log_to_driver=False,
                logging_level=logging.ERROR,
            )
        except ConnectionError as error:
            raise TraitshotError(
                f"executor: cannot join Ray. Check RAY_ADDRESS and its token: {first_line(error)}"
            ) from None
    return ray
