"""A small model that learns from another model's answers on unlabelled photos."""

import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional as F

from traitshot.core.console import logger
from traitshot.core.errors import TraitshotError, some
from traitshot.core.features import gathered, plain_view
from traitshot.core.metrics import accuracy_metrics
from traitshot.core.tensors import snapshot
from traitshot.data.groups import files_of, joined, near_copies
from traitshot.data.thumbnails import PIXEL_HASH_DIGITS
from traitshot.data.views import Preprocessing
from traitshot.encoders.extraction import Extractor
from traitshot.encoders.inputs import BACKBONE
from traitshot.encoders.passes import Pass
from traitshot.encoders.record import records_of
from traitshot.encoders.runtime import Runtime
from traitshot.encoders.small import STATISTICS, SmallEncoder, pretrained_state
from traitshot.methods.registry import head_name
from traitshot.methods.student.fit import fit_student
from traitshot.methods.student.head import NETWORK, StudentHead
from traitshot.model.calibrating import LEAST_SPREADS, unknown_below
from traitshot.model.calibration import Calibration, lead, ood_scores
from traitshot.model.evidence import Evidence
from traitshot.model.model import Agreement, Manifest, Model
from traitshot.model.pool import Pool

MOST_VIEWS = 8000
"""Of all photos together. The regression's memory grows with its square."""

VIEWS = 4
SIZES = (96, 160)
PHOTOS_FOR_SIZE = 16
FEWEST_GROUPS = 20
FOLDS = 5


def require_imitable(teacher: Model) -> None:
    if teacher.multi_label:
        raise TraitshotError("A student gives each photo one label, so it cannot learn from a multi-label model.")
    if teacher.locates:
        raise TraitshotError(
            "This model looks for small details, which a student cannot see in a shrunken photo. Export it instead."
        )


def distil(teacher: Model, pile: Pool, runtime: Runtime, size: int | None = None) -> Model:
    """The student sees squares of `size` pixels. A stopped run loses little, since all features go into the store."""
    require_imitable(teacher)
    pile = pile._replace(photos=(photos := pile.without().photos[:MOST_VIEWS]))
    _require_enough(len(photos), f"it has {len(photos)} different photos")
    network = pretrained_state()
    probabilities, embeddings, seen = _asked(teacher, pile, runtime)
    groups = _groups(pile, answers := probabilities.argmax(1))
    _require_enough(count := len(groups.unique()), f"related photos count as one, and it has only {count}")
    if len(answers.unique()) < 2:
        raise TraitshotError(f"The model answers {some([teacher.labels[answers[0]]])} for the whole pile. Add others.")

    size = size or _size_for(pile, seen)
    view = seen._replace(size=size)
    extractor = Extractor([Pass(BACKBONE, SmallEncoder(network, runtime, size), ("embedding", STATISTICS), view)])
    views = min(VIEWS, MOST_VIEWS // len(photos))
    logger.info(f"The student looks at {views * len(photos):,} views of them, at {size} pixels.")
    features = gathered(extractor.features(photos["path"].tolist(), pile.read, views), len(photos))
    state, scores = fit_student(features[STATISTICS], probabilities, groups)
    head = StudentHead(state | snapshot(network, NETWORK) | {"size": torch.tensor(size)})

    own, taught = features["embedding"][:, 0].float(), teacher.manifest
    members = F.one_hot(answers, len(teacher.labels)).float()
    manifest = Manifest(
        method="student",
        head_class=head_name(head),
        encoders=records_of(extractor),
        calibration=_calibration(scores, own, members, groups),
        settings=taught.settings | {"miss_at_most": []},
        classes=[entry.model_copy(update={"traits": []}) for entry in taught.classes],
        unlabelled=len(photos),
        pool=sorted({*taught.pool, *photos["picture"].str[:PIXEL_HASH_DIGITS]}),
        groups=taught.groups,
        order=taught.order,
        agreement=_agreement(scores.argmax(1), answers, groups, len(teacher.labels)),
    )
    # The labelled photos are not at hand, so the pile's photo that the teacher finds most alike stands for each.
    stand_ins = own[(teacher.evidence.photos.float() @ embeddings.float().T).argmax(1)]
    return Model(manifest, head, Evidence(_prototypes(own, members), stand_ins.half(), own[:0].half()))


def _require_enough(count: int, finding: str) -> None:
    if count < FEWEST_GROUPS:
        raise TraitshotError(
            f"The pile is too small: {finding}. A student needs {FEWEST_GROUPS}, and hundreds to be good."
        )


def _asked(teacher: Model, pile: Pool, runtime: Runtime) -> tuple[Tensor, Tensor, Preprocessing]:
    """The teacher's probabilities, its backbone's embeddings, and that backbone's view."""
    extractor, gate = teacher.extractor(runtime), teacher.head.needs_extras if teacher.head.cascades else None
    logger.info(f"The teacher answers for {len(pile.photos):,} photos.")
    batches = map(plain_view, extractor.features(pile.photos["path"].tolist(), pile.read, needs_extras=gate))
    kept = ({"embedding": own["embedding"], "answers": teacher.predict_proba(own)[0]} for own in batches)
    found = gathered(kept, len(pile.photos))
    return found["answers"], found["embedding"], extractor.preprocessing


def _groups(pile: Pool, answers: Tensor) -> Tensor:
    """The answers stand for labels, without which all photos from a fixed camera would be one group."""
    photos = pile.photos.assign(label=answers.numpy().astype(str))
    named = (photos[column] for column in ("group", "given_group") if column in photos)
    names = joined(photos["digest"], near_copies(photos, files_of(photos, pile.read)), *named)
    return torch.tensor(pd.factorize(names)[0])


def _size_for(pile: Pool, view: Preprocessing) -> int:
    """Tiny photos gain nothing from a large view."""
    sides = [max(view.load(pile.read(path), SIZES[1]).size) for path in pile.photos["path"][:PHOTOS_FOR_SIZE]]
    return SIZES[max(sides) > SIZES[0]]


def _prototypes(embeddings: Tensor, members: Tensor) -> Tensor:
    return F.normalize(members.T @ embeddings)


def _calibration(scores: Tensor, embeddings: Tensor, members: Tensor, groups: Tensor) -> Calibration:
    """The head's scores are logits already. What remains is how familiar held-out photos are."""
    sample = torch.empty(len(scores), 2)
    for own in (groups % FOLDS == fold for fold in range(FOLDS)):
        prototypes = _prototypes(embeddings[~own], members[~own])
        sample[own] = ood_scores(scores[own], {"embedding": embeddings[own]}, prototypes)
    least = torch.tensor([LEAST_SPREADS[0] * float(lead(scores).mean()), LEAST_SPREADS[1]])
    calibration = Calibration(spreads=tuple(sample.std(0).maximum(least).tolist()))
    calibration.unknown_below = unknown_below(calibration.familiarity(sample))
    return calibration


def _agreement(own: Tensor, taught: Tensor, groups: Tensor, classes: int) -> Agreement:
    found = accuracy_metrics(own.numpy(), taught.numpy(), groups.numpy())
    of_class = [taught == number for number in range(classes)]
    return Agreement(
        share=found["accuracy"],
        ci95=found["ci95"],
        groups=len(groups.unique()),
        class_groups=[len(groups[rows].unique()) for rows in of_class],
        class_shares=[round(100 * int((own == taught)[rows].sum()) / max(1, int(rows.sum())), 2) for rows in of_class],
    )
