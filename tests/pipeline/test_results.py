import io

import pandas as pd
import pytest
import torch

from traitshot import FewShotClassifier
from traitshot.methods.head_files import read_head


def test_the_pipeline_the_command_and_the_api_agree(first_run, classifier, cli, tiny, tmp_path):
    artifacts, llm = first_run.folder / "artifacts", first_run.llm
    staged = pd.read_parquet(artifacts / "predictions.parquet")
    paths = [first_run.data / path for path in staged["path"]]
    settings = ["-S", "extra_encoders=[]", "-S", f"llm.api_base={llm.api_base}"]
    cli("fit", first_run.data, "-o", tmp_path, "--shots", 16, "--backbone", tiny, "--llm", llm.model, *settings)
    api = classifier(shots=16, llm=llm.model, settings={"llm.api_base": llm.api_base}).fit(first_run.data)
    for table in (
        pd.read_csv(io.StringIO(cli("predict", tmp_path, *paths).out)).replace({"'=1+1": "=1+1"}),
        api.predict_table(paths),
        FewShotClassifier.load(artifacts / "model").predict_table(paths),
    ):
        assert table["label"].tolist() == staged["predicted"].tolist()
        assert table["confidence"].tolist() == pytest.approx(staged["confidence"].tolist(), abs=1e-3)


def test_the_same_seed_trains_the_same_weights(first_run, classifier):
    llm, staged = first_run.llm, read_head(first_run.folder / "artifacts/bct.safetensors", "bct")
    again = classifier("bct", shots=16, llm=llm.model, settings={"llm.api_base": llm.api_base}).fit(first_run.data)
    torch.testing.assert_close(again.model_.head.state, staged.state, atol=1e-4, rtol=0)
