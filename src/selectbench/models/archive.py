"""The saved model's file: a zip of ``model.json`` and, for trees, NumPy arrays.

Loading it executes nothing. Every release must read every earlier format, so JSON keys and member
names are literals here, independent of the attribute names of any class.
"""

import json
import zipfile
import zlib
from pathlib import Path
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from selectbench import __version__
from selectbench.cohort.profile import NumericProfile
from selectbench.errors import InputError
from selectbench.forests.ensemble import TreeEnsemble
from selectbench.models.calibration import PlattScaling
from selectbench.models.pipeline import Pipeline
from selectbench.models.predictor import (
    FunctionScore,
    LinearScore,
    Link,
    PointsScore,
    Predictor,
    Score,
)
from selectbench.models.saved import SavedModel
from selectbench.models.splines import SplineBasis
from selectbench.preprocessing.encoder import Encoder
from selectbench.preprocessing.preprocessor import Preprocessor
from selectbench.store import StrPath, write_atomically
from selectbench.tasks import TASKS

FORMAT_VERSION = 2
FILE_NAME = "model.zip"


def save_model(model: SavedModel, path: StrPath) -> None:
    """Write ``model`` to ``path``. The same model always gives the same bytes."""
    score = model.pipeline.predictor.score
    if isinstance(score, FunctionScore):
        raise TypeError(f"model {model.model_label!r} is a plug-in, which cannot be saved.")
    text = json.dumps(_serialise_model(model), indent=1, ensure_ascii=False, allow_nan=False)
    with write_atomically(path) as temporary_path, zipfile.ZipFile(temporary_path, "w") as archive:
        archive.writestr(_make_member("model.json"), text)
        if isinstance(score, TreeEnsemble):
            _write_trees(archive, score)


def load_model(path: StrPath) -> SavedModel:
    """Load ``model.zip``, given its path, its directory or its study's results directory."""
    model_path = find_model(path)
    try:
        with zipfile.ZipFile(model_path) as archive:
            state = json.loads(archive.read("model.json"))
            if state["format"] <= FORMAT_VERSION:
                return _deserialise_model(state, archive)
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{model_path}: not a selectbench model, or damaged ({error}).") from error
    raise InputError(
        f"{model_path}: this model has format {state['format']}, and selectbench {__version__} "
        f"reads formats up to {FORMAT_VERSION}. Upgrade selectbench."
    )


def find_model(path: StrPath) -> Path:
    """Return the file that ``load_model`` reads for ``path``."""
    root = Path(path)
    for candidate in (root, root / FILE_NAME, root / "model" / FILE_NAME):
        if candidate.is_file():
            return candidate
    raise InputError(f"{root}: no saved model. A study writes results/STUDY/model/{FILE_NAME}.")


def _make_member(name: str) -> zipfile.ZipInfo:
    member = zipfile.ZipInfo(name)  # Its default timestamp is constant: 1980-01-01.
    member.compress_type, member.external_attr = zipfile.ZIP_DEFLATED, 0o644 << 16
    return member


def _serialise_model(model: SavedModel) -> dict[str, Any]:
    pipeline, predictor = model.pipeline, model.pipeline.predictor
    task, calibration = pipeline.task, pipeline.calibration
    score = predictor.score
    splines = score.splines.knots if isinstance(score, LinearScore) else {}
    return {
        "format": FORMAT_VERSION,
        "written_by": f"selectbench {__version__}",
        "kind": task.name,
        "outcome": model.outcome_description,
        "method": model.method_label,
        "model": model.model_label,
        "horizon": model.horizon,
        "follow_up": model.follow_up,
        "variables": list(model.levels_by_variable),
        "missing": model.missing_codes,
        "recode": model.replacements,
        "outcome_config": model.outcome_config,
        "outcome_levels": model.outcome_levels,
        "profile": model.profile.serialise(),
        "signal": model.signal,
        **pipeline.preprocessor.serialise(),
        "classes": pipeline.class_labels,
        "link": predictor.link,
        "intercept": np.asarray(predictor.intercept).tolist(),
        "coef": score.coef.tolist() if isinstance(score, LinearScore) else None,
        "splines": [{"column": index, "knots": knots.tolist()} for index, knots in splines.items()],
        "points": _serialise_points(score) if isinstance(score, PointsScore) else None,
        "times": predictor.time_grid.tolist(),
        "hazard": predictor.baseline_hazard.tolist(),
        "calibration": None if calibration is None else [calibration.slope, calibration.intercept],
        "threshold": pipeline.cut_points[0] if task.uses_threshold else None,
        "cuts": [] if task.uses_threshold else pipeline.cut_points,
    }


def _deserialise_model(state: dict[str, Any], archive: zipfile.ZipFile) -> SavedModel:
    if state["format"] == 1:
        state = state | {
            "recode": {},
            "outcome_config": None,
            "outcome_levels": [],
            "steps": [],
            "classes": [],
            "splines": [],
            "points": None,
            "signal": None,
            "profile": _approximate_profile(state).serialise(),
        }
    task, preprocessor = TASKS[state["kind"]], Preprocessor.deserialise(state)
    calibration = None
    if state["calibration"] is not None:
        slope, intercept = state["calibration"]
        calibration = PlattScaling(slope=slope, intercept=intercept)
    pipeline = Pipeline(
        task=task,
        preprocessor=preprocessor,
        predictor=_deserialise_predictor(state, archive, len(preprocessor.encoder.variable)),
        cut_points=(state["threshold"],) if task.uses_threshold else tuple(state["cuts"]),
        calibration=calibration,
        class_labels=tuple(state["classes"]),
    )
    return SavedModel(
        pipeline=pipeline,
        outcome_description=state["outcome"],
        method_label=state["method"],
        model_label=state["model"],
        missing_codes={name: tuple(codes) for name, codes in state["missing"].items()},
        profile=NumericProfile.deserialise(state["profile"]),
        signal=state["signal"],
        horizon=state["horizon"],
        follow_up=state["follow_up"],
        replacements=state["recode"],
        outcome_config=state["outcome_config"],
        outcome_levels=tuple(state["outcome_levels"]),
    )


def _approximate_profile(state: dict[str, Any]) -> NumericProfile:
    """Derive a format 1 model's profile from its numeric columns' medians, means and scales."""
    encoder = Encoder.deserialise(state["columns"])
    is_numeric = np.array([level is None for level in encoder.level], bool)
    arrays = (encoder.variable, encoder.fill, encoder.mean, encoder.scale)
    return NumericProfile.from_moments(*(array[is_numeric] for array in arrays))


def _deserialise_predictor(
    state: dict[str, Any], archive: zipfile.ZipFile, column_count: int
) -> Predictor:
    if state["link"] not in get_args(Link):
        raise ValueError(f"link must be one of {get_args(Link)}, got {state['link']!r}")
    intercept = np.array(state["intercept"], float)
    score: Score
    if state["points"] is not None:
        score = _deserialise_points(state["points"], column_count)
    elif state["coef"] is None:
        score = _read_trees(archive)
        _check_trees(score, column_count)
    else:
        score = _deserialise_linear_score(state, column_count, intercept.shape)
    return Predictor(
        score=score,
        link=state["link"],
        intercept=intercept if intercept.ndim else float(intercept),
        time_grid=np.array(state["times"], float),
        baseline_hazard=np.array(state["hazard"], float),
        horizon=state["horizon"],
    )


def _deserialise_linear_score(
    state: dict[str, Any], column_count: int, predictor_shape: tuple[int, ...]
) -> LinearScore:
    knots = {spline["column"]: np.array(spline["knots"], float) for spline in state["splines"]}
    if not set(knots) <= set(range(column_count)):
        raise ValueError(f"splines has a column index outside [0, {column_count})")
    splines = SplineBasis(knots)
    shape = (column_count + splines.term_count, *predictor_shape)
    return LinearScore(np.array(state["coef"], float).reshape(shape), splines)


def _serialise_points(score: PointsScore) -> dict[str, Any]:
    return {
        "cuts": [cuts.tolist() for cuts in score.cuts],
        "values": [points.tolist() for points in score.points],
        "offset": score.offset,
        "unit": score.unit,
    }


def _deserialise_points(state: dict[str, Any], column_count: int) -> PointsScore:
    cuts = tuple(np.array(values, float) for values in state["cuts"])
    points = tuple(np.array(values, np.intp) for values in state["values"])
    if len(cuts) != column_count or [len(item) + 1 for item in cuts] != list(map(len, points)):
        raise ValueError(f"points must have one more value than cuts in {column_count} columns")
    return PointsScore(cuts, points, state["offset"], state["unit"])


def _write_trees(archive: zipfile.ZipFile, trees: TreeEnsemble) -> None:
    arrays: dict[str, NDArray[Any]] = {
        "trees/roots.npy": trees.roots,
        "trees/feature.npy": trees.feature,
        "trees/threshold.npy": trees.threshold,
        "trees/children.npy": trees.children,
        "trees/values.npy": trees.values,
    }
    for name, array in arrays.items():
        with archive.open(_make_member(name), "w", force_zip64=True) as file:
            np.save(file, array, allow_pickle=False)


def _read_trees(archive: zipfile.ZipFile) -> TreeEnsemble:
    def read_array(name: str) -> NDArray[Any]:
        with archive.open(name) as file:
            return np.load(file, allow_pickle=False)

    return TreeEnsemble(
        roots=read_array("trees/roots.npy"),
        feature=read_array("trees/feature.npy"),
        threshold=read_array("trees/threshold.npy"),
        children=read_array("trees/children.npy"),
        values=read_array("trees/values.npy"),
    )


def _check_trees(trees: TreeEnsemble, column_count: int) -> None:
    """Validate every index, since the compiled traversal has no bounds checks."""
    node_count, leaf_count = len(trees.feature), len(trees.values)
    if (trees.threshold.shape, trees.children.shape) != ((node_count,), (node_count, 2)):
        raise ValueError(
            f"trees/threshold.npy and trees/children.npy must have shapes ({node_count},) and "
            f"({node_count}, 2), got {trees.threshold.shape} and {trees.children.shape}"
        )
    is_leaf = (trees.feature < 0)[:, None]
    lower_bound = np.where(is_leaf, 0, np.arange(1, node_count + 1)[:, None])
    upper_bound = np.where(is_leaf, leaf_count, node_count)
    if not ((lower_bound <= trees.children) & (trees.children < upper_bound)).all():
        raise ValueError(
            f"trees/children.npy has a node index outside (parent index, {node_count}) or a leaf "
            f"index outside [0, {leaf_count})"
        )
    if not ((trees.roots >= 0) & (trees.roots < node_count)).all():
        raise ValueError(f"trees/roots.npy has a node index outside [0, {node_count})")
    if not trees.feature.max() < column_count:
        raise ValueError(f"trees/feature.npy has a column index outside [0, {column_count})")
