"""A student beside its teacher, and beside the same network taught by the labels alone.

    python -m benchmarks.student accuracy FOLDER DATA...   # leaves each set's teacher and student in FOLDER
    python -m benchmarks.student speed FOLDER DATA...      # times those, on a quiet machine

The teacher has 4 labels a class, and the other training photos are its pool and the student's pile.
"""

import argparse
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch.nn import functional as F

from benchmarks.encoded import MOST_QUERIES, SAMPLED_QUERIES, print_table
from benchmarks.speed.runtimes import seconds_a_photo
from benchmarks.speed.timing import empty_store, fastest, run, some_photos
from traitshot.config.settings import Settings
from traitshot.core.features import gathered, plain_view
from traitshot.core.metrics import calibration_error
from traitshot.data.index import index_data
from traitshot.data.reader import DataReader
from traitshot.data.splits import is_training, query_set
from traitshot.encoders.runtime import Runtime
from traitshot.encoders.small import STATISTICS
from traitshot.methods.student.fit import fit_student
from traitshot.methods.student.head import StudentHead
from traitshot.model.distilling import VIEWS, distil
from traitshot.model.export import export_onnx
from traitshot.model.fitting import fit_model
from traitshot.model.model import Model
from traitshot.model.pool import Pool
from traitshot.model.prediction import predict, prediction_table, unknown_threshold

SHOTS, TIMED_PHOTOS, RIVAL_PHOTOS = 4, 160, 32
TITLES = {
    "accuracy": f"A student of the default model with {SHOTS} labels a class and a pile, on test photos (one draw)",
    "speed": "A student's speed, from files to answers",
}

IN_ONNX_RUNTIME = """
import os, sys
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy, onnxruntime
onnxruntime.InferenceSession(sys.argv[1]).run(None, {"pixels": numpy.zeros((1, 480, 640, 3), "uint8")})
"""


def accuracy(data: Path, folder: Path, others: list[Path]) -> dict[str, float]:
    """On test photos. The photos of the `others` are of no known class."""
    images, read, runtime = index_data(data).images, DataReader(data), Runtime.choose()
    queries = query_set(images)
    training = images[is_training(images) & ~images["path"].isin(queries["path"])]
    queries = queries.sort_values("digest")[: SAMPLED_QUERIES if len(queries) > MOST_QUERIES else None]
    pile = training[["path", "digest", "picture"]]
    teacher = fit_model(training, read, Settings(shots=SHOTS), (pile, read))
    labelled, start = teacher.has_seen(training), time.process_time()
    student = distil(teacher, Pool(pile[~labelled], read), runtime)
    seconds = time.process_time() - start
    teacher.save(folder / "teacher")
    student.save(folder / "student")

    paths, actual = queries["path"].tolist(), pd.Index(teacher.labels).get_indexer(pd.Index(queries["label"]))
    taught, own = (predict(model, paths, read, runtime, keep=True) for model in (teacher, student))
    alone = _from_labels(student, training[labelled], paths, read)
    strangers = [str(photo) for other in others for photo in some_photos(other, 50)]
    familiarity = predict(student, strangers, DataReader(Path()), runtime).familiarity
    export_onnx(student, file := folder / "student.onnx")
    assert student.manifest.agreement
    return {
        "photos in the pile": student.manifest.unlabelled,
        "teacher's accuracy, %": 100 * np.mean(taught.classes[:, 0] == actual),
        "student's accuracy, %": 100 * np.mean(own.classes[:, 0] == actual),
        "the same network from the labels alone, %": 100 * np.mean(alone == actual),
        "agreement that `distil` printed, %": student.manifest.agreement.share,
        "agreement on test photos, %": 100 * np.mean(own.classes == taught.classes),
        "teacher's calibration error": calibration_error(taught.probabilities[:, 0], taught.classes[:, 0] == actual),
        "student's calibration error": calibration_error(own.probabilities[:, 0], own.classes[:, 0] == actual),
        "known photos rejected, %": 100 * np.mean(own.familiarity < unknown_threshold(student)),
        "other sets' photos rejected, %": 100 * np.mean(familiarity < unknown_threshold(student)),
        "core-seconds to distil, after the teacher's encoding": seconds,
        "exported file, MB": file.stat().st_size / 1e6,
        "memory of a Python process that runs it, MB": 1000
        * run(sys.executable, "-c", IN_ONNX_RUNTIME, file).gigabytes,
    }


def speed(data: Path, folder: Path, scratch: Path | None) -> dict[str, float]:
    """From files to answers, with nothing stored and the models loaded."""
    photos, runtime, times = some_photos(data, TIMED_PHOTOS), Runtime.choose(), {}
    for name, tries in (("teacher", 1), ("student", 3)):
        answer = partial(prediction_table, Model.load(folder / name), read=DataReader(Path()), runtime=runtime)
        for encoder in answer.args[0].extractor(runtime).encoders:
            encoder.encode(torch.zeros(8, *[encoder.spec.preprocessing.size] * 2, 3, dtype=torch.uint8))
        with empty_store():
            times[name] = fastest(partial(answer, list(map(str, photos))), tries) / len(photos)
    if scratch:
        times["fastest runtime on SigLIP 2"] = min(seconds_a_photo(photos[:RIVAL_PHOTOS], scratch).values())
    ratios = {
        f"times as fast as the {name}": own / times["student"] for name, own in times.items() if name != "student"
    }
    return {f"{name}, ms a photo": 1000 * own for name, own in times.items()} | ratios


def _from_labels(student: Model, labelled: pd.DataFrame, paths: list[str], read: DataReader) -> np.ndarray:
    extractor, labels = student.extractor(Runtime.choose()), list(map(student.labels.index, labelled["label"]))
    support = gathered(extractor.features(labelled["path"].tolist(), read, VIEWS), len(labelled))
    state, _ = fit_student(support[STATISTICS], F.one_hot(torch.tensor(labels)).float(), torch.arange(len(labels)))
    queries = plain_view(gathered(extractor.features(paths, read), len(paths)))
    return StudentHead(state).scores(queries).argmax(1).numpy()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["accuracy", "speed"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--no-rivals", action="store_true", help="do not time SigLIP 2 in other runtimes")
    given, columns = parser.parse_args(), {}
    with tempfile.TemporaryDirectory() as scratch:
        for data in given.data:
            folder, others = given.folder / data.name, [other for other in given.data if other != data]
            if given.part == "accuracy":
                folder.mkdir(parents=True, exist_ok=True)
                columns[data.name] = accuracy(data, folder, others)
            else:
                columns[data.name] = speed(data, folder, None if given.no_rivals else Path(scratch))
    print_table(TITLES[given.part], pd.DataFrame(columns).map(lambda figure: f"{round(figure, 1):g}").rename_axis(""))


if __name__ == "__main__":
    main()
