"""The cosine with each class's mean."""

from torch.nn import functional as F

from traitshot.heads.base import LOGIT_SCALE, Head, joint_embedding
from traitshot.heads.linear import LinearHead, linear_head
from traitshot.support import ClassTexts, Support

HEAD = LinearHead


def fit(support: Support, texts: ClassTexts) -> Head:
    means = support.class_means(joint_embedding(support.features).mean(1))
    return linear_head(LOGIT_SCALE / 2 * F.normalize(means, dim=-1))
