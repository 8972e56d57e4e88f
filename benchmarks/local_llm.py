"""How long a local LLM takes to write properties and entities: python -m benchmarks.local_llm [--classes 10]"""

import resource

import typer
from huggingface_hub import snapshot_download

from benchmarks.speed.timing import empty_store, timed
from traitshot.config.settings import LLMSettings
from traitshot.data.catalog import CLASS_LISTS
from traitshot.data.classes import class_table
from traitshot.llm.client import LOCAL, full_name
from traitshot.traits.sources.llm_traits import llm_rows


def main(classes: int = 10, model: str = LOCAL) -> None:
    """For the first classes of Food101. The time includes loading the model, but not downloading it."""
    snapshot_download(full_name(model).removeprefix(f"{LOCAL}/"), allow_patterns=["*.json", "*.safetensors"])
    lines = (CLASS_LISTS / "food101.txt").read_text(encoding="utf-8").splitlines()[:classes]
    table = class_table([line.split("\t")[0] for line in lines], None, "none")
    with empty_store():
        seconds, rows = timed(lambda: llm_rows(table, LLMSettings(model=model), "food"))
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(f"{len(rows)} traits of {len(table)} classes in {seconds:.0f} s, with {gigabytes:.1f} GB at most.")


if __name__ == "__main__":
    typer.run(main)
