"""ImageNet-V2 and ImageNet-Sketch, labelled with the WordNet ids that ImageNet's own folders have."""

from pathlib import Path

from traitshot.data.catalog import imagenet_names
from traitshot.data.images import sub_folders
from traitshot.data.layouts.class_folders import classes_under
from traitshot.data.layouts.entry import Entry, split_named
from traitshot.data.tables import plain


def entries(data: Path) -> list[Entry] | None:
    if not data.is_dir():
        return None
    inner = sub_folders(data)
    # Both archives unpack to one folder, which holds the classes.
    wrapped = len(inner) == 1 and not split_named(inner[0].name)
    for folder in [data, *inner] if wrapped else [data]:
        if wnid_of := _wnids_of(folder):
            found = classes_under(folder, data, "test" if _is_shifted(folder) else "")
            return [entry._replace(label=wnid_of.get(entry.label, "")) for entry in found]
    return None


def _wnids_of(folder: Path) -> dict[str, str]:
    """Sub-folder name to WordNet id, or nothing if the sub-folders are not all ImageNet classes."""
    names = {inner.name for inner in sub_folders(folder)}
    # V2 numbers its folders by the rank of the WordNet id. Numbers alone could be anyone's part numbers.
    numbered = {str(number): wnid for number, wnid in enumerate(sorted(imagenet_names()))}
    if names <= numbered.keys() and "imagenetv2" in _place_of(folder):
        return {name: numbered[name] for name in names}
    return {name: name for name in names} if names <= imagenet_names().keys() else {}


def _is_shifted(folder: Path) -> bool:
    return any(word in _place_of(folder) for word in ("imagenetv2", "sketch"))


def _place_of(folder: Path) -> str:
    return plain("".join(folder.absolute().parts[-2:]))
