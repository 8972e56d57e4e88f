"""The pieces that stand in for torch's own, against torch's own."""

import pytest
import torch

from tests.samples import Blobs
from traitshot.core import products
from traitshot.training.adam import Adam


def test_adam_takes_the_steps_of_torchs_adamw():
    ours, theirs = (torch.linspace(-1, 1, 6).view(2, 3).requires_grad_() for _ in range(2))
    adam, reference = Adam([ours], eps=1e-4, decay=0.01), torch.optim.AdamW([theirs], 0.1, eps=1e-4)
    for _ in range(5):
        adam.step(ours.T.exp().sum(), 0.1)
        reference.zero_grad()
        theirs.T.exp().sum().backward()
        reference.step()
    torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize("shape", [(5, 8), (5, 3, 8)])
def test_large_products_have_the_values_and_gradients_of_plain_ones(shape, monkeypatch):
    monkeypatch.setattr(products, "WORTH_CONVERTING", 0)
    inputs = torch.randn(shape, requires_grad=True), torch.randn(8, 7, requires_grad=True)
    found, expected = products.dots(inputs[0], inputs[1].T), inputs[0] @ inputs[1]
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(own.sin().sum(), inputs) for own in (found, expected)))


def test_picked_products_have_the_values_and_gradients_of_gathered_ones():
    queries, keys, picks = torch.randn(4, 3, 8, requires_grad=True), torch.randn(6, 8), torch.randint(6, (4, 3, 9))
    found, expected = products.picked_dots(queries, keys, picks), (queries @ keys.T).gather(-1, picks)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(own.sin().sum(), queries) for own in (found, expected)))


def test_a_subset_shares_the_patches_and_still_finds_its_own():
    support = Blobs(2).support([3, 3])
    support.features["patches"] = torch.arange(6.0).view(6, 1, 1, 1)
    part = support.subset(torch.tensor([1, 2, 4, 5])).subset(torch.tensor([False, True, False, True]))
    assert part.features["patches"] is support.features["patches"]
    assert part.plain(torch.tensor([1, 0]))["patches"].flatten().tolist() == [5, 2]
