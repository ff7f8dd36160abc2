"""The ``split`` section of a study."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ModelWrapValidatorHandler, PositiveInt, model_validator

from selectbench.config.data import Source
from selectbench.config.section import Fraction, Section
from selectbench.errors import format_list

MAX_OUTER_SPLITS = 10_000
MAX_INNER_FOLDS = 1_000

_KEYS_BY_SPLIT_KIND = {
    "holdout": {"test_size"},
    "kfold": {"folds", "repeats", "assignment"},
    "subsample": {"test_size", "repeats"},
    "site": set(),
    "replicate": {"test_size"},
    "given": {"path"},
}
_SPLIT_DEFAULTS: dict[str, dict[str, Any]] = {
    "subsample": {"test_size": 0.3, "repeats": 20},
    "replicate": {"test_size": 0.5},
    "given": {"path": "folds.csv"},
}


class SplitConfig(Section):
    """``model_fields_set`` holds only the keys that the user gave.

    Attributes
    ----------
    assignment : ``seeded`` derives the folds from the study's seed. ``sklearn`` takes them from
        scikit-learn's ``RepeatedStratifiedKFold``, with ``random_state`` 0, 1, ... by repeat.
    path : under ``given``, a table with the columns ``id``, ``fold`` and optionally ``repeat``.
    """

    kind: Literal["holdout", "kfold", "subsample", "site", "replicate", "given"] = "kfold"
    folds: int = Field(default=5, ge=2)
    repeats: PositiveInt = 1
    test_size: Fraction = 0.2
    inner_folds: int = Field(default=5, ge=3, le=MAX_INNER_FOLDS)
    assignment: Literal["seeded", "sklearn"] = "seeded"
    path: Source | None = None

    def count_splits(self, sites: int, replicates: int) -> int:
        """Return the number of splits, including the final one, unless ``kind`` is ``given``."""
        if self.kind == "given":
            raise ValueError("kind 'given' needs its file: call resampling.splits.count_splits")
        outer = {"holdout": 0, "kfold": self.folds, "site": sites, "replicate": replicates}
        return outer.get(self.kind, 1) * self.repeats + 1

    def files(self) -> list[Path]:
        """Return the path of the given folds, unless there is none or they are a DataFrame."""
        return [self.path] if isinstance(self.path, Path) else []

    @model_validator(mode="wrap")
    @classmethod
    def _apply_kind_defaults(cls, values: Any, handler: ModelWrapValidatorHandler[Self]) -> Self:
        values = {"kind": values} if isinstance(values, str) else values
        if not isinstance(values, dict):
            return handler(values)
        defaults = _SPLIT_DEFAULTS.get(str(values.get("kind")), {})
        config = handler(defaults | values)
        config.model_fields_set.intersection_update(values)
        config._check_keys()
        return config

    def _check_keys(self) -> None:
        for key, field in type(self).model_fields.items():
            kinds = [kind for kind, keys in _KEYS_BY_SPLIT_KIND.items() if key in keys]
            if kinds and self.kind not in kinds and getattr(self, key) != field.default:
                raise ValueError(
                    f"{key!r} does not apply to {self.kind!r}, only to {format_list(kinds)}."
                )
        if self.kind == "given" and self.path is None:
            raise ValueError("kind 'given' needs 'path', a table with the columns id and fold.")
        split_count = self.repeats * (self.folds if self.kind == "kfold" else 1)
        if split_count > MAX_OUTER_SPLITS:
            raise ValueError(
                f"a study has at most {MAX_OUTER_SPLITS:,} outer splits, got {split_count:,}. "
                "Lower 'repeats' or 'folds'."
            )
