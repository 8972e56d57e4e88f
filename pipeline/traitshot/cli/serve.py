"""`traitshot serve`."""

import os
from contextlib import suppress
from typing import Annotated

from typer import Option

from traitshot.cli.options import Device, ModelFolder, runtime_from

EXAMPLE = "traitshot serve model --port 8000"


def serve(
    model: ModelFolder,
    port: Annotated[int, Option(min=0, max=65535, help="0 is any free port.")] = 8000,
    host: Annotated[str, Option(help="Any address but this machine's own makes requests need a token.")] = "127.0.0.1",
    top: Annotated[int, Option(min=1, help="How many classes to list for each image.")] = 1,
    reject_unknown: Annotated[
        bool, Option("--reject-unknown", help='Answer "none of these" for a photo of no known class.')
    ] = False,
    device: Device = "auto",
) -> None:
    """Answer POST /predict with a photo's row as JSON. A model that is saved over this one is taken up at once."""
    from traitshot.core.startup import reuse_freed_memory
    from traitshot.serving.api import api_of, is_public
    from traitshot.serving.server import Address

    address = Address.open(host, port, own_token := os.environ.get("TRAITSHOT_TOKEN"))
    with address.socket, suppress(KeyboardInterrupt):
        from traitshot.serving.predictor import Predictor

        reuse_freed_memory()
        app = api_of(Predictor(model, runtime_from(device, "local"), top, reject_unknown), bool(address.token))
        bare = address._replace(token=None)
        print(f"Serving {model}. POST a photo to {(bare if own_token else address).url('/predict')}")
        print(f"Try it at {bare.url('/docs')}, and stop it with Ctrl+C.", flush=True)
        address.server(app, is_public).run([address.socket])
