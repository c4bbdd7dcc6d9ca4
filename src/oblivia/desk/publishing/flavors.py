"""The file by which MLflow loads a model, for the kinds whose export is a library's own file."""

from pathlib import Path

from oblivia.assets.model.exports.card import Card, model_path
from oblivia.core.records import to_json

_BOOSTERS = {"lightgbm": "lightgbm.basic.Booster", "xgboost": "xgboost.core.Booster"}


def describe_for_mlflow(folder: Path, card: Card) -> None:
    if (library := card.settings.model) in _BOOSTERS:
        data = model_path(folder, card).name
        flavors = {
            library: {"data": data, "model_class": _BOOSTERS[library]},
            "python_function": {"data": data, "loader_module": f"mlflow.{library}"},
        }
        (folder / "MLmodel").write_bytes(to_json({"flavors": flavors}, indent=2))  # JSON is YAML too.
