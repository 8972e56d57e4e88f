"""What has to be encoded for some methods, and what each of them gets to see of it."""

from dataclasses import replace
from typing import NamedTuple

from traitshot.config.settings import Settings
from traitshot.core.errors import TraitshotError, some
from traitshot.methods.registry import method_named
from traitshot.methods.task import Task

LARGE_OUTPUTS = {"patches", "pixels"}


class Needs(NamedTuple):
    """`settings` has only the encoders and the views that the methods read."""

    settings: Settings
    patches: bool
    bank: bool


def needed_by(settings: Settings, *names: str) -> Needs:
    methods = [method_named(name) for name in names]
    if settings.multi_label and (
        single := [name for name, own in zip(names, methods, strict=True) if not own.multi_label]
    ):
        raise TraitshotError(f"The method {some(single)} gives a photo one label. With multi_label, use fusion.")
    extras = settings.extra_encoders if any(method.reads_extra_encoders for method in methods) else ()
    own = (encoder for method in methods for encoder in method.own_encoders(settings))
    encoders = tuple(name for name in dict.fromkeys([*extras, *own]) if name != settings.backbone)
    views = settings.views if any(method.reads_views for method in methods) else 1
    patches = any("patches" in method.outputs for method in methods)
    bank = any(method.reads_bank for method in methods)
    return Needs(settings.model_copy(update={"extra_encoders": encoders, "views": views}), patches, bank)


def narrowed(task: Task, name: str) -> Task:
    """The task as one method sees it, which does not depend on what was encoded for other methods."""
    method = method_named(name)
    if task.traits is not None and not task.support.counts.all():
        bare = some(task.traits.classes["label"][(task.support.counts == 0).numpy()])
        if method.needs_photos:
            raise TraitshotError(f"{name} needs photos of every class, and {bare} has none. Use method=fusion.")
        if not task.texts:
            raise TraitshotError(f"{bare} has no photos, and no encoder reads text. Add photos, or a CLIP encoder.")
    backbone, remedy = task.settings.backbone, "Choose another backbone or method."
    if method.needs_text and "embedding" not in task.texts:
        raise TraitshotError(f"{name} needs a backbone that reads text, and {backbone!r} does not. {remedy}")
    if "patches" in method.outputs and "patches" not in task.support.features:
        raise TraitshotError(f"{name} needs patch tokens in the text space, and {backbone!r} has none. {remedy}")
    task = task if method.reads_unlabelled else replace(task, unlabelled=None)
    return task.without(*LARGE_OUTPUTS.difference(method.outputs), *([] if method.reads_extra_encoders else ["extra"]))
