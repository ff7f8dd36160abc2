"""The two tables of a points score: the points of each value, and the prediction of each total."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from selectbench.models.predictor import PointsScore
from selectbench.models.saved import SavedModel
from selectbench.preprocessing.encoder import Encoder

_CHART_COLUMNS = ["variable", "level", "at_least", "below", "points", "if_missing"]
# Cut points are rounded to this many digits below the variable's scale, to undo their z-scoring.
_CUT_DIGITS = 9


def tabulate_points(model: SavedModel) -> dict[str, pd.DataFrame]:
    """Return the tables ``points`` and ``points_total``, or none if ``model`` has another score."""
    pipeline, score = model.pipeline, model.pipeline.predictor.score
    if not isinstance(score, PointsScore):
        return {}
    chart = pd.DataFrame(_iter_chart_rows(pipeline.encoder, score), columns=_CHART_COLUMNS)
    chart["points"] -= chart.groupby("variable")["points"].transform("min")
    totals = np.arange(chart.groupby("variable")["points"].max().sum() + 1)
    times = None if model.horizon is None else np.array([model.horizon])
    prediction = pipeline.apply_link(score.unit * totals[:, None], times)
    return {
        "points": chart,
        "points_total": pd.DataFrame({"points": totals} | prediction.to_columns()),
    }


def _iter_chart_rows(encoder: Encoder, score: PointsScore) -> Iterator[tuple[Any, ...]]:
    """Yield a row per level or interval, with points against the variable's first row."""
    for j, (variable, points) in enumerate(zip(encoder.variable, score.points, strict=True)):
        if encoder.level[j] is not None:
            if variable not in encoder.variable[:j]:
                yield variable, encoder.reference[j], np.nan, np.nan, 0, True
            yield variable, encoder.level[j], np.nan, np.nan, points[-1], False
            continue
        mean, scale = encoder.mean[j], encoder.scale[j]
        decimals = _CUT_DIGITS - int(np.log10(scale))
        cuts = [round(float(mean + scale * cut), decimals) + 0.0 for cut in score.cuts[j]]
        fill_index = np.searchsorted(score.cuts[j], (encoder.fill[j] - mean) / scale, "right")
        bounds = [np.nan, *cuts, np.nan]
        for index, value in enumerate(points):
            yield variable, None, *bounds[index : index + 2], value, index == fill_index
