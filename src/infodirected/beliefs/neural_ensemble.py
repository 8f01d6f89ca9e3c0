"""An ensemble of neural networks with randomized prior functions (Osband et al., 2018)."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, Self

import numpy as np
from numpy.random import Generator

from infodirected.beliefs.neural_state import MAX_VALUE, NeuralState, NeuralWorkspace
from infodirected.core.context_belief import ContextVectorBelief
from infodirected.core.problem_setup import ProblemSetup
from infodirected.information.monte_carlo import allocate_monte_carlo_workspace
from infodirected.information.sampled_targets import allocate_sampled_targets
from infodirected.jit.simd import LANE_COUNT
from infodirected.utils.validation import (
    check_argument,
    check_limit,
    validate_integer,
    validate_number,
)

MAX_MEMBERS = 1000
MAX_ENTRIES = 10**8
_BOOTSTRAP_PERIOD = 4099  # rows of the replay memory after which the bootstrap weights repeat


class NeuralEnsemble(ContextVectorBelief):
    """ReLU networks that map the round's context to each action's mean reward.

    A member is a trained network plus a fixed random one, its prior function. It sees each outcome
    with a weight of 0 or 2, at random. Every outcome is followed by one step of Adam on a batch
    from the replay memory. Standardize the features and the outcomes. It needs the extra
    `[neural]`.

    Args:
        action_count: Number of actions.
        feature_count: Length of a context.
        member_count: Number of members, from 2 to 1,000.
        hidden_sizes: The width of each hidden layer.
        prior_scale: The prior functions are He-initialized networks, times this.
        learning_rate: Adam's step size.
        batch_size: Number of stored outcomes in each step.
        memory_size: Number of most recent outcomes that are stored.
        seed: Seed of the initial networks, the weights and the batches.

    Raises:
        ValueError: If an argument is invalid, or an array would have more than 10⁸ entries.
        ImportError: If JAX or optax is not installed.
    """

    statistics = "training_state", "prior_parameters", "bootstrap_weights", "memory", "counts"
    can_revise = False
    depends_on_order = True
    needs_training = True

    def __init__(
        self,
        action_count: int,
        feature_count: int,
        member_count: int = 10,
        hidden_sizes: Sequence[int] = (20, 20),
        prior_scale: float = 1.0,
        learning_rate: float = 1e-3,
        batch_size: int = 32,
        memory_size: int = 2**16,
        seed: int = 0,
    ) -> None:
        super().__init__(action_count, feature_count)
        self.member_count = validate_integer("member_count", member_count, 2, MAX_MEMBERS)
        widths = np.ravel(hidden_sizes).tolist()
        self.hidden_sizes = tuple(validate_integer("hidden_sizes", width, 1) for width in widths)
        self.prior_scale = validate_number("prior_scale", prior_scale, 0)
        self.learning_rate = validate_number("learning_rate", learning_rate, 0)
        check_argument(
            prior_scale <= MAX_VALUE and learning_rate <= 1,
            f"prior_scale must be at most {MAX_VALUE:g}, and learning_rate at most 1; "
            f"got {prior_scale} and {learning_rate}",
        )
        self.batch_size = validate_integer("batch_size", batch_size, 1, 10**5)
        self.memory_size = validate_integer("memory_size", memory_size, 1)
        self.seed = validate_integer("seed", seed, 0)
        self._layer_sizes = self.feature_count, *self.hidden_sizes, self.action_count
        row_length = self.feature_count + 1 + self.member_count
        size = sum((m + 1) * n for m, n in itertools.pairwise(self._layer_sizes))
        check_limit("members × parameters", size * self.member_count, MAX_ENTRIES)
        check_limit("memory_size × (features + members)", row_length * memory_size, MAX_ENTRIES * 2)
        self._get_training_step()

        rng = np.random.default_rng(self.seed)
        self.prior_parameters = self._sample_networks(rng, self.prior_scale)
        # With an output layer of 0, a member starts as its prior function.
        parameters = self._sample_networks(rng, 0.0)
        self.training_state = np.stack([parameters, 0 * parameters, 0 * parameters])
        is_used = rng.random((_BOOTSTRAP_PERIOD, self.member_count)) < 0.5
        self.bootstrap_weights = 2 * is_used.astype(np.float32)
        self.memory = np.zeros((self.memory_size, row_length), np.float32)
        self.counts = np.zeros(2, np.int64)

    def _sample_networks(self, rng: Generator, output_scale: float) -> np.ndarray:
        layers = []
        for input_count, output_count in itertools.pairwise(self._layer_sizes):
            shape = input_count + 1, output_count, self.member_count
            layers.append(rng.normal(0, math.sqrt(2 / (input_count + 1)), shape).ravel())
        layers[-1] *= output_scale
        return np.concatenate([*layers, np.zeros(LANE_COUNT)], dtype=np.float32)

    def _get_training_step(self) -> Callable[..., Any]:
        try:
            from infodirected.beliefs.neural_training import build_training_step
        except ModuleNotFoundError as error:
            raise ImportError(
                f"NeuralEnsemble needs the package {error.name}. Install the extra [neural]: "
                "in a clone of infodirected, run pip install '.[neural]'"
            ) from error
        return build_training_step(self._layer_sizes, self.member_count)

    def train_model(self) -> None:
        """Take one step of Adam for each outcome that has not had one."""
        outcome_count, step_count = self.counts.tolist()
        if step_count >= outcome_count:
            return
        run_step = self._get_training_step()
        state = self.training_state
        for step in range(step_count, outcome_count):
            # The batch depends on the counts alone, so that a saved agent resumes.
            rng = np.random.default_rng((self.seed, step))
            rows = rng.integers(min(outcome_count, self.memory_size), size=self.batch_size)
            weights = self.bootstrap_weights[rows % _BOOTSTRAP_PERIOD]
            batch = np.concatenate([self.memory[rows], weights], axis=1)
            state = run_step(state, np.int32(min(step, 2**30)), batch, self.learning_rate)
        _overwrite_array(self.training_state, np.asarray(state))
        _overwrite_array(self.counts, outcome_count)

    def get_arguments(self) -> dict[str, Any]:
        """Return the constructor arguments, which give the prior."""
        names = (
            "action_count feature_count member_count hidden_sizes prior_scale learning_rate "
            "batch_size memory_size seed"
        )
        return {name: getattr(self, name) for name in names.split()}

    def prepare_for_run(self, has_external_outcomes: bool, forgets: bool) -> Self:
        """Return a copy, for any `has_external_outcomes`. It raises ValueError if it `forgets`."""
        check_argument(
            not forgets, "NeuralEnsemble has no forgetting_factor: reduce its memory_size instead"
        )
        return self.copy()

    def check_statistics(self) -> None:
        """Raise ValueError unless the statistics are finite, and the counts not negative."""
        for name in self.statistics:
            check_argument(np.isfinite(getattr(self, name)).all(), f"saved {name!r} must be finite")
        outcome_count, step_count = self.counts.tolist()
        # An interrupted call leaves a step to the next one.
        is_valid = max(outcome_count - self.memory_size, 0) <= step_count <= outcome_count
        check_argument(is_valid, f"invalid saved 'counts': {self.counts}")

    def check_simulable(self) -> NoReturn:
        """Raise ValueError, because the networks model no outcome distribution."""
        raise ValueError(
            "NeuralEnsemble cannot sample outcomes: pass an environment= that has them, such as "
            "a Dataset"
        )

    def sample_parameters(self, rng: Generator) -> NoReturn:
        """Raise as `check_simulable` does, for any `rng`."""
        self.check_simulable()

    def validate_parameters(self, truth: Any) -> NoReturn:
        """Raise as `check_simulable` does, for any `truth`."""
        self.check_simulable()

    def append_action(self, *arguments: Any, **keywords: Any) -> NoReturn:
        """Raise ValueError for any `arguments` and `keywords`."""
        raise ValueError("NeuralEnsemble does not support add_action")

    def uses_pending_gram(self, setup: ProblemSetup) -> bool:
        """Return False for any `setup`: the discount counts each action's pending outcomes."""
        return False

    def create_state(self, setup: ProblemSetup) -> NeuralState:
        """Return a state that shares this belief's statistics, with the buffers for `setup`."""
        target_shape = setup.target_count, self.member_count, self.action_count
        check_limit("recent × members × actions", math.prod(target_shape), MAX_ENTRIES)
        workspace = NeuralWorkspace(
            layer_sizes=np.array(self._layer_sizes),
            prior_parameters=self.prior_parameters,
            context=self.actions[0].copy(),
            activations=np.zeros((2, max(self._layer_sizes), LANE_COUNT), np.float32),
            draws=np.zeros((self.member_count, self.action_count)),
            monte_carlo=allocate_monte_carlo_workspace(self.member_count, self.action_count),
            targets=allocate_sampled_targets(setup.target_count, self.member_count),
            target_draws=np.zeros(target_shape),
        )
        return NeuralState(self.training_state, self.memory, self.counts, workspace)


def _overwrite_array(array: np.ndarray, values: Any) -> None:
    """Write `values` to a statistic, which is read-only for users."""
    array.setflags(write=True)
    array[...] = values
    array.setflags(write=False)
