"""A linear map from the small network's statistics to the classes."""

from torch import Tensor
from torch.nn import functional as F

from traitshot.core.features import Features
from traitshot.core.tensors import State, under
from traitshot.encoders.encoder import Encoder
from traitshot.encoders.runtime import Runtime
from traitshot.encoders.small import STATISTICS, SmallEncoder
from traitshot.methods.head import Head

NETWORK = "network."


class StudentHead(Head):
    """`weight` (classes, dim) and `bias`, on statistics that `mean` and `spread` standardise.

    The network's own weights are under `network.`, and `size` is the side of its view.
    """

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._encoders = dict[Runtime, Encoder]()

    def scores(self, features: Features) -> Tensor:
        points = standardised(features[STATISTICS], self.state["mean"], self.state["spread"])
        return F.linear(points, self.state["weight"].float(), self.state["bias"])

    def own_backbone(self, runtime: Runtime) -> Encoder:
        if runtime not in self._encoders:
            self._encoders[runtime] = SmallEncoder(under(NETWORK, self.state), runtime, int(self.state["size"]))
        return self._encoders[runtime]


def standardised(statistics: Tensor, mean: Tensor, spread: Tensor) -> Tensor:
    return F.normalize((statistics.float() - mean) / spread, dim=-1)
