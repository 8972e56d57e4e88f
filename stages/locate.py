"""Score the queries' patches and list their finds, if the model has a detector."""

from stages.stage import ARTIFACTS, leave_unused, read, read_json, run, write
from traitshot.config.settings import Settings


def locate(settings: Settings) -> None:
    if not read_json("model/model")["detector"]:
        return leave_unused("query_patches.safetensors", "finds.parquet")
    import safetensors.torch

    from traitshot.data.reader import DataReader
    from traitshot.encoders.runtime import Runtime
    from traitshot.model.locating import finds_table, scans, scores_of
    from traitshot.model.model import Model

    model, paths = Model.load(ARTIFACTS / "model"), read("queries")["path"].tolist()
    found = list(scans(model, paths, DataReader(settings.data), Runtime.of(settings), keep=True))
    safetensors.torch.save_file(scores_of(found), ARTIFACTS / "query_patches.safetensors")
    return write("finds", finds_table(model, paths, found))


if __name__ == "__main__":
    run(locate)
