"""From a pile's paths and a project's folder to a learner at work."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from traitshot.core.console import logger
from traitshot.core.errors import TraitshotError, some
from traitshot.data.merging import listed_photos
from traitshot.data.sample_range import with_sample_range
from traitshot.labelling.paths import absolute
from traitshot.model.folder import require_replaceable
from traitshot.model.pool import require_pool_reader
from traitshot.teaching.learner import Learner
from traitshot.teaching.pile import Pile
from traitshot.teaching.project import Project


@contextmanager
def teaching(paths: Sequence[Path], folder: Path, given: Mapping[str, Any]) -> Iterator[Learner]:
    """Nothing is written before the photos and the settings are known to do."""
    project = Project(folder, given)
    require_pool_reader(project.given.model_copy(update={"multi_label": False}))
    require_replaceable(project.model)
    listed, read = listed_photos([absolute(str(path)) for path in paths], project.given)
    listed = listed.assign(path=listed["path"].map(os.path.normpath)).drop_duplicates("path")  # as the project has them
    project.given = with_sample_range(project.given, listed.assign(split="train"), read)  # it is needed to encode
    pile = Pile(listed, project.labelled_paths, read)
    if not pile.photos:
        raise TraitshotError(f"There is no readable photo in {some(paths)}. `traitshot check` gives the reasons.")
    logger.setLevel(logging.WARNING)  # every fit would say the same again
    try:
        with project.opened(), Learner(project, pile) as learner:
            yield learner
    finally:
        logger.setLevel(logging.INFO)
