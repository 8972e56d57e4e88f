"""A classifier: fitting, calibrating, saving, predicting, explaining and exporting it."""
