"""`traitshot teach`."""

import webbrowser
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import Annotated

from typer import Argument, Option

from traitshot.cli.options import Assignments, Backbone, Exclude, settings_from

EXAMPLE = "traitshot teach pile/ -o project"


def teach(
    paths: Annotated[list[Path], Argument(help="Images, folders to search for images, or tables that list them.")],
    output: Annotated[Path, Option("-o", "--output", help="The project's folder: new, empty or one to go on with.")],
    port: Annotated[int, Option(min=0, max=65535, help="0 is any free port.")] = 0,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the page's address.")] = False,
    multi_label: Annotated[bool | None, Option("--multi-label", help="A photo may have several labels.")] = None,
    llm: Annotated[str | None, Option(help="A litellm model to ask for traits, such as openai/gpt-4o.")] = None,
    backbone: Backbone = None,
    exclude: Exclude = None,
    assignments: Assignments = None,
) -> None:
    """Label photos on a page in your browser, while a model learns from them and chooses the next."""
    options = {"multi_label": multi_label, "llm.model": llm, "backbone": backbone, "exclude": exclude}
    given = settings_from(options, assignments).model_dump(exclude_unset=True)

    from traitshot.serving.server import LOOPBACK, Address, new_token
    from traitshot.teaching.api import api_of
    from traitshot.teaching.session import teaching

    address = Address.open(LOOPBACK, port, new_token())
    with address.socket, teaching(paths, output, given) as learner:
        print(f"Label your photos at {address.url()}\nStop with Ctrl+C. The same command goes on.", flush=True)
        if not no_browser:
            Thread(target=webbrowser.open, args=[address.url()], daemon=True).start()
        with suppress(KeyboardInterrupt):
            address.server(api_of(learner)).run([address.socket])
        print("Your labels are saved. Finishing the model…", flush=True)
    print(f"The model is in {output / 'model'}." if learner.model else "There is no model of these labels yet.")
