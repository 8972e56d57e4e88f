"""The cosine with each class's mean."""

from torch.nn import functional as F

from traitshot.methods.baselines.heads import linear_head
from traitshot.methods.head import LOGIT_SCALE, Head, joint_embedding
from traitshot.methods.method import Method
from traitshot.methods.task import Task


class Prototype(Method):
    def fit(self, task: Task) -> Head:
        support = task.support
        means = support.class_means(joint_embedding(support.features).mean(1))
        return linear_head(LOGIT_SCALE / 2 * F.normalize(means, dim=-1))
