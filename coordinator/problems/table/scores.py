"""How well models in a table's units predict its rows."""

import numpy as np

from hushnet.protocol.arrays import Array, Arrays

_CLASSIFYING = (
    ("error_rate", "share of rows misclassified"),
    ("held_out_accuracy", "held-out accuracy"),
)
# Each loss's measures, with their labels. The last is `score` on the held-out rows.
MEASURES = {
    "squared": (
        ("absolute_error", "absolute error (target's units)"),
        ("squared_error", "squared error (target's units²)"),
        ("held_out_rmse", "held-out root mean square error (target's units)"),
    ),
    "logistic": _CLASSIFYING,
    "softmax": _CLASSIFYING,
}


def errors(loss: str, rows: Array, models: Array) -> Arrays:
    """Each row's errors. Both arrays end in the features, and then the target or the intercept.

    `rows` is (..., rows, features + 1), and `models` is (..., outputs, features + 1).
    """
    predictions = rows[..., :-1] @ models[..., :-1].mT + models[..., None, :, -1]
    if loss == "squared":
        residuals = predictions[..., 0] - rows[..., -1]
        return {"absolute_error": np.abs(residuals), "squared_error": residuals**2}
    classes = predictions.argmax(axis=-1) if loss == "softmax" else predictions[..., 0] > 0
    return {"error_rate": classes != rows[..., -1]}


def score(loss: str, rows: Array, model: Array) -> float:
    """One model's accuracy, or its root mean square error."""
    found = errors(loss, rows, model)
    if loss == "squared":
        return float(found["squared_error"].mean() ** 0.5)
    return float(1 - found["error_rate"].mean())
