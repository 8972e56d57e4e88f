"""RN50 and logistic regression: python -m benchmarks.plain.probe TRAIN.csv TEST.csv, each of `path` and `label`."""

import sys

import pandas as pd
from sklearn.linear_model import LogisticRegression

from benchmarks.plain.loop import Plain

train, test = map(pd.read_csv, sys.argv[1:])
clip = Plain.named("RN50")
model = LogisticRegression(C=100, max_iter=1000).fit(clip.features(train["path"].tolist()), train["label"])
print(100 * model.score(clip.features(test["path"].tolist()), test["label"]))
