"""A .zip file stands for its folder, which is unpacked into the store once."""

import shutil
import threading
import time
from contextlib import suppress
from pathlib import Path
from zipfile import ZipFile

from traitshot.core.errors import TraitshotError, first_line
from traitshot.core.files import disk_bytes, replacing
from traitshot.core.store import key_of, store_root

UNPACKED = "unpacked"
KEY_LENGTH = 16
UNPACKING = threading.Lock()


def on_disk(path: Path) -> Path:
    """Where `photos.zip` or `photos.zip/cat/1.jpg` is once it is unpacked. Any other path stays as it is."""
    if ".zip" in str(path).lower():
        for archive in reversed([path, *path.parents]):
            if archive.suffix.lower() == ".zip" and archive.is_file():
                return _unpacked(archive) / path.relative_to(archive)
    return path


def unpacked_sizes(prune: float | None = None) -> list[int]:
    """The bytes of each unpacked archive, once those that are older than `prune` days are deleted."""
    sizes = []
    for folder in (store_root() / UNPACKED).glob("[0-9a-f]" * KEY_LENGTH):
        if prune is not None and folder.stat().st_mtime < time.time() - 86400 * prune:
            shutil.rmtree(folder)
        else:
            sizes.append(sum(disk_bytes(file.stat()) for file in folder.rglob("*")))
    return sizes


def _unpacked(archive: Path) -> Path:
    status = archive.stat()
    key = key_of(str(archive.resolve()), status.st_size, status.st_mtime_ns)
    folder = store_root().absolute() / UNPACKED / key[:KEY_LENGTH] / archive.stem
    with UNPACKING:
        if not folder.is_dir():
            try:
                with replacing(folder, in_bulk=True) as scratch:
                    _unpack(archive, scratch)
            except TraitshotError:
                if not folder.is_dir():  # or else another process was faster
                    raise
    return folder


def _unpack(archive: Path, folder: Path) -> None:
    folder.mkdir()
    try:
        with ZipFile(archive) as opened:
            if (size := sum(member.file_size for member in opened.infolist())) > shutil.disk_usage(folder).free / 2:
                raise ValueError(f"its {size / 1e9:.1f} GB would take over half of the space left for {store_root()}")
            for member in opened.infolist():
                with suppress(UnicodeError):  # macOS writes UTF-8 names, and does not say so
                    member.filename = member.filename.encode("cp437").decode()
                member.filename = member.filename.replace("\\", "/")
                opened.extract(member, folder)
    except Exception as error:  # a damaged or encrypted archive raises nearly every type
        raise TraitshotError(f"Cannot unpack {archive}: {first_line(error)}. Give its folder instead.") from error
