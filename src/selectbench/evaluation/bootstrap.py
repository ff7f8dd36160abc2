"""Bootstrap resamples of patients, and the corrections to their standard error."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import ceil

import numpy as np
from numpy.typing import NDArray
from scipy.special import expi, ndtri, stdtrit

from selectbench.arrays import Floats
from selectbench.evaluation.kernels import count_draws
from selectbench.records import Split

Z_95 = float(ndtri(0.975))
"""The critical value of a two-sided 95% normal interval."""

_SUBSAMPLES_PER_REPEAT = 20

# Resamples are scored in blocks of about _CACHE_CELLS. The kernels run at full speed on multiples
# of _VECTOR_WIDTH resamples, so a block is narrower only if it would exceed _MAX_BLOCK_CELLS.
_VECTOR_WIDTH = 32
_CACHE_CELLS = 1 << 18
_MAX_BLOCK_CELLS = 14_000_000


@dataclass(frozen=True)
class BootstrapPlan:
    """How the uncertainty of a mean over splits is estimated. All methods share one plan.

    Attributes
    ----------
    test_train_ratio : test rows per training row, if splits train on each other's test rows;
        otherwise 0.
    has_independent_splits : whether the splits are separate data sets.
    repeat_count : the number of equal, consecutive groups of splits that repeat one design. The
        uncertainty is that of one repeat: averaging an unstable selector over repeats reduces its
        bootstrap variance far more than its sampling variance.
    """

    resample_count: int
    seed: int
    test_train_ratio: float = 0.0
    has_independent_splits: bool = False
    repeat_count: int = 1

    @property
    def standard_error_factor(self) -> float:
        """The factor on a standard error that treats the fitted models as fixed.

        Under cross-validation each of two patients is in the other's training set, and resampling
        test rows omits that covariance. For k <= 5 folds the factor is Nadeau and Bengio's,
        sqrt(1 + k / (k - 1)).
        """
        if not self.test_train_ratio:
            return 1.0
        return float(np.sqrt((2 + self.test_train_ratio) * self._fold_variance_factor))

    @property
    def _fold_variance_factor(self) -> float:
        """A further factor on the variance: 1 up to 5 folds, 1.4 for 10 and 1.8 for 20.

        Training sets that differ in few rows give correlated selections, even with an unstable
        selector. The formula is fitted to simulations on noise, not derived.
        """
        if not self.test_train_ratio:
            return 1.0
        return 1 + max(np.log(0.25 / self.test_train_ratio), 0) / 2

    def compute_split_standard_error(self, split_values: Floats) -> tuple[float, int]:
        """Return the overlap-corrected standard error of the mean of ``split_values``, and df."""
        values = split_values[~np.isnan(split_values)]
        if len(values) < 2:
            return np.nan, 0
        factor = min(self.repeat_count / len(values), 1) + self.test_train_ratio
        variance = values.var(ddof=1) * factor * self._fold_variance_factor
        return float(np.sqrt(variance)), len(values) - 1

    def compute_split_margin(self, split_values: Floats) -> float:
        """Return the half-width of the 95% t interval of the mean of ``split_values``."""
        standard_error, df = self.compute_split_standard_error(split_values)
        return standard_error * float(stdtrit(max(df, 1), 0.975))

    def group_by_repeat[Item](self, items: Sequence[Item]) -> list[Sequence[Item]]:
        """Partition ``items``, one per split, into at most ``repeat_count`` consecutive groups."""
        group_count = min(self.repeat_count, len(items))
        boundaries = [index * len(items) // group_count for index in range(group_count + 1)]
        return [items[start:stop] for start, stop in pairwise(boundaries)]

    def iter_draw_counts(self, patient_count: int) -> Iterator[NDArray[np.uint8]]:
        """Yield how often each patient is drawn, in blocks of shape (patients, resamples)."""
        rng = np.random.default_rng(self.seed)
        width = _VECTOR_WIDTH * max(1, _CACHE_CELLS // (_VECTOR_WIDTH * patient_count))
        while width > 1 and width * patient_count > _MAX_BLOCK_CELLS:
            width //= 2
        for start in range(0, self.resample_count, width):
            shape = (min(width, self.resample_count - start), patient_count)
            counts = np.empty(shape[::-1], np.uint8)
            count_draws(
                rng.integers(patient_count, size=shape, dtype=np.uint32),
                np.zeros(shape, np.uint8),
                counts,
            )
            yield counts


def make_bootstrap_plan(
    split_kind: str, splits: Sequence[Split], resample_count: int, seed: int
) -> BootstrapPlan:
    """Return the plan for a mean over ``splits``. ``split_kind`` is a ``ResamplingPlan.kind``."""
    if len(splits) == 1 or split_kind == "replicate":
        return BootstrapPlan(resample_count, seed, has_independent_splits=len(splits) > 1)
    ratio = sum(len(split.test) for split in splits) / sum(len(split.train) for split in splits)
    if split_kind == "subsample":
        repeat_count = ceil(len(splits) / _SUBSAMPLES_PER_REPEAT)
    else:
        repeat_count = splits[-1].repeat
    return BootstrapPlan(resample_count, seed, test_train_ratio=ratio, repeat_count=repeat_count)


def compute_small_sample_factor(sample_sizes: Sequence[tuple[int, ...]]) -> float:
    """Return the factor that corrects the bootstrap's standard error in very small splits.

    ``sample_sizes`` has each split's ``Scorer.sample_sizes``. A resample has a Poisson number N
    of a split's m events. The bootstrap variance of their mean is then (m - 1) E[1 / N | N > 0]
    times its sampling variance: 0, 0.58 and 0.87 for m = 1, 2 and 3.
    """
    sizes = np.array([sizes for sizes in sample_sizes if min(sizes) > 0], float).ravel()
    if not len(sizes):
        return 1.0
    m = np.minimum(sizes, 5)
    variance_ratio = np.minimum((m - 1) * (expi(m) - np.euler_gamma - np.log(m)) / np.expm1(m), 1)
    return float(max(np.average(variance_ratio, weights=1 / sizes), 0.01) ** -0.5)
