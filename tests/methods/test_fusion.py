from dataclasses import replace

import pytest
import torch

from tests.samples import Blobs
from traitshot.methods.fusion.fit import fit_fusion
from traitshot.methods.fusion.ridge import left_out_scores


def fit(blobs, support, **settings):
    return blobs.fit("fusion", support, fusion=settings)


def test_left_out_scores_equal_fitting_again_without_the_fold():
    torch.manual_seed(0)
    x, wanted = torch.randn(9, 5).double(), torch.randn(9, 3).double()
    gram, folds = x @ x.T + 0.3 * torch.eye(9), [torch.tensor([0, 4]), torch.tensor([2, 5, 8])]
    expected = []
    for rows in folds:
        rest = [row for row in range(9) if row not in rows]
        expected.append(gram[rows][:, rest] @ torch.linalg.solve(gram[rest][:, rest], wanted[rest]))
    torch.testing.assert_close(left_out_scores(gram.inverse(), wanted, folds), torch.cat(expected))


def test_one_photo_and_a_name_beat_either_alone():
    blobs = Blobs(20, noise=2, text_noise=2)
    support = blobs.support([1] * 20)
    alone = [blobs.recalls(blobs.fit(name, support)).mean() for name in ("zero_shot", "prototype")]
    assert blobs.recalls(fit(blobs, support)).mean() > max(alone)


def test_names_that_mean_nothing_are_ignored_from_the_first_shot():
    blobs = Blobs(10, text_noise=100)
    task = blobs.task(blobs.support([1] * 10))
    head, wordless = fit_fusion(task), fit_fusion(replace(task, texts={}))
    assert head.state["text_weight"].norm(dim=1).max() < 1
    # The bound is the fit without words, and no fixed figure: at one shot, the blobs' layer of noise holds both to 0.7.
    assert float(blobs.recalls(head).mean()) == pytest.approx(float(blobs.recalls(wordless).mean()), abs=0.03)
    assert blobs.recalls(wordless).mean() > 0.63


def test_a_layer_of_noise_loses_its_share():
    blobs = Blobs(10, noise=2, text_noise=100)
    few, many = (fit(blobs, blobs.support([shots] * 10)).state["shares"][1] for shots in (1, 16))
    assert many < few / 2


def test_a_large_class_does_not_swallow_a_small_one():
    blobs = Blobs(2, noise=2.5, text_noise=100)
    small, large = blobs.recalls(fit(blobs, blobs.support([5, 200])))
    assert small > 0.6
    assert large - small < 0.35


def test_past_the_limit_only_the_largest_classes_are_cut(capsys):
    blobs = Blobs(3)
    head = fit(blobs, blobs.support([2, 40, 40]), max_photos=22)
    assert len(head.state["centres"]) == 22
    assert blobs.recalls(head).min() > 0.9
    assert "22 of 82" in capsys.readouterr().err


@pytest.mark.parametrize("counts", [[1, 1], [1, 5], [2, 2]])
def test_the_smallest_support_sets_give_finite_scores(counts):
    blobs = Blobs(2, noise=0.3)
    assert blobs.recalls(fit(blobs, blobs.support(counts))).min() > 0.9


def test_a_class_without_photos_is_found_by_its_words():
    blobs = Blobs(5, text_noise=0.5)
    recalls = blobs.recalls(fit(blobs, replace(blobs.support([4, 4, 4, 4, 0]), ways=5)))
    assert recalls.min() > 0.7


def with_sharper_encoder(blobs, counts):
    support = blobs.support(counts)
    extra = blobs.centres[support.labels] + torch.randn(len(support), 64, generator=blobs.generator)
    return replace(support, features=support.features | {"extra1.embedding": extra[:, None]})


def test_a_cascade_reads_the_extra_encoder_only_where_the_backbone_is_unsure():
    blobs = Blobs(10, noise=2, text_noise=100)
    head, queries = fit(blobs, with_sharper_encoder(blobs, [8] * 10)), with_sharper_encoder(blobs, [50] * 10)
    features = queries.plain(slice(None))
    unsure = head.needs_extras({name: value for name, value in features.items() if "extra" not in name})
    assert 0.05 < unsure.float().mean() < 0.9
    spared = features | {"extra1.embedding": features["extra1.embedding"] * unsure[:, None]}
    assert torch.equal(head.scores(spared), head.scores(features))
    right, right_at_first = ((own.scores(features).argmax(1) == queries.labels).sum() for own in (head, head.first))
    assert right > right_at_first + 20


def test_the_photos_shares_add_up_to_their_term():
    blobs = Blobs(3)
    head, query = fit(blobs, blobs.support([2, 9, 9]), max_photos=12), blobs.support([1, 0, 0]).plain(slice(None))
    shares = head.photo_shares(query)
    assert (len(shares), int(shares.any(1).sum())) == (20, 12)
    torch.testing.assert_close(shares.sum(0), head.parts(query)["likeness to the support photos"][0])
