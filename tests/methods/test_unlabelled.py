from dataclasses import replace

import pytest
import torch

from tests.samples import Blobs
from traitshot.core.features import joined
from traitshot.methods.registry import method_named
from traitshot.methods.unlabelled import space
from traitshot.methods.unlabelled.fit import space_of


def pool_of(blobs, counts):
    return blobs.support(counts).plain(slice(None))


def fit(blobs, counts, pool):
    """Fusion without the pool and with it."""
    task = blobs.task(replace(blobs.support(counts), ways=len(counts)))
    return [method_named("fusion").fit(own) for own in (task, replace(task, unlabelled=pool))]


@pytest.mark.parametrize("shots", [0, 1])
def test_an_even_pool_removes_a_third_of_the_errors(shots):
    blobs = Blobs(8, noise=1.6, text_noise=2.5)
    before, after = (1 - blobs.recalls(head).mean() for head in fit(blobs, [shots] * 8, pool_of(blobs, [40] * 8)))
    assert before > 0.15
    assert after < before * 2 / 3


def test_classes_that_the_pool_lacks_take_none_of_its_photos_and_keep_their_own():
    blobs = Blobs(9, noise=1.3, text_noise=2.5)
    plain, pooled = fit(blobs, [1] * 9, pool_of(blobs, [50] * 3 + [0] * 6))
    assert (pooled.pool["classes"] < 3).float().mean() > 0.95
    assert blobs.recalls(pooled).mean() > blobs.recalls(plain).mean() - 0.03


def test_outliers_count_for_little():
    blobs = Blobs(12, noise=1.0)
    outliers = pool_of(blobs, [0] * 6 + [30] * 6)
    blobs.centres, blobs.names = blobs.centres[:6], blobs.names[:6]
    plain, pooled = fit(blobs, [2] * 6, joined([pool_of(blobs, [30] * 6), outliers]))
    known, unknown = pooled.pool["sample_weight"].chunk(2)
    assert unknown.mean() < known.mean() / 2
    assert blobs.recalls(pooled).mean() > blobs.recalls(plain).mean() - 0.01


@pytest.mark.parametrize("photos", [1, 2, 7])
def test_a_tiny_pool_or_one_photo_repeated_does_no_harm(photos):
    blobs = Blobs(4, noise=0.8)
    pool = pool_of(blobs, [photos, 0, 0, 0])
    for own in (pool, {name: value[:1].expand(photos, -1) for name, value in pool.items()}):
        plain, pooled = fit(blobs, [2] * 4, own)
        assert blobs.recalls(pooled).mean() > blobs.recalls(plain).mean() - 0.03


def test_a_pool_past_the_sample_is_used_whole_and_adds_no_centres(monkeypatch):
    monkeypatch.setattr(space, "SAMPLE", 100)
    blobs = Blobs(4, noise=1.2)
    plain, pooled = fit(blobs, [1] * 4, pool_of(blobs, [110] * 4))
    assert (pooled.pool["classes"] == torch.arange(440) // 110).float().mean() > 0.97
    assert pooled.main.centres.shape == plain.centres.shape


def test_a_pool_teaches_the_cascades_first_head_so_that_fewer_photos_need_the_extra_encoder():
    blobs = Blobs(8, noise=1.6, text_noise=2.5)

    def with_extra(counts):
        first, second = blobs.support(counts), blobs.support(counts)
        return replace(first, features=first.features | {"extra1.embedding": second.features["embedding"]})

    task, queries = blobs.task(with_extra([1] * 8)), with_extra([50] * 8)
    pool, features = with_extra([40] * 8).plain(slice(None)), queries.plain(slice(None))
    plain, pooled = (method_named("fusion").fit(own) for own in (task, replace(task, unlabelled=pool)))
    backbone = {name: value for name, value in features.items() if "extra" not in name}
    assert pooled.needs_extras(backbone).sum() < 0.8 * plain.needs_extras(backbone).sum()
    right, right_in_full = ((own.scores(features).argmax(1) == queries.labels).sum() for own in (pooled, pooled.full))
    assert right >= right_in_full - 4


def test_folds_share_a_pools_space_but_another_pool_gets_its_own():
    blobs = Blobs(4, noise=1.0)
    task = replace(blobs.task(blobs.support([2] * 4)), unlabelled=pool_of(blobs, [9] * 4))
    fold = replace(task, support=next(iter(task.support.folds()))[0])
    assert space_of(fold) is space_of(task)
    assert len(space_of(replace(task, unlabelled=pool_of(blobs, [5] * 4))).points) == 20


def test_a_fit_repeats_exactly_and_leaves_the_random_state_alone():
    blobs = Blobs(3)
    task = replace(blobs.task(blobs.support([2] * 3)), unlabelled=pool_of(blobs, [20] * 3))
    state, first = torch.get_rng_state(), bytes(method_named("fusion").fit(task))
    assert torch.equal(state, torch.get_rng_state())
    torch.rand(5)
    assert bytes(method_named("fusion").fit(task)) == first
