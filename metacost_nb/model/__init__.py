"""`Model`, and the `Predictor` that every kind of model implements."""
