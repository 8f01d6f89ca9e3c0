"""An environment's rounds, validated and copied to buffers that compiled code reads."""

import copy
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from infodirected.core.belief import Belief, require_regression
from infodirected.core.environment import Environment, ModelEnvironment, Rounds, SupportsTrialReset
from infodirected.environments.dataset import Dataset
from infodirected.utils.array_types import BoolArray, FloatArray, FloatMatrix
from infodirected.utils.validation import check_argument, validate_float_array

# A block's length depends on the problem's size alone, so that results depend on the seed alone.
_BLOCK_ELEMENT_COUNT = 2**16
_MAX_BLOCK_LENGTH = 2048
_MAX_SHARING_DEPTH = 4  # enough for a few wrappers around a data set, and finite on a cycle


class RoundBlock(NamedTuple):
    """Buffers for the fields of `Rounds`. Omitted outcomes or features have no rows.

    Attributes:
        mean_rewards: Shape (block length, actions).
        outcomes: Shape (block length, actions).
        features: Shape (block length, actions, features).
        available: Shape (block length, actions).
    """

    mean_rewards: FloatMatrix
    outcomes: FloatMatrix
    features: FloatArray
    available: BoolArray


EMPTY_BLOCK = RoundBlock(
    np.zeros((0, 0)), np.zeros((0, 0)), np.zeros((0, 0, 0)), np.zeros((0, 0), np.bool_)
)


def check_environment(environment: Any, truth: Any) -> None:
    """Raise ValueError unless `environment` is one, and accepts `truth`."""
    if isinstance(environment, type):
        raise ValueError(f"environment must be an instance: write {environment.__name__}(...)")
    if isinstance(environment, ModelEnvironment):
        return
    name = type(environment).__name__
    check_argument(
        isinstance(environment, Environment),
        f"environment must have the method sample_rounds(rng, first_round, round_count); "
        f"got {name}",
    )
    check_argument(truth is None, f"truth cannot be combined with {name}, which has its own")


def start_trial(
    environment: Environment | ModelEnvironment, belief: Belief, truth: Any, rng: Generator
) -> Environment:
    """Return a copy of `environment`, so that no trial depends on an earlier one.

    A `ModelEnvironment` takes its truth from `truth` or `belief`. Any draws use `rng`.

    Raises:
        ValueError: If `environment` cannot be copied.
    """
    try:
        clone = copy.deepcopy(environment, _find_read_only_arrays(environment))
    except TypeError as error:
        raise ValueError(
            f"environment must support copy.deepcopy, because each trial runs on its own copy; "
            f"got {type(environment).__name__}: {error}"
        ) from error
    if isinstance(clone, ModelEnvironment):
        return clone.create_trial(belief, truth(rng) if callable(truth) else truth, rng)
    if isinstance(clone, SupportsTrialReset):
        clone.reset_trial(rng)
    return clone


def _find_read_only_arrays(owner: Any, depth: int = _MAX_SHARING_DEPTH) -> dict[int, Any]:
    """Return, by `id`, the read-only arrays within `depth` attribute accesses of `owner`."""
    arrays = {}
    for value in getattr(owner, "__dict__", {}).values():
        if isinstance(value, np.ndarray) and not value.flags.writeable:
            arrays[id(value)] = value
        elif depth > 1 and not isinstance(value, type | ModuleType):
            arrays |= _find_read_only_arrays(value, depth - 1)
    return arrays


class BlockLayout(NamedTuple):
    """The shapes that all of an environment's rounds must have.

    Attributes:
        action_count: Number of actions.
        feature_count: Number of features, or 0 if the rounds have none.
        has_outcomes: False if the belief's model samples the outcomes.
    """

    action_count: int
    feature_count: int
    has_outcomes: bool

    def allocate_block(self, horizon: int) -> RoundBlock:
        """Return the buffers for trials of `horizon` rounds."""
        round_size = self.action_count * (self.feature_count + 2)
        length = min(max(_BLOCK_ELEMENT_COUNT // round_size, 1), _MAX_BLOCK_LENGTH, horizon)
        return RoundBlock(
            mean_rewards=np.zeros((length, self.action_count)),
            outcomes=np.zeros((length * self.has_outcomes, self.action_count)),
            features=np.zeros(
                (length * bool(self.feature_count), self.action_count, self.feature_count)
            ),
            available=np.ones((length, self.action_count), np.bool_),
        )


def infer_layout(
    environment: Environment | ModelEnvironment, belief: Belief, truth: Any, rng: Generator
) -> BlockLayout:
    """Return the layout of a first round of `environment`, for `belief` and `truth`, from `rng`."""
    if type(environment) is Dataset:  # a subclass may transform the rows
        environment.check_belief(belief)
    rounds = _sample_rounds(start_trial(environment, belief, truth, rng), rng, 1, 1)
    has_outcomes = not isinstance(environment, ModelEnvironment)
    if rounds.features is None:
        return BlockLayout(belief.action_count, 0, has_outcomes)
    _, action_count, feature_count = (
        require_regression(belief)
        .validate_round_features(_name_field("features", 1, 1), rounds.features, 1)
        .shape
    )
    return BlockLayout(action_count, feature_count, has_outcomes)


def fill_block(
    block: RoundBlock,
    environment: Environment,
    belief: Belief,
    rng: Generator,
    first_round: int,
    round_count: int,
) -> bool:
    """Write `round_count` rounds of `environment` from `first_round`, drawn by `rng`, to `block`.

    Returns:
        Whether the rounds restrict the available actions.

    Raises:
        ValueError: If a field has the wrong shape, or `belief` cannot take an outcome.
    """
    rounds = _sample_rounds(environment, rng, first_round, round_count)
    if rounds.features is not None and not len(block.features):
        raise ValueError(
            f"{_name_field('features', first_round, round_count)} must be None, as in round 1"
        )
    for field in "mean_rewards", "outcomes", "features":
        buffer = getattr(block, field)[:round_count]
        if len(buffer):
            name = _name_field(field, first_round, round_count)
            if field == "features" and belief.takes_context_vector:
                regression = require_regression(belief)
                buffer[...] = regression.validate_round_features(name, rounds.features, round_count)
            else:
                buffer[...] = validate_float_array(name, getattr(rounds, field), *buffer.shape)
    try:
        belief.check_outcomes(block.outcomes[:round_count])
    except ValueError as error:
        raise ValueError(f"{_name_field('outcomes', first_round, round_count)}: {error}") from None
    if rounds.available is None:
        return False
    available = np.asarray(rounds.available)
    buffer = block.available[:round_count]
    if available.dtype != bool or available.shape != buffer.shape:
        raise ValueError(
            f"{_name_field('available', first_round, round_count)} must be a Boolean mask of shape "
            f"{buffer.shape}; got dtype {available.dtype} and shape {available.shape}"
        )
    if not (has_action := available.any(axis=1)).all():
        raise ValueError(
            f"Rounds.available has no action in round {first_round + has_action.argmin()}"
        )
    buffer[...] = available
    return True


def _sample_rounds(
    environment: Environment, rng: Generator, first_round: int, round_count: int
) -> Rounds:
    rounds = environment.sample_rounds(rng, first_round, round_count)
    if not isinstance(rounds, Rounds):
        raise ValueError(f"sample_rounds must return a Rounds object; got {type(rounds).__name__}")
    return rounds


def _name_field(field: str, first_round: int, round_count: int) -> str:
    return f"Rounds.{field} of sample_rounds(rng, {first_round}, {round_count})"
