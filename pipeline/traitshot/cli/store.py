"""`traitshot store`."""

from typing import Annotated

from typer import Option

EXAMPLE = "traitshot store --prune 30"
SHOWN_AS = {"towers": "traced encoders", "encoders": "encoder specs"}


def store(
    prune: Annotated[
        float | None, Option(min=0, metavar="DAYS", help="Delete what is older, except the LLM's replies.")
    ] = None,
) -> None:
    """Show what the store of features, embeddings and LLM replies holds. Whatever is deleted is computed again."""
    from traitshot.core.store import Store, store_root, stored_kinds
    from traitshot.data.archives import unpacked_sizes

    print(store_root())
    for kind in stored_kinds():
        if prune is not None and kind != "llm":
            Store(kind).prune(prune)
        sizes = Store(kind).sizes()
        print(f"{sum(sizes) / 1e6:10.1f} MB {len(sizes):9} entries  {SHOWN_AS.get(kind, kind)}")
    if sizes := unpacked_sizes(prune):
        print(f"{sum(sizes) / 1e6:10.1f} MB {len(sizes):9} entries  unpacked .zip files")
