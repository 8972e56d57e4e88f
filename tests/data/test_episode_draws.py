import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from traitshot.data.episodes import draw_episodes, draw_fitting

repeatable = settings(derandomize=True, max_examples=40, deadline=None, database=None)
seeds = st.integers(0, 1000)


@st.composite
def uneven_labels(draw):
    sizes = draw(st.lists(st.integers(2, 9), min_size=2, max_size=6))
    return torch.tensor(draw(st.permutations([label for label, size in enumerate(sizes) for _ in range(size)])))


@st.composite
def shapes(draw):
    """Labels, and the ways, shots and queries of episodes that they can fill."""
    labels = draw(uneven_labels())
    sizes = labels.bincount().tolist()
    shots = draw(st.integers(1, min(sizes) - 1))
    return labels, draw(st.integers(1, len(sizes))), shots, draw(st.integers(1, min(sizes) - shots))


def drawn(labels, ways, shots, queries, seed):
    return draw_episodes(labels, 5, ways, shots, queries, torch.Generator().manual_seed(seed))


@repeatable
@given(shapes(), seeds)
def test_any_episode_is_balanced_rightly_labelled_and_uses_no_image_twice(shape, seed):
    labels, ways, shots, queries = shape
    tasks, answers = drawn(*shape, seed)
    for classes, support, asked, answer in zip(*tasks, answers, strict=True):
        assert len(classes.unique()) == ways
        assert labels[support].tolist() == [[label] * shots for label in classes.tolist()]
        assert labels[asked].equal(classes[answer])
        assert answer.bincount().tolist() == [queries] * ways
        assert len(torch.cat([support.flatten(), asked]).unique()) == ways * (shots + queries)


@repeatable
@given(shapes(), seeds)
def test_more_shots_only_add_to_the_support(shape, seed):
    labels, ways, shots, queries = shape
    one, more = (drawn(labels, ways, count, queries, seed) for count in (1, shots))
    assert one.tasks.classes.equal(more.tasks.classes)
    assert one.tasks.queries.equal(more.tasks.queries)
    assert one.tasks.support.equal(more.tasks.support[..., :1])


@repeatable
@given(uneven_labels(), seeds)
def test_training_episodes_shrink_to_a_small_data_set(labels, seed):
    sizes = labels.bincount().tolist()
    tasks, _ = draw_fitting(labels, 3, 20, torch.Generator().manual_seed(seed))
    assert tasks.support.shape == (3, len(sizes), 1)
    assert tasks.queries.shape == (3, len(sizes) * (min(sizes) - 1))
