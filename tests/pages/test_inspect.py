import pandas as pd
import pytest

from traitshot.model.evidence import Trait
from traitshot.model.model import Model


def test_a_saved_model_shows_its_traits_with_their_scores(cli, awkward_model, tmp_path):
    model = Model.load(awkward_model)
    model.manifest.classes[-1].traits = [Trait(text="pale\x1b[2J", score=-0.25), Trait(text="=wide")]
    model.save(tmp_path)
    options = ["inspect", "traits", "--model", tmp_path, "--class", "Sky Blue"]
    assert cli(*options).out.splitlines()[2].split() == ["sky_blue", "pale", "[2J", "-0.250"]
    assert cli(*options, "--csv").out.splitlines()[::2] == ["label,text,score", "sky_blue,'=wide,"]


def test_the_unlabelled_table_is_shown_or_its_absence_is_explained(cli, tmp_path):
    pd.DataFrame().to_parquet(file := tmp_path / "unlabelled.parquet")
    with pytest.raises(SystemExit, match="no unlabelled photos"):
        cli("inspect", "unlabelled", "--artifacts", tmp_path)
    pd.DataFrame({"method": ["fusion"], "pool": [50]}).to_parquet(file)
    assert cli("inspect", "unlabelled", "--artifacts", tmp_path, "--csv").out == "method,pool\nfusion,50\n"
