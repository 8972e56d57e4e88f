"""Each equation against values worked out by hand or in plain Python."""

from dataclasses import replace
from math import exp, log, sqrt

import pytest
import torch
from torch import nn, tensor

from traitshot.methods.ecer.evaluation.scoring import episode_accuracy
from traitshot.methods.ecer.network.backbones import build_backbone
from traitshot.methods.ecer.network.pvsa import PVSA, SVPE, FusionLayer, calibrated
from traitshot.methods.ecer.network.shortcut import Shortcut
from traitshot.methods.ecer.network.space import Space
from traitshot.methods.ecer.presets import Aggregation, Architecture, Pretraining
from traitshot.methods.ecer.training.finetuning import episode_loss
from traitshot.methods.ecer.training.pretraining import (
    PretrainingLoss,
    global_similarity,
    image_text_loss,
    local_similarity,
)

SMALL = Aggregation(width=2, hidden=4)


class Joined(nn.Module):
    def forward(self, *parts):
        return torch.cat(parts, -1)


class Summed(nn.Module):
    def forward(self, *parts):
        return sum(parts)


def test_image_text_loss_runs_in_both_directions_with_the_positive_in_the_denominator():
    by_image = log(1 + exp((0.1 - 0.9) / 0.5)) + log(1 + exp((0.4 - 0.6) / 0.5))
    by_text = log(1 + exp((0.4 - 0.9) / 0.5)) + log(1 + exp((0.1 - 0.6) / 0.5))
    assert image_text_loss(tensor([[0.9, 0.1], [0.4, 0.6]]), 0.5).item() == pytest.approx((by_image + by_text) / 2)


def test_local_similarity_averages_cosines_and_global_takes_the_cosine_of_the_average():
    places, text = tensor([[[3.0, 0], [0, 4]]]), tensor([[2.0, 0]])
    assert local_similarity(places, text).item() == pytest.approx((1 + 0) / 2)
    assert global_similarity(places, text).item() == pytest.approx(3 / 5)


def test_pretraining_loss_weighs_its_three_parts():
    loss = PretrainingLoss(2, 2, 3, Pretraining(global_weight=2, local_weight=5))
    loss.adapter = nn.Identity()
    nn.init.zeros_(loss.classifier.weight), nn.init.zeros_(loss.classifier.bias)
    places = tensor([[[4.0, 0], [0, 3]], [[3, 0], [0, 4]]])  # global cosines of 0.8 and 0.6; local ones all 0.5
    expected = log(3) + 2 * (2 * log(1 + exp(-0.2 / 0.1))) + 5 * (2 * log(2))
    assert loss(places, tensor([0, 1]), torch.eye(2)).item() == pytest.approx(expected)


@pytest.mark.parametrize(("adapter", "width"), [(True, 6), (False, 10)])
def test_the_adapter_decides_in_which_space_images_meet_texts(adapter, width):
    loss = PretrainingLoss(6, 10, 3, Pretraining(adapter=adapter))
    assert loss.adapter(torch.ones(10)).shape == loss.projection(torch.ones(6)).shape == (width,)


def test_svpe_pools_positions_by_their_cosine_with_the_query():
    svpe = SVPE(2, SMALL)
    svpe.query, svpe.fusion = nn.Identity(), Joined()
    pattern = svpe(tensor([[[2.0, 0]]]), tensor([[[3.0, 4], [-5, 0]]]))  # their cosines are 0.6 and -1
    assert pattern.flatten().tolist() == pytest.approx([(0.6 * 3 + 5) / 2, 0.6 * 4 / 2, 2, 0])


def test_a_fusion_layer_is_two_layers_around_a_leaky_relu():
    layer = FusionLayer(2, Aggregation(width=1, hidden=1)).eval()
    for parameter in layer.parameters():
        nn.init.ones_(parameter)
    assert layer(tensor([-4.0]), tensor([-2.0])).item() == pytest.approx(0.2 * (-4 - 2 + 1) + 1)


def test_each_block_reads_the_text_and_the_last_pattern_and_all_patterns_are_merged():
    pvsa = PVSA([2] * 4, 2, 2, replace(SMALL, blocks=2))
    pvsa.entry, pvsa.merge = nn.Identity(), Joined()
    for block in pvsa.blocks:
        block.query, block.fusion = nn.Identity(), Summed()
    unread, place = torch.full((1, 1, 2), torch.nan), tensor([[[1.0, -1]]])
    first = [1 + 1 / sqrt(2), -1 / sqrt(2)]
    x, y = 1 + first[0], first[1]
    cosine = (x - y) / sqrt(2) / sqrt(x * x + y * y)
    found = pvsa.patterns(tensor([[[1.0, 0]]]), [unread, unread, place, place])
    assert found.flatten().tolist() == pytest.approx([*first, x + cosine, y - cosine], abs=1e-4)


def test_calibration_fuses_each_branch_with_the_support_feature_and_skips_absent_entities():
    pvsa = PVSA([2] * 4, 2, 2, replace(SMALL, blocks=0))
    pvsa.entry = pvsa.name_out = pvsa.entity_out = nn.Identity()
    pvsa.merge = pvsa.calibration = Summed()
    texts, present = tensor([[[1.0, 0], [0, 2], [0, 4], [9, 9]]]), tensor([[True, True, True, False]])
    assert pvsa(texts, present, [], tensor([[10.0, 20]])).tolist() == [[11 + 10, 20 + (22 + 24) / 2]]


@pytest.mark.parametrize(("shots", "expected"), [(1, [0.2, 0.8]), (5, [1, 0.8])])
def test_a_prototype_leans_on_its_images_as_they_grow_in_number(shots, expected):
    assert calibrated(tensor([1.0, 0]), tensor([0.0, 1]), shots, 0.2).tolist() == pytest.approx(expected)


def test_episode_loss_is_the_cross_entropy_of_cosines_at_a_temperature():
    loss = episode_loss(tensor([[[3.0, 4]]]), tensor([[[7.0, 0], [0, 2]]]), tensor([[0]]), 0.1)
    assert loss.item() == pytest.approx(-log(exp(6) / (exp(6) + exp(8))))


def test_the_interval_is_taken_over_episodes():
    predicted = tensor([[0, 0], [0, 1], [1, 1]])  # 100%, 50% and 0%, whose deviation is 50
    assert episode_accuracy(predicted, torch.zeros(3, 2)) == {"accuracy": 50, "ci95": round(1.96 * 50 / sqrt(3), 2)}


def test_whitening_damps_the_direction_in_which_a_class_varies():
    space = Space(2)
    space.fit(tensor([[0.0, 0], [2, 0], [0, 4], [2, 4]]), tensor([0, 0, 1, 1]), 0.5)
    x, y = space(tensor([[2.0, 3]]))[0].tolist()  # (1, 1) from the centre; the variances are 2 and 0 times their mean
    assert x / y == pytest.approx(sqrt(0.5 / 1.5))


def test_a_root_lifts_weak_channels_keeps_their_signs_and_has_a_slope_at_zero():
    embedding = tensor([[16.0, -9, 0]], requires_grad=True)
    with torch.enable_grad():
        found = Space(3, 0.5)(embedding)
        found.sum().backward()
    assert found.flatten().tolist() == pytest.approx([4 / 5, -3 / 5, 0])
    assert embedding.grad.isfinite().all()


def test_an_embedding_joins_the_means_of_the_last_blocks_in_equal_shares():
    backbone = build_backbone(Architecture(pooled=2, widths=(2, 2, 2, 2)))
    backbone.maps = lambda images: list(tensor([[1.0, 1], [1, 1], [3, 4], [0, 9]]).view(4, 1, 2, 1, 1))
    embedding = backbone(torch.zeros(1, 16, 16, 3))["embedding"]
    assert (sqrt(2) * embedding).flatten().tolist() == pytest.approx([0.6, 0.8, 0, 1])


def test_the_shortcut_carries_a_new_class_s_words_to_where_its_images_would_lie():
    names = tensor([[1.0, 0], [-1, 0], [0, 1], [0, -1]])
    shortcut = Shortcut(2, 2)
    shortcut.fit(names[:, None], names @ tensor([[0.0, 1], [-1, 0]]), aligned=False)  # a quarter turn
    assert shortcut(tensor([[[0.6, 0.8]]])).flatten().tolist() == pytest.approx([-0.8, 0.6])


def test_the_shortcut_keeps_clip_s_own_alignment_where_the_base_classes_say_nothing():
    shortcut = Shortcut(3, 3)
    shortcut.fit(tensor([[[1.0, 0, 0]], [[-1, 0, 0]]]), tensor([[0.0, 1, 0], [0, -1, 0]]), aligned=True)
    assert shortcut(tensor([[[0.0, 0, 1]]])).flatten().tolist() == pytest.approx([0, 0, 1])
