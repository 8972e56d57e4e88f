"""The support set's check on the words, on classes whose places are known."""

import pytest
import torch
from torch.nn import functional as F

from traitshot.methods.ecer.network.trust import trusted
from traitshot.methods.ecer.training.finetuning import centre_loss

AXES = torch.eye(8)
CLASSES = AXES[:4]


def test_words_that_the_images_bear_out_stay_as_they_are():
    torch.testing.assert_close(trusted(CLASSES, CLASSES, CLASSES), CLASSES)


def test_words_of_other_classes_are_dropped_even_if_the_semantic_term_has_copied_the_images():
    assert not trusted(CLASSES, CLASSES, CLASSES.roll(1, 0)).any()


def test_weak_agreement_earns_part_of_the_trust_and_each_episode_earns_its_own():
    expected = torch.stack([0.125 * CLASSES + AXES[4:], CLASSES])  # halfway from 0.05 to 0.2, and 1
    both = CLASSES.expand(2, -1, -1)
    torch.testing.assert_close(trusted(both, both, expected), torch.stack([CLASSES / 2, CLASSES]))


def test_words_are_moved_to_where_a_new_domain_s_images_lie():
    moved = trusted(CLASSES, CLASSES + 10 * AXES[7], CLASSES)
    torch.testing.assert_close(moved, CLASSES + 10 * AXES[7], atol=0.05, rtol=0)


def test_far_from_the_base_classes_the_words_do_no_harm():
    random = torch.Generator().manual_seed(0)

    def unit(*shape):
        return F.normalize(torch.randn(*shape, 256, generator=random), dim=-1)

    centres, words = unit(200, 1, 1) + 0.3 * unit(200, 5, 1), unit(200, 5)
    images = F.normalize(centres + 0.7 * unit(200, 5, 6), dim=-1)
    visual, queries = images[:, :, 0], images[:, :, 1:]

    def accuracy(semantic):
        scores = queries @ F.normalize(0.3 * visual + 0.7 * semantic, dim=-1).mT[:, None]
        return (scores.argmax(-1) == torch.arange(5)[:, None]).float().mean()

    assert accuracy(trusted(words, visual, words)) > accuracy(0) - 0.01 > accuracy(words) + 0.2


def test_the_centre_loss_is_the_mean_cosine_distance_from_each_class_s_queries():
    queries, answers = AXES[[0, 2, 1]], torch.tensor([0, 1, 0])
    assert centre_loss(AXES[[0, 2]], queries, answers).item() == pytest.approx((1 - 0.5**0.5) / 2)
