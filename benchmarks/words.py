"""What the words are worth, beside their controls: python -m benchmarks.words DATA[=TRAITS]... [--tuning] [--llm MODEL]

With --tuning, the training photos outside the support set stand in for the queries.
"""

import random
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd
import torch
import typer
from sklearn.metrics import roc_auc_score
from torch import Tensor

from benchmarks.encoded import Encoded
from traitshot.config.settings import LLMSettings, Settings, TraitSettings
from traitshot.data.support import Support
from traitshot.methods.task import Task
from traitshot.model.fitting import fit_head, task_of
from traitshot.model.wording import judge_words
from traitshot.traits.preparing import prepare_traits
from traitshot.traits.properties import choose_by_cosine
from traitshot.traits.rows import own_traits
from traitshot.traits.scoring import class_scores
from traitshot.traits.sources.ablation import descriptions_for, shuffled
from traitshot.traits.sources.builtin import bank_rows
from traitshot.traits.summary import Traits

SEEDS, SHOTS, JUDGING_SHOTS, FIRST = range(1, 6), (1, 4, 16), 4, 3

Figure = tuple[str, float]


def random_words(descriptions: pd.DataFrame) -> pd.DataFrame:
    """Each phrase is replaced by as many words, drawn from the bank's vocabulary."""
    words, generator = sorted({word for row in bank_rows() for word in row.text.split()}), random.Random(0)
    return descriptions.assign(
        text=[" ".join(generator.sample(words, len(text.split()))) for text in descriptions["text"]]
    )


CONTROLS: dict[str, Callable[[pd.DataFrame], pd.DataFrame]] = {
    "own traits": lambda descriptions: descriptions,
    "no traits": lambda descriptions: descriptions[:0],
    "swapped traits": shuffled,
    "random words": random_words,
}


def conditions(data: Encoded, llm: str | None) -> dict[tuple[str, str], Traits]:
    """The words under each kind of name and each control."""
    given = descriptions_for(data.classes, data.settings)
    codes = data.classes.assign(name=[f"C{number:02d}" for number in range(data.ways)], dataset="")
    tables = {control: changed(given) for control, changed in CONTROLS.items()}
    if llm:
        tables["the LLM's traits"] = descriptions_for(data.classes, Settings(llm=LLMSettings(model=llm)))
    return {
        (names, control): prepare_traits(classes, table, data.settings)
        for names, classes in {"names": data.classes, "codes": codes}.items()
        for control, table in tables.items()
    }


def judging(traits: Traits, support: Support, names: str) -> Iterator[Figure]:
    """Every class ranks the phrases of all classes, without being told whose they are."""
    pool, classes = own_traits(traits.descriptions, traits.classes), traits.classes
    written = torch.tensor(pool["owner"].tolist()) == torch.arange(len(classes))[:, None]
    scores = class_scores(pool["text"], traits.embeddings, support, classes)
    yield f"first {FIRST} written for the class, {names}", _share(written.gather(1, scores.topk(FIRST).indices))
    areas = [roc_auc_score(truth, own) for truth, own in zip(written, scores, strict=True)]
    yield f"AUROC against other classes' phrases, {names}", _share(torch.tensor(areas))
    if names == "names":
        means = support.class_means(support.features["embedding"][:, 0])
        paper, _ = choose_by_cosine(traits.clusters, traits.embeddings["embedding"], classes, means, FIRST, FIRST)
        found = paper.groupby("label").head(FIRST).merge(pool, on=["label", "text"])
        yield f"first {FIRST} written for the class, Eq. 4", 100 * len(found) / FIRST / len(classes)


def figures(
    data: Encoded, words: dict[tuple[str, str], Traits], shots: int, seed: int, tuning: bool
) -> Iterator[Figure]:
    by_class = data.shuffled(seed)
    support = data.task(torch.cat([rows[:shots] for rows in by_class])).support
    queries = torch.cat([rows[shots:] for rows in by_class]) if tuning else data.queries
    photos = data.take(queries)

    def accuracy(method: str, task: Task, title: str) -> Iterator[Figure]:
        head = fit_head(method, task)
        yield f"{method}, {title}", _share(head.scores(photos).argmax(1) == data.labels[queries])
        if method == "fusion" and title in ("names, own traits", "names, swapped traits"):
            verdict = judge_words(head, task)[1]
            yield f"verdict, {title}: traits' weight", 100 * (verdict.traits_weight or 0)
            yield f"verdict, {title}: classes contradicted", 100 * len(verdict.contradicted) / data.ways
            yield f"verdict, {title}: fits that name any", 100 * bool(verdict.contradicted)

    for (names, control), traits in words.items():
        task = task_of(support, traits, data.settings)
        yield from accuracy("fusion", task, f"{names}, {control}")
        if names == "names":
            yield from accuracy("traits", task, control)
        if (shots, control) == (JUDGING_SHOTS, "own traits"):
            yield from judging(traits, support, names)
    yield from accuracy("linear_probe", replace(task, texts={}), "plain views")


def _share(hits: Tensor) -> float:
    return 100 * float(hits.float().mean())


def main(sets: list[str], tuning: bool = False, llm: str | None = None, shots: list[int] = SHOTS) -> None:  # type: ignore[assignment]
    rows = []
    for path, _, file in (entry.partition("=") for entry in sets):
        settings = Settings(descriptions=Path(file) if file else None, traits=TraitSettings(clusters="paper"))
        data = Encoded.of(Path(path), settings)
        words = conditions(data, llm)
        for count in shots:
            for seed in SEEDS:
                rows += [(count, *figure, data.name) for figure in figures(data, words, count, seed, tuning)]
    table = pd.DataFrame(rows, columns=["shots", "figure", "percent", "data"])
    table = table.pivot_table("percent", ["shots", "figure"], "data")
    print(table.assign(mean=table.mean(axis=1)).round(1).to_string())


if __name__ == "__main__":
    typer.run(main)
