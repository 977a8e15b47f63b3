"""What a summary says about a table's rows and the model fitted to them."""

from typing import Any

from hushnet.coordinator.readers.text import listing
from hushnet.protocol.config.files import TableProblem
from hushnet.protocol.formatting import counted

_OUTCOMES = {
    "held_out": "were held out",
    "filled": "had a missing feature filled in",
    "incomplete": "were left out for a missing value",
    "without_history": "were left out because a lag needs earlier rows",
    "not_reached": "lie beyond the last round",
    "reused": "further uses came from repeating",
}
_TERMS_SHOWN = 20
# When this share of the rows is left out, the summary names the main cause.
_MANY = 0.25


def describe(
    table: TableProblem, file: str, found: dict[str, Any], unfinished: bool, at_edge: bool
) -> list[str]:
    counts, model = found["table"], found["model"]
    what = f"observations in the {counts['rows']:,} rows" if table.sites else "rows"
    notes = [
        f"{'The full run would use' if unfinished else 'Used'} {counts['used']:,} of the "
        f"{counts['observations']:,} {what} of {file}"
        + "".join(
            f"; {counts[key]:,} {outcome}" for key, outcome in _OUTCOMES.items() if counts[key]
        )
        + f". Missing values: {counts['missing_values']:,}."
    ]
    if counts["incomplete"] > _MANY * counts["observations"]:
        column, count = next(iter(counts["missing_by_column"].items()))
        notes.append(
            f"The column {column!r} has the most missing ({count:,}). To keep more rows, leave "
            'such a feature out, or set on_missing = "mean".'
        )
    if table.features is None and counts["unused_columns"]:
        notes.append(f"Not used, as they hold no numbers: {listing(counts['unused_columns'])}.")
    notes.append(f"The agents' mean model: {_formula(table, model)}")
    if table.loss != "squared":
        notes.append(f"It misclassifies {model['error_rate']:.1%} of the rows used.")
    else:
        free = ", without constraints," if table.constraints else ""
        notes.append(
            f"Its RMS error on those rows is {model['rmse']:.4g}. Least squares in hindsight"
            f"{free} has {model['hindsight_rmse']:.4g}."
        )
    if "held_out_accuracy" in model:
        notes.append(f"Its accuracy on the held-out rows is {model['held_out_accuracy']:.1%}.")
    if "held_out_rmse" in model:
        notes.append(f"Its RMS error on the held-out rows is {model['held_out_rmse']:.4g}.")
    for constraint in model["constraints"]:
        bounds = [f"{k} {constraint[k]:g}" for k in ("min", "max") if constraint[k] is not None]
        notes.append(
            f"Constraint: {constraint['of']} is {constraint['value']:.4g} ({', '.join(bounds)})."
        )
    if at_edge:
        notes.append("Most agents are at the edge of the decision set. Raise problem.radius.")
    return notes


def _formula(table: TableProblem, model: dict[str, Any]) -> str:
    if table.loss == "softmax":
        classes, features = list(model["intercept"]), counted(len(model["coefficients"]), "feature")
        return f"{table.target} is one of {listing(classes, 10)}, from {features}"
    terms = [f"{value:.4g}·{name}" for name, value in model["coefficients"].items()]
    if len(terms) > _TERMS_SHOWN:
        terms[_TERMS_SHOWN:] = ["…"]
    if table.intercept:
        terms.insert(0, f"{model['intercept']:.6g}")
    predicted = f"log-odds of {table.target}" if table.loss == "logistic" else table.target
    return f"{predicted} = " + " + ".join(terms).replace("+ -", "− ")
