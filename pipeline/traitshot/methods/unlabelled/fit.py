"""From a fusion head and a pool of unlabelled photos to a better head."""

import torch
from torch.nn import functional as F

from traitshot.methods.fusion.head import FusionHead
from traitshot.methods.task import Task
from traitshot.methods.unlabelled.head import PooledHead

STEPS = 15
STRENGTH = 8.0


def learn_from_pool(head: FusionHead, task: Task) -> FusionHead:
    """Label the pool softly, and add each class's likeness to its photos there. Without a pool, `head` itself."""
    if not task.unlabelled:
        return head
    support = task.support
    scores, points = head.scores(task.unlabelled), head.embed(task.unlabelled)
    anchors = F.one_hot(support.labels, support.classes).float().T @ head.embed(
        support.plain(torch.arange(len(support)))
    )
    soft = scores.softmax(1)
    for _ in range(STEPS):
        weight = STRENGTH * F.normalize(anchors + soft.T @ points, dim=-1)
        soft = (scores + points @ weight.T).softmax(1)
    best = soft.max(1)
    pool = {"weight": weight, "bias": torch.zeros(support.classes), "classes": best.indices, "confidence": best.values}
    pool["sample_weight"] = torch.ones(len(soft))
    return PooledHead(head.state | {f"pool.{name}": value for name, value in pool.items()})
