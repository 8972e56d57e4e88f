from dataclasses import replace

import pytest
import torch

from tests.ecer.toys import RUNTIME, TOY, toy_classes, toy_training
from traitshot.config.settings import FusionSettings
from traitshot.core.errors import TraitshotError
from traitshot.data.episodes import draw_episodes
from traitshot.methods.ecer.evaluation.episodes import evaluate_episodes, predict_episodes
from traitshot.methods.ecer.network.encoding import encoded

LABELS = torch.tensor([2, 0, 1, 3] * 6 + [1] * 9)


def draw(labels=LABELS, count=200, ways=3, shots=2, queries=4, seed=0):
    return draw_episodes(labels, count, ways, shots, queries, torch.Generator().manual_seed(seed))


@pytest.fixture
def novel(trained):
    images, semantics = toy_classes(3, 12)
    return encoded(images, trained.backbone, 2, RUNTIME).features, semantics, draw(images.labels, 100, 5, 1)


def test_an_episode_holds_distinct_images_of_its_own_classes():
    (classes, support, queries), answers = draw()
    assert (LABELS[support] == classes[..., None]).all()
    assert (LABELS[queries] == classes.gather(1, answers)).all()
    assert all(own.bincount().tolist() == [4, 4, 4] for own in answers)
    assert all(len(rows.unique()) == 18 for rows in torch.cat([support.flatten(1), queries], 1))
    assert len(support.unique()) == len(LABELS)


def test_a_query_s_place_says_nothing_of_its_class():
    assert all(place.bincount().min() > 40 for place in draw().answers.T)


def test_a_seed_fixes_the_queries_for_any_number_of_shots():
    assert torch.equal(draw(shots=1).tasks.queries, draw(shots=2).tasks.queries)
    assert not torch.equal(draw(seed=1).tasks.queries, draw().tasks.queries)


@pytest.mark.parametrize(("change", "message"), [({"ways": 5}, "there are 4"), ({"shots": 3}, "smallest class has 6")])
def test_episodes_that_the_data_cannot_fill_are_refused(change, message):
    with pytest.raises(TraitshotError, match=message):
        draw(**change)


def test_query_labels_cannot_reach_a_prediction(trained, novel):
    """Queries swapped for images of other classes get the predictions that those images get anywhere."""
    features, semantics, (tasks, answers) = novel
    everyone = tasks._replace(queries=torch.arange(96).expand(100, -1))
    of_image = predict_episodes(trained, features, semantics, everyone, FusionSettings())["ecer"]
    for queries in (tasks.queries, tasks.queries.roll(1, 0), tasks.queries[:, :1]):
        found = predict_episodes(trained, features, semantics, tasks._replace(queries=queries), FusionSettings())
        assert torch.equal(found["ecer"], of_image.gather(1, queries))

    # With other answers the predictions stay, so the accuracies under all five shifts add up to exactly 100.
    shifted = (novel[2]._replace(answers=(answers + shift) % 5) for shift in range(5))
    metrics = [evaluate_episodes(trained, features, semantics, own, FusionSettings()) for own in shifted]
    assert sum(own["ecer"]["accuracy"] for own in metrics) == pytest.approx(100, abs=0.03)


def test_only_support_images_meet_semantics_and_each_of_them_once(trained, novel):
    features, semantics, _ = novel
    tasks = draw(torch.arange(96) // 8, 6, 5, 1).tasks
    seen = []
    with trained.pvsa.register_forward_hook(lambda module, inputs, output: seen.append(inputs[2][0])):
        predict_episodes(trained, features, semantics, tasks, FusionSettings())
    assert torch.equal(torch.cat(seen), features["map1"][tasks.support.unique()])


def test_true_words_beat_the_prototype_baseline_and_false_ones_do_not(trained, novel):
    features, semantics, episodes = novel
    true, false = (
        evaluate_episodes(trained, features, words, episodes, FusionSettings())
        for words in (semantics, semantics.roll(1, 0))
    )
    assert true["prototype"] == false["prototype"]
    assert true["ecer"]["accuracy"] - 3 > true["prototype"]["accuracy"] > false["ecer"]["accuracy"]


def test_pvsa_learns_to_read_the_words_without_the_shortcut(novel):
    finetune = replace(TOY.finetune, steps=50, learning_rate=0.01)
    network = toy_training(replace(TOY, pvsa=replace(TOY.pvsa, shortcut=False), finetune=finetune))[0]
    features, semantics, episodes = novel
    true, false = (
        evaluate_episodes(network, features, words, episodes, FusionSettings())["ecer"]["accuracy"]
        for words in (semantics, semantics.roll(1, 0))
    )
    assert true > false + 10
