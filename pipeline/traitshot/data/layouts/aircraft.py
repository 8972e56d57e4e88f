"""FGVC-Aircraft: `images/<id>.jpg`, and `images_variant_<split>.txt` with lines of `<id> <variant>`."""

from pathlib import Path

from traitshot.data.layouts.entry import Entry


def entries(data: Path) -> list[Entry] | None:
    # The authors' archive keeps everything under `data/`; CoOp's instructions move it up.
    for folder in ("", "data/"):
        lists = {split: data / f"{folder}images_variant_{split}.txt" for split in ("train", "val", "test")}
        if lists["train"].is_file():
            return [
                Entry(f"{folder}images/{image}.jpg", variant, split)
                for split, file in lists.items()
                if file.is_file()
                for image, _, variant in (
                    line.strip().partition(" ") for line in file.read_text("utf-8-sig").splitlines()
                )
                if image
            ]
    return None
