"""The keys of a study, and their defaults."""

from collections import Counter
from typing import Any, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from selectbench.config.data import DataConfig
from selectbench.config.preprocess import PreprocessConfig
from selectbench.config.section import Fraction, Section
from selectbench.config.split import SplitConfig
from selectbench.errors import format_list


class ComponentConfig(Section):
    """A method or a model: a bare name, or a mapping whose other keys are its options."""

    name: str = Field(min_length=1)
    label: str = Field(min_length=1)
    options: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _gather_options(cls, values: Any) -> Any:
        values = {"name": values} if isinstance(values, str) else values
        if not isinstance(values, dict) or "options" in values:
            return values
        if "name" not in values:
            raise ValueError("each entry needs a 'name'.")
        options = {key: value for key, value in values.items() if key not in ("name", "label")}
        return {
            "name": values["name"],
            "label": values.get("label", values["name"]),
            "options": options,
        }


class TrainingConfig(Section):
    """The keys of a study that the train stage reads."""

    preprocess: PreprocessConfig = PreprocessConfig()
    models: tuple[ComponentConfig, ...] = ()
    calibrate: bool = False
    threshold: Fraction | Literal["youden", "f1", "mcc"] = 0.5

    @property
    def reads_inner(self) -> bool:
        """Whether training fits a calibration or a threshold to out-of-fold predictions."""
        return self.calibrate or isinstance(self.threshold, str)


class DiagnosticsConfig(Section):
    enabled: bool = True
    variable: str | None = None


class RecommendConfig(Section):
    """How the pipeline to save is chosen.

    Attributes
    ----------
    margin : how much of the primary metric a smaller pipeline may lose. For a metric on the
        outcome's scale, it is a fraction of the best value.
    method, model : labels that restrict the candidates. With both, there is no choice.
    exclude_models : the labels of models that are compared, but never saved.
    """

    margin: float = Field(default=0.01, ge=0, le=0.5)
    method: str | None = None
    model: str | None = None
    exclude_models: tuple[str, ...] = ()

    def matches(self, method: str, model: str) -> bool:
        """Whether the pipeline with these labels is a candidate."""
        is_named = self.method in (None, method) and self.model in (None, model)
        return is_named and model not in self.exclude_models


class Study(TrainingConfig):
    """``methods`` and ``models`` that are left empty get defaults that suit the data."""

    data: DataConfig
    title: str | None = None
    suite: str | None = Field(default=None, min_length=1)
    split: SplitConfig = SplitConfig()
    methods: tuple[ComponentConfig, ...] = ()
    bootstrap: int = Field(default=1000, ge=0, le=100_000)
    within_sites: bool = True
    recommend: RecommendConfig = RecommendConfig()
    horizon: PositiveFloat | None = None
    diagnostics: DiagnosticsConfig = DiagnosticsConfig()
    batch_size: PositiveInt | None = None

    @property
    def training(self) -> TrainingConfig:
        return TrainingConfig(**{key: getattr(self, key) for key in TrainingConfig.model_fields})

    @property
    def needs_inner(self) -> bool:
        """Whether to select in inner folds. Under hold-out, the recommendation needs them."""
        return self.reads_inner or self.split.kind == "holdout"

    @model_validator(mode="after")
    def _check_unique_labels(self) -> Self:
        for key, entries in (("methods", self.methods), ("models", self.models)):
            counts = Counter(entry.label.casefold() for entry in entries)
            if duplicates := [label for label, count in counts.items() if count > 1]:
                raise ValueError(
                    f"{key} lists {format_list(duplicates)} twice. Give each its own 'label'."
                )
        return self
