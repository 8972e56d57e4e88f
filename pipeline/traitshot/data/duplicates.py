"""Which copies of a picture to drop, so that none is counted twice or seen both in training and in a test."""

import pandas as pd

# A picture stays in the first of these splits that has it.
PRECEDENCE = {"test": 0, "train": 1, "": 1, "val": 2}


def duplicate_reasons(images: pd.DataFrame) -> dict[int, str]:
    """Row number to the reason for dropping it, which names its twin. Test rows are never dropped.

    `images` has the columns `path`, `label`, `split` and `picture`.
    """
    repeated = images[images.duplicated("picture", keep=False)].sort_values(["path", "label"], kind="stable")
    groups: dict[str, list] = {}
    for copy in repeated.itertuples():
        groups.setdefault(str(copy.picture), []).append(copy)
    reasons = {}
    for copies in groups.values():
        first = min(copies, key=lambda copy: PRECEDENCE[copy.split])
        peers = {copy.label: copy for copy in copies if PRECEDENCE[copy.split] == PRECEDENCE[first.split]}
        for copy in copies:
            if copy.split == "test":
                continue
            rival = next((peer for label, peer in peers.items() if label != copy.label), None)
            if first.split == "test":
                reasons[copy.Index] = f"same picture as the test image {first.path}"
            elif rival:
                reasons[copy.Index] = f"same picture as {rival.path}, which is labelled {rival.label!r}"
            elif copy is not first:
                reasons[copy.Index] = f"same picture as {first.path}"
    return reasons
