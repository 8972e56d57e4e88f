"""The stages of the ECER-FSL pipeline. A plain `dvc repro` never starts them."""
