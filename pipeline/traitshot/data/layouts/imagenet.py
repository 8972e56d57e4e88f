"""ImageNet-V2 and ImageNet-Sketch: test sets, labelled with the WordNet ids that ImageNet's own folders have."""

from traitshot.data.catalog import imagenet_names
from traitshot.data.layouts.entry import Entry, Listing
from traitshot.data.layouts.source import Source
from traitshot.data.layouts.tree import Folder
from traitshot.data.names import plain


def read(source: Source) -> Listing | None:
    if not source.path.is_dir():
        return None
    top = Folder.of(source.contents.images)
    top = top.inner[0] if len(top.inner) == 1 and top.inner[0].inner else top  # both archives unpack to one folder
    place = plain("".join((source.root / top.path).absolute().parts[-2:]))
    wnids = sorted(imagenet_names()) if "imagenetv2" in place or "sketch" in place else []
    # V2 numbers its folders by the rank of the WordNet id. Numbers alone could be anyone's part numbers.
    numbered = {str(number): wnid for number, wnid in enumerate(wnids) if "imagenetv2" in place}
    wnid_of = numbered | {wnid: wnid for wnid in wnids}
    if not top.children or not top.children.keys() <= wnid_of.keys():
        return None
    entries = [
        Entry(photo, wnid_of[name], "test")
        for name, folder in top.children.items()
        for photo, _ in folder.with_splits()
    ]
    return Listing("imagenet", "a test set for ImageNet's classes", entries)
