"""scikit-learn's logistic regression on every view, with its `C` tuned."""

import warnings
from collections.abc import Sequence

import torch

from traitshot.data.support import Support
from traitshot.methods.baselines.heads import linear_head
from traitshot.methods.head import Head, joint_embedding
from traitshot.methods.method import Method
from traitshot.methods.task import Task
from traitshot.methods.tuning import best_setting, thinned

# Multiplications a step. Below this, NumPy's and SciPy's threads fight for the cores, and take four times as long.
WORTH_THREADS = 10**10


class LinearProbe(Method):
    def fit(self, task: Task) -> Head:

        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression
        from threadpoolctl import threadpool_limits

        def fit_each(part: Support, grid: Sequence[float]) -> list[Head]:
            x = joint_embedding(part.features)
            labels, x = part.labels.repeat_interleave(x.shape[1]), x.flatten(0, 1)
            centre = x.mean(0)  # changes only how fast the solver converges
            threads = 1 if x.numel() * part.classes < WORTH_THREADS else None
            model, heads = LogisticRegression(class_weight="balanced", warm_start=True, tol=1e-5), []
            for strength in grid:
                with warnings.catch_warnings(), threadpool_limits(threads, "blas"):
                    warnings.simplefilter("ignore", ConvergenceWarning)
                    warnings.filterwarnings("ignore", "The number of unique classes")  # at one shot, by design
                    model.set_params(C=strength).fit((x - centre).numpy(), labels.numpy())
                weight, bias = torch.tensor(model.coef_).float(), torch.tensor(model.intercept_).float()
                if part.classes == 2:  # scikit-learn keeps the second class's row only
                    weight, bias = torch.cat([-weight, weight]) / 2, torch.cat([-bias, bias]) / 2
                heads.append(linear_head(weight, bias - weight @ centre))
            return heads

        strength = best_setting(fit_each, [1.0, 10.0, 100.0, 1000.0], 10.0, thinned(task.support)[0])
        return fit_each(task.support, [strength])[0]
