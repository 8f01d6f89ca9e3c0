"""The sampling distribution of a published statistic, estimated by resampling measured trials."""

from functools import lru_cache

import numpy as np

from infodirected.utils.array_types import FloatArray, IntArray

_REPLICATE_COUNT = 10_000
_TAIL_PROBABILITY = 0.0015  # on each side of the central 99.7%


@lru_cache(maxsize=1)
def _sample_ranks(trial_count: int, sample_size: int) -> IntArray:
    """Return ranks below `trial_count`, shape (replicates, sample_size), ascending in each row.

    Each row is a two-stage bootstrap. The first stage resamples all `trial_count` trials, which
    accounts for their own error. The second draws `sample_size` trials from the first.
    """
    rng = np.random.default_rng(0)
    shape = _REPLICATE_COUNT, sample_size
    second_stage = np.sort(rng.integers(trial_count, size=shape, dtype=np.int32))
    # Draw only the entries of the first stage that the second one selects: one per distinct index.
    distinct_indices = np.cumsum(np.diff(second_stage, prepend=-1) > 0, axis=1) - 1
    first_stage = rng.integers(trial_count, size=shape, dtype=np.int32)
    return np.sort(np.take_along_axis(first_stage, distinct_indices, axis=1))


def compute_prediction_interval(
    values: FloatArray, sample_size: int, quantile_level: float | None = None
) -> tuple[float, float]:
    """Return the central 99.7% of a statistic of new trials from the distribution of `values`.

    Args:
        values: Per-trial measurements, shape (trials,).
        sample_size: Number of new trials.
        quantile_level: Level of the quantile to predict, from 0 to 1, or None for the mean.
    """
    ranks = _sample_ranks(len(values), sample_size)
    sorted_values = np.sort(values)
    if quantile_level is None:
        replicates = sorted_values[ranks].mean(axis=1)
    else:
        replicates = sorted_values[ranks[:, round(quantile_level * (sample_size - 1))]]
    low, high = np.quantile(replicates, [_TAIL_PROBABILITY, 1 - _TAIL_PROBABILITY])
    return float(low), float(high)
