"""Writing a model file that later releases must read, with a record of what the model said."""

import json

import pandas as pd
from model_zoo import answers, digest

import cyboost


def freeze(model, rows, path, attributes=()):
    """Write `path` as .cyboost and .json. A file that is there already is never replaced."""
    if isinstance(rows, pd.DataFrame):
        rows = json.loads(rows.to_json(orient="records", date_format="iso"))
    record = {"rows": rows, "answers": answers(model, rows), "nodes": digest(model)}
    if attributes:
        record["attributes"] = {name: getattr(model, name) for name in attributes}
    with path.with_suffix(".json").open("x") as file:
        print(json.dumps(record, default=lambda array: array.tolist()), file=file)
    cyboost.save(model, path.with_suffix(".cyboost"))
