"""The number of arithmetic operations in steps 14 to 21 of Russo and Van Roy's Algorithm 2."""

import itertools
import math
import operator
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partialmethod
from typing import Any

import numpy as np
from scipy import stats

from infodirected.utils.array_types import FloatArray


@dataclass(frozen=True)
class _CountingFloat:
    """A float that records each of its arithmetic operations in the shared `counter`."""

    value: float
    counter: Counter[str]

    def _apply_operator(self, function: Callable[[float, float], float], other: Any) -> Any:
        self.counter[function.__name__] += 1
        return _CountingFloat(function(self.value, float(other)), self.counter)

    def __float__(self) -> float:
        return self.value

    __add__ = __radd__ = partialmethod(_apply_operator, operator.add)
    __mul__ = __rmul__ = partialmethod(_apply_operator, operator.mul)
    __truediv__ = partialmethod(_apply_operator, operator.truediv)


def count_operations(
    a: FloatArray, b: FloatArray, point_count: int, stores_joint_cdf: bool = True
) -> tuple[int, FloatArray]:
    """Run the steps as printed, by the midpoint rule, on arms with Beta(a, b) posteriors.

    Args:
        a: First shape parameter, shape (arms,).
        b: Second shape parameter, shape (arms,).
        point_count: Number of grid points on [0, 1].
        stores_joint_cdf: Whether F̄ = ∏ Fᵢ is read from a table, as the paper prescribes. If false,
            it is recomputed at each use.

    Returns:
        The number of additions, multiplications and divisions, and M[i, j] = E[θⱼ | i is optimal].
    """
    counter: Counter[str] = Counter()
    wrap_values = np.vectorize(lambda value: _CountingFloat(float(value), counter), [object])
    x = (np.arange(point_count)[:, None] + 0.5) / point_count
    mass = wrap_values(stats.beta.pdf(x, a, b) / point_count)
    cdf = wrap_values(stats.beta.cdf(x, a, b))
    partial_mean = wrap_values(a / (a + b) * stats.beta.cdf(x, a + 1, b))
    stored_joint_cdf = cdf.prod(axis=1)
    alpha = (mass / cdf * stored_joint_cdf[:, None]).sum(axis=0)
    counter.clear()  # steps 1 to 13 are not counted

    conditional_means = np.empty((len(a), len(a)))
    for i, j in np.ndindex(conditional_means.shape):
        integral = 0.0
        for point in range(point_count):
            joint_cdf = stored_joint_cdf[point] if stores_joint_cdf else math.prod(cdf[point])
            factor = float(x[point, 0]) if i == j else partial_mean[point, j] / cdf[point, j]
            integral += mass[point, i] / cdf[point, i] * joint_cdf * factor
        conditional_means[i, j] = float(integral / alpha[i])
    return counter.total(), conditional_means


def fit_cost_exponents(stores_joint_cdf: bool) -> dict[str, float]:
    """Return the log–log slopes of the operation count in "K" (arms) and "grid_size".

    Args:
        stores_joint_cdf: As in `count_operations`.
    """
    sizes = np.array(list(itertools.product((8, 16), (16, 32))))
    counts = [
        count_operations(np.ones(arm_count), np.ones(arm_count), point_count, stores_joint_cdf)[0]
        for arm_count, point_count in sizes
    ]
    design = np.column_stack([np.log(sizes), np.ones(len(sizes))])
    arm_exponent, point_exponent, _ = np.linalg.lstsq(design, np.log(counts))[0]
    return {"K": float(arm_exponent), "grid_size": float(point_exponent)}
