"""A fitted pipeline: from a table of variables to predictions."""

from dataclasses import dataclass

from selectbench.arrays import Floats
from selectbench.models.calibration import PlattScaling
from selectbench.models.predictor import Predictor
from selectbench.preprocessing.encoder import Encoder
from selectbench.preprocessing.preprocessor import Preprocessor
from selectbench.tasks import Prediction, Task


@dataclass(frozen=True, eq=False)
class Pipeline:
    """Preprocessing, a model, and the post-processing of its output.

    Attributes
    ----------
    cut_points : the risks between predicted classes or risk groups. If ``task.uses_threshold``,
        the one cut point is the decision threshold.
    class_labels : those of the training outcome.
    """

    task: Task
    preprocessor: Preprocessor
    predictor: Predictor
    cut_points: tuple[float, ...] = ()
    calibration: PlattScaling | None = None
    class_labels: tuple[str, ...] = ()

    @property
    def encoder(self) -> Encoder:
        """The description of the columns that ``predictor`` reads."""
        return self.preprocessor.encoder

    def predict(self, X: Floats, times: Floats | None) -> Prediction:
        """Predict from ``X``, the output of ``preprocessor``. Curves are evaluated at ``times``."""
        return self.apply_link(self.predictor.score(X), times)

    def apply_link(self, scores: Floats, times: Floats | None) -> Prediction:
        """Like ``predict``, from the output of ``predictor.score``."""
        risk, curves = self.predictor.apply_link(scores, times)
        if self.calibration is not None:
            risk = self.calibration.transform(risk)
        return self.task.make_prediction(risk, self.cut_points, times, curves, self.class_labels)
