"""The settings of a simulation, and the execution of one chunk of its trials."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from infodirected.beliefs.adapter import as_belief
from infodirected.core.belief import Belief
from infodirected.core.belief_state import (
    BELIEF_INTERFACE,
    SupportsDraws,
    SupportsMeans,
    SupportsOutcomes,
)
from infodirected.core.contexts import Contexts, build_feedback_structure
from infodirected.core.environment import Environment, ModelEnvironment
from infodirected.core.policy import Policy
from infodirected.core.problem_setup import ProblemSetup
from infodirected.core.result import Result, Trace, compress_pull_counts, concatenate_results
from infodirected.jit.dispatch import bind_kernel, create_handle
from infodirected.jit.memory import allocate_record
from infodirected.jit.random_streams import SEED_DTYPE, RandomStreams, allocate_streams
from infodirected.jit.simd import LANE_COUNT
from infodirected.jit.snapshot import find_state_arrays, take_snapshot
from infodirected.policies.ids import IDS
from infodirected.runners.outcome_queue import allocate_outcome_queue
from infodirected.runners.recording import TraceBuffers, attach_recorder
from infodirected.runners.round_blocks import (
    EMPTY_BLOCK,
    BlockLayout,
    fill_block,
    infer_layout,
    start_trial,
)
from infodirected.runners.step import add_training, bind_policy
from infodirected.runners.trial_loop import TrialBatch, TrialOutputs, rescore_last_trial, run_rounds
from infodirected.utils.array_types import FloatArray, IntArray
from infodirected.utils.validation import check_argument

_SLICE_SECONDS = 0.01  # compiled code cannot be interrupted, so it returns this often
_MAX_BATCH_ELEMENT_COUNT = 2**20  # trials × actions


class BatchRunner(NamedTuple):
    """A batch's workspaces, with the loop that runs on them.

    Attributes:
        batch: The workspaces.
        advance: Runs a given number of rounds.
        prior: The belief from which every trial starts.
        posterior: The belief that the current trial updates.
        trace: The recorder's output, if there is one.
        is_reusable: Whether restoring arrays resets a trial. If not, each needs a new runner.
    """

    batch: TrialBatch
    advance: Callable[[int], None]
    prior: Belief
    posterior: Belief
    trace: TraceBuffers | None
    is_reusable: bool

    def get_true_means(self) -> FloatArray:
        """Return the true mean rewards of a round of the last trial."""
        block = self.batch.block.mean_rewards
        return block[0] if len(block) else self.batch.true_means[: self.prior.action_count]

    def collect_result(self, trial_count: int) -> Result:
        """Return a copy of the outputs of the first `trial_count` trials."""
        outputs = TrialOutputs._make(array[:trial_count].copy() for array in self.batch.outputs)
        trace = None
        if self.trace:
            diagnostics = (array[:trial_count].copy() for array in self.trace)
            slate_size = len(self.batch.bound.slate)
            shape = (trial_count, -1, slate_size) if slate_size > 1 else (trial_count, -1)
            actions, outcomes = outputs.actions.reshape(shape), outputs.outcomes.reshape(shape)
            trace = Trace._make((*diagnostics, actions, outcomes))
        pull_counts = compress_pull_counts(outputs.pull_counts)
        return Result(self.batch.times, outputs.curves, trace, outputs.simple_regret, pull_counts)


@dataclass
class SimulationWorker:
    """The arguments of `simulate`, in a form that can be sent to any executor.

    Attributes:
        belief: The prior, or a function that draws one.
        policy: The policy.
        times: Checkpoint rounds. The last is the horizon.
        truth: The true parameter, a function that draws one, or None.
        contexts: Distribution over action sets, or None.
        graph: Feedback graph, or None.
        environment: Source of the rounds, or None for the belief's own model.
        batch_size: Number of rounds between deliveries of outcomes.
        delay: Number of further rounds for which each outcome is withheld.
        slate_size: Number of arms that a round selects.
        recent_count: Number of recent rounds that stand in for the distribution of contexts.
        is_recorded: Whether to keep a `Trace`.
        recorded_information: The gain of that trace, or None for the default of `IDS`.
        chunk_length: Maximum number of trials in one call of `run_trials`.
        layout: Shapes of the environment's rounds. `compile_kernels` sets it.
        cancelled: Set to True to make `run_trials` return early.
        rounds_per_slice: Number of rounds that take about `_SLICE_SECONDS`.
        idle_runners: Workspaces that later chunks in this process reuse.
    """

    belief: Belief | Callable[[Generator], Any]
    policy: Policy
    times: IntArray
    truth: Any
    contexts: Contexts | None
    graph: Any
    environment: Environment | ModelEnvironment | None
    batch_size: int
    delay: int
    slate_size: int
    recent_count: int
    is_recorded: bool
    recorded_information: str | None
    chunk_length: int
    layout: BlockLayout | None = None
    cancelled: bool = False
    rounds_per_slice: int = 1
    idle_runners: list[BatchRunner] = field(default_factory=list)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"idle_runners": []}

    def compile_kernels(self, seeds: np.ndarray) -> None:
        """Validate the settings on the first of `seeds`, and compile, where Ctrl-C is delivered."""
        streams = allocate_streams()
        prior = self._get_prior(seeds, streams)
        if self.environment is not None:
            self.layout = infer_layout(self.environment, prior, self.truth, streams.setup.rng)
        runner = self._create_runner(prior, streams)
        self._load_truths(runner, seeds[:1])
        if runner.is_reusable:
            self.idle_runners.append(runner)

    def run_trials(self, seeds: np.ndarray) -> Result | None:
        """Return the result of the trials that have these `seeds`, or None if cancelled."""
        try:
            runner = self.idle_runners.pop()
        except IndexError:
            runner = None
        streams = runner.batch.streams if runner else allocate_streams()
        results: list[Result] = []
        while len(seeds):
            prior = self._get_prior(seeds, streams)
            if not (runner and runner.is_reusable):
                runner = self._create_runner(prior, streams)
            trial_count = min(len(seeds), len(runner.batch.seeds))
            self._run_batch(runner, seeds[:trial_count])
            if self.cancelled:
                return None
            if not results and not (self.layout and self.layout.has_outcomes):
                runner.posterior.check_stationary(prior, runner.get_true_means())
            results.append(runner.collect_result(trial_count))
            seeds = seeds[trial_count:]
        if runner and runner.is_reusable:
            self.idle_runners.append(runner)
        return concatenate_results(results)

    def _get_prior(self, seeds: np.ndarray, streams: RandomStreams) -> Belief:
        """Return the prior of the first of `seeds`, and leave the setup stream just after it."""
        streams.setup.state[:] = seeds["setup"][0]
        if isinstance(self.belief, Belief):
            return self.belief
        return as_belief(self.belief(streams.setup.rng))

    def _create_setup(self, belief: Belief) -> ProblemSetup:
        has_round_features = bool(self.layout and self.layout.feature_count)
        if not has_round_features:
            belief.check_has_actions()
        check_argument(
            not has_round_features or self.contexts is None,
            "contexts cannot be combined with an environment that has features",
        )
        action_count = self.layout.action_count if self.layout else belief.action_count
        check_argument(
            has_round_features or action_count == belief.action_count,
            f"every prior must have the environment's {action_count} actions; "
            f"got {belief.action_count}",
        )
        return ProblemSetup(
            structure=build_feedback_structure(action_count, self.contexts, self.graph),
            has_round_features=has_round_features,
            has_restrictions=self.layout is not None,
            horizon=int(self.times[-1]),
            recent_count=self.recent_count,
            has_pending_actions=self.batch_size > 1 or self.delay > 0,
            slate_size=self.slate_size,
        )

    def _create_runner(self, prior: Belief, streams: RandomStreams) -> BatchRunner:
        """Allocate and compile all that trials from `prior` need."""
        setup = self._create_setup(prior)
        horizon = int(self.times[-1])
        capabilities: list[type] = [SupportsMeans]
        has_external_outcomes = bool(self.layout and self.layout.has_outcomes)
        if not has_external_outcomes:
            prior.check_simulable()
            capabilities.append(SupportsOutcomes)
        if self.layout is None and self.truth is None:
            capabilities.append(SupportsDraws)
        belief = prior.prepare_for_run(has_external_outcomes, forgets=False)
        bound = bind_policy(
            belief,
            self.policy.copy(),
            setup,
            streams.policy.rng,
            capabilities,
            self.is_recorded,
        )
        arrays = find_state_arrays(bound.belief, bound.policy)
        truth_sampler = bound.belief
        if arrays is None and SupportsDraws in capabilities:
            state = prior.copy().create_state(setup)
            truth_sampler = create_handle(state, BELIEF_INTERFACE, [SupportsDraws])
        is_reusable = arrays is not None and isinstance(self.belief, Belief)
        capacity = 1
        if is_reusable:
            capacity = min(
                max(_MAX_BATCH_ELEMENT_COUNT // setup.action_capacity, 1), self.chunk_length
            )
        truth_count = (
            0 if self.truth is None or self.layout else capacity if callable(self.truth) else 1
        )
        cursor = allocate_record(trial=0, t=0, checkpoint=0, block_row=0, block_is_restricted=False)
        trace_shape = capacity, horizon * self.is_recorded
        action_shape = capacity, trace_shape[1] * self.slate_size
        trace = None
        beliefs = [belief]
        if self.is_recorded:
            beliefs.append(belief.copy())
            trace = TraceBuffers(*np.zeros((len(TraceBuffers._fields), *trace_shape)))
            uses_kl = self._records_kl(prior, setup)
            rng = streams.recorder.rng
            bound = attach_recorder(bound, beliefs[1], setup, rng, uses_kl, cursor, trace)
            arrays = arrays and arrays + find_state_arrays(bound.policy.belief)  # type: ignore[attr-defined,operator]
        batch = TrialBatch(
            bound=bound,
            cursor=cursor,
            seeds=np.zeros(capacity, SEED_DTYPE),
            streams=streams,
            prior=take_snapshot(arrays or []),
            times=self.times,
            block=self.layout.allocate_block(horizon) if self.layout else EMPTY_BLOCK,
            given_truths=np.zeros((truth_count, setup.action_capacity + 1)),
            truth_sampler=truth_sampler,
            true_means=np.zeros(setup.action_capacity + LANE_COUNT),
            max_totals=np.zeros(len(setup.structure.weights)),
            queue=allocate_outcome_queue(bound, self.batch_size, self.delay),
            outputs=TrialOutputs(
                curves=np.zeros((capacity, len(self.times))),
                pull_counts=np.zeros((capacity, setup.action_capacity), np.int64),
                simple_regret=np.zeros(capacity),
                actions=np.zeros(action_shape, np.int64),
                outcomes=np.zeros(action_shape),
            ),
        )
        advance = bind_kernel(run_rounds, batch, int)
        if belief.needs_training:
            rescore = bind_kernel(rescore_last_trial, batch)
            advance = partial(_run_single_rounds, add_training(advance, *beliefs), rescore)
        return BatchRunner(batch, advance, prior, belief, trace, is_reusable)

    def _records_kl(self, prior: Belief, setup: ProblemSetup) -> bool:
        """Return whether the trace of `prior` under `setup` has the mutual information."""
        try:
            return IDS(self.recorded_information).uses_kl(prior, setup)
        except ValueError:
            raise ValueError(
                f"the 'kl' gain is not exact for {prior.name} on this problem: "
                "pass record='variance'"
            ) from None

    def _load_truths(self, runner: BatchRunner, seeds: np.ndarray) -> None:
        setup_stream = runner.batch.streams.setup
        for trial, row in enumerate(runner.batch.given_truths[: len(seeds)]):
            if trial:  # the first trial continues the stream that may have drawn its prior
                setup_stream.state[:] = seeds["setup"][trial]
            truth = self.truth(setup_stream.rng) if callable(self.truth) else self.truth
            means = runner.prior.compute_true_means(truth)
            row[: len(means)] = means

    def _run_batch(self, runner: BatchRunner, seeds: np.ndarray) -> None:
        batch, advance, prior = runner.batch, runner.advance, runner.prior
        batch.seeds[: len(seeds)] = seeds
        batch.cursor.trial = 0
        self._load_truths(runner, seeds)
        horizon = int(self.times[-1])
        if self.environment is None:
            self._run_slices(advance, len(seeds) * horizon)
            return
        setup_stream = batch.streams.setup
        block_length = len(batch.block.mean_rewards)
        for trial in range(len(seeds)):
            if trial:
                setup_stream.state[:] = seeds["setup"][trial]
            environment = start_trial(self.environment, prior, self.truth, setup_stream.rng)
            for first_round in range(1, horizon + 1, block_length):
                if self.cancelled:
                    return
                round_count = min(block_length, horizon + 1 - first_round)
                batch.cursor.block_row = 0
                batch.cursor.block_is_restricted = fill_block(
                    batch.block, environment, prior, setup_stream.rng, first_round, round_count
                )
                self._run_slices(advance, round_count)

    def _run_slices(self, advance: Callable[[int], None], round_count: int) -> None:
        while round_count and not self.cancelled:
            slice_length = min(self.rounds_per_slice, round_count)
            start_time = time.perf_counter()
            advance(slice_length)
            growth = _SLICE_SECONDS / (time.perf_counter() - start_time + 1e-9)
            if growth < 1 or slice_length == self.rounds_per_slice:
                self.rounds_per_slice = int(slice_length * min(growth, 8)) or 1
            round_count -= slice_length


def _run_single_rounds(
    advance: Callable[[int], None], rescore: Callable[[], None], round_count: int
) -> None:
    for _ in range(round_count):
        advance(1)
        rescore()
