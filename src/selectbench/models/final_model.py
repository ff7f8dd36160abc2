"""The result of the finalise stage, and its files."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from selectbench.models.archive import FILE_NAME, save_model
from selectbench.models.points_chart import tabulate_points
from selectbench.models.saved import SavedModel
from selectbench.store import StrPath
from selectbench.tables import write_table


@dataclass(frozen=True, eq=False)
class FinalModel:
    """The recommended pipeline, refitted on all development rows.

    Attributes
    ----------
    saved : None if the study recommends no pipeline.
    coefficients : one row per encoded column of a linear model; otherwise empty.
    converged : False if there is a fit and it did not converge.
    """

    saved: SavedModel | None
    coefficients: pd.DataFrame
    converged: bool

    def save(self, directory: StrPath) -> None:
        """Write ``coefficients.tsv`` and, unless ``saved`` is None, ``model.zip``.

        A points score also has ``points.tsv`` and ``points_total.tsv``.
        """
        if self.saved is not None:
            save_model(self.saved, Path(directory) / FILE_NAME)
            for name, table in tabulate_points(self.saved).items():
                write_table(Path(directory) / f"{name}.tsv", table)
        write_table(Path(directory) / "coefficients.tsv", self.coefficients)
