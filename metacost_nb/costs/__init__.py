"""The forms that costs take, the prediction of least risk, and the cost of predictions."""
