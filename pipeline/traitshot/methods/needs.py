"""What has to be encoded for some methods, and what each of them gets to see of it."""

from dataclasses import replace
from typing import NamedTuple

from traitshot.config.settings import Settings
from traitshot.core.errors import TraitshotError, some
from traitshot.encoders.inputs import BACKBONE, Input, Inputs, feature_names
from traitshot.methods.registry import method_named
from traitshot.methods.task import Task


class Needs(NamedTuple):
    """`settings` has only the extra encoders and the views that the methods read."""

    settings: Settings
    inputs: Inputs
    bank: bool

    @property
    def features(self) -> set[str]:
        return feature_names(self.inputs)


def needed_by(settings: Settings, *names: str) -> Needs:
    """Every model reads the backbone's embedding, to judge how familiar a photo is."""
    methods, inputs = [method_named(name) for name in names], {BACKBONE: Input(settings.backbone, ("embedding",))}
    for method in methods:
        for name, own in method.inputs(settings).items():
            known = inputs.get(name, own)
            if (known.encoder, known.view) != (own.encoder, own.view):
                raise TraitshotError(
                    f"{type(method).__name__} calls an input {name!r}, and that name is taken by another encoder or "
                    "view. Rename it."
                )
            inputs[name] = replace(own, outputs=tuple(sorted({*known.outputs, *own.outputs})))
    extras = settings.extra_encoders if any(method.reads_extra_encoders for method in methods) else ()
    views = settings.views if any(method.reads_views for method in methods) else 1
    bank = any(method.reads_bank for method in methods)
    return Needs(settings.model_copy(update={"extra_encoders": extras, "views": views}), inputs, bank)


def require_multi_label_methods(settings: Settings, *names: str) -> None:
    if settings.multi_label and (single := [name for name in names if not method_named(name).multi_label]):
        raise TraitshotError(f"The method {some(single)} gives a photo one label. With multi_label, use fusion.")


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
    task = task if method.reads_unlabelled else replace(task, unlabelled=None)
    return task.only(needed_by(task.settings, name).features)
