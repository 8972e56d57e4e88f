import hashlib

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from traitshot.core.errors import TraitshotError
from traitshot.data.splits import query_set, support_set

repeatable = settings(derandomize=True, max_examples=25, deadline=None, database=None)
class_sizes = st.lists(st.integers(1, 14), min_size=1, max_size=4)
seeds = st.integers(0, 1000)


def photos(sizes, split="", salt=0):
    paths = [(f"{split}/c{label}/{n}", f"c{label}") for label, size in enumerate(sizes) for n in range(size)]
    rows = [(path, label, split, hashlib.sha256(f"{salt}{path}".encode()).hexdigest()) for path, label in paths]
    return pd.DataFrame(rows, columns=["path", "label", "split", "digest"])


def digests(table):
    return set(table["digest"])


@repeatable
@given(class_sizes, seeds)
def test_each_class_keeps_half_for_support_and_has_a_query(sizes, salt):
    images = photos(sizes, salt=salt)
    queries, support = query_set(images), support_set(images, "all", 1)
    assert digests(support) == digests(images) - digests(queries)
    for label, size in enumerate(sizes):
        assert min(1, size - 1) <= (queries["label"] == f"c{label}").sum() <= size / 2


@repeatable
@given(class_sizes, seeds, seeds)
def test_every_seed_leaves_the_same_queries_out_of_the_support(sizes, salt, seed):
    images = photos(sizes, salt=salt)
    queries = digests(query_set(images))
    assert digests(images) - digests(support_set(images, "all", seed)) == queries
    assert not digests(support_set(images, 1, seed)) & queries


def test_about_three_photos_in_ten_are_queries():
    assert len(query_set(photos([2000]))) == pytest.approx(600, abs=60)


@repeatable
@given(seeds)
def test_a_new_photo_moves_no_other(salt):
    before, after = photos([80, 80], salt=salt), photos([81, 80], salt=salt)
    assert digests(query_set(after)) & digests(before) == digests(query_set(before))
    assert digests(support_set(after, 8, 1)) & digests(before) <= digests(support_set(before, 8, 1))


@repeatable
@given(seeds, st.integers(1, 7), st.booleans())
def test_fewer_shots_are_a_subset_of_more(seed, shots, hold_out):
    images = photos([16, 30])
    few, more = (support_set(images, count, seed, hold_out=hold_out) for count in (shots, shots + 1))
    assert digests(few) < digests(more)
    assert few["label"].tolist() == ["c0"] * shots + ["c1"] * shots


@repeatable
@given(class_sizes, seeds)
def test_names_and_row_order_do_not_matter(sizes, seed):
    images = photos(sizes)
    shuffled = images.sample(frac=1, random_state=seed).assign(path=[str(n) for n in range(len(images))])
    assert support_set(shuffled, 1, seed)["digest"].equals(support_set(images, 1, seed)["digest"])
    assert query_set(shuffled)["digest"].equals(query_set(images)["digest"])


def test_the_seed_changes_the_shots():
    images = photos([50])
    assert digests(support_set(images, 4, 1)) != digests(support_set(images, 4, 2))


def test_without_holding_out_the_queries_come_last():
    images = photos([20])
    pool = support_set(images, "all", 3)
    assert support_set(images, len(pool), 3, hold_out=False).equals(pool)
    assert digests(support_set(images, "all", 3, hold_out=False)) == digests(images)


@pytest.mark.parametrize("hold_out", [True, False])
def test_given_splits_are_respected(hold_out):
    train, val, test = (photos([5, 5], split) for split in ("train", "val", "test"))
    images = pd.concat([test, val, train])
    assert query_set(images).equals(test.sort_values(["label", "digest"], ignore_index=True))
    assert digests(support_set(images, "all", 1, hold_out=hold_out)) == digests(train)


def test_too_few_images_names_the_classes_their_counts_and_the_fix():
    images = pd.concat([photos([9, 3, 2], "train"), photos([1], "test")])
    with pytest.raises(TraitshotError, match=r"4 shots: 'c2' has 2, 'c1' has 3\. Use shots=all, or shots=2 or"):
        support_set(images, 4, 1)
    with pytest.raises(TraitshotError, match="once the queries are held out: 'c0' has 1"):
        support_set(photos([2]), 2, 1)


def test_a_class_only_in_the_test_split_is_named():
    with pytest.raises(TraitshotError, match="'c1' has test images but none for training"):
        support_set(pd.concat([photos([2], "train"), photos([1, 1], "test")]), "all", 1)
