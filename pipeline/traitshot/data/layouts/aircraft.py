"""FGVC-Aircraft: `images/<id>.jpg`, and `images_variant_<split>.txt` with lines of `<id> <variant>`."""

from traitshot.data.layouts.entry import Entry, Listing
from traitshot.data.layouts.source import Source
from traitshot.data.names import label_of


def read(source: Source) -> Listing | None:
    if not (found := source.files_named("images_variant_train.txt")):
        return None
    lists = {split: found[0].with_name(f"images_variant_{split}.txt") for split in ("train", "val", "test")}
    images = source.relative(found[0].with_name("images"))
    entries = [
        Entry(f"{images}/{image}.jpg", label_of(variant), split)
        for split, file in lists.items()
        if file.is_file()
        for line in source.use(file).read_text("utf-8-sig", "replace").splitlines()
        for image, _, variant in [line.strip().partition(" ")]
        if image
    ]
    return Listing("aircraft", "FGVC-Aircraft", entries)
