"""The online interface: request actions, and report outcomes as they arrive."""

import math
import os
import threading
import weakref
from collections.abc import Iterable
from types import EllipsisType
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from infodirected.beliefs.adapter import (
    ArmModel,
    BeliefAdapter,
    RegressionAdapter,
    RegressionModel,
    as_belief,
)
from infodirected.core.belief import Belief, require_regression
from infodirected.core.contexts import (
    Contexts,
    build_feedback_structure,
    validate_action_set,
    validate_graph,
)
from infodirected.core.policy import Policy
from infodirected.core.policy_state import SupportsChoice
from infodirected.core.problem_setup import DEFAULT_RECENT_COUNT, MAX_RECENT_COUNT, ProblemSetup
from infodirected.core.result import Decision, DecisionBatch
from infodirected.information.sampled_targets import compile_partition_kernels
from infodirected.policies.adapter import PolicyAdapter, WarmUpPolicy, as_policy
from infodirected.runners.agent_inputs import (
    convert_available,
    flatten_slates,
    is_kernel_ready,
    repeat_context,
)
from infodirected.runners.online_session import (
    DIAGNOSTIC_ROW_COUNT,
    INVALID_INPUT,
    MAX_SLICE_LENGTH,
    OnlineSession,
    Operation,
)
from infodirected.runners.outcome_rows import (
    OutcomeRows,
    validate_outcomes,
    validate_repeat_counts,
    validate_rows,
)
from infodirected.serialization.agent_record import (
    AgentRecord,
    decode_record,
    validate_forgetting_factor,
    write_record,
)
from infodirected.serialization.npz_format import DECODE_ERRORS, read_archive
from infodirected.utils.array_types import FloatArray, FloatMatrix, IntArray
from infodirected.utils.validation import (
    MAX_MAGNITUDE,
    RealScalar,
    check_argument,
    check_limit,
    get_shape,
    validate_float_array,
    validate_integer,
)

MAX_BATCH_SIZE = 5 * 10**8  # decisions × actions
_ALL_ACTIONS = np.zeros(0, np.int64)
_ASSESSMENTS_PER_SLICE = 64  # compiled code cannot be interrupted, so it returns this often
_CANNOT_REVISE = "cannot revise an outcome: leave the action pending until its outcome is final"
_SPAWN_KEY = (2**31,)  # beyond any child that `SeedSequence.spawn` reaches
_agents: weakref.WeakSet[Any] = weakref.WeakSet()


class Agent:
    """Runs a policy online: `act` selects an action, and `observe` updates the posterior.

    An action is pending from `act` until `observe` or `cancel_action`. The round number that a
    policy receives is one more than the number of observed outcomes per arm of a slate. Every call
    is atomic, also between threads. The constructor and `load` compile all that later calls need.

    Args:
        belief: The prior, which is copied: a built-in belief, or a model of your own.
        policy: A built-in policy, or an object with `choose(belief, turn, rng, probabilities)`.
        seed: Non-negative seed, with which the agent repeats, and resumes after `load`. By default
            it takes fresh entropy, and takes more whenever it is loaded, copied or forked.
        contexts: Distribution over action sets. If given, `act` requires `context`.
        graph: Dense or sparse adjacency matrix, shape (actions, actions). Entry (a, b) is 1 if
            action a observes the outcome of arm b. Defaults to the identity.
        recent: With `act(features=...)`, the number of most recent rounds that `ContextualIDS`
            averages over, from 1 to 10,000.
        forgetting_factor: Before each outcome, the weight of all earlier ones is multiplied by
            this, so the posterior rests on about the last 1/(1 − forgetting_factor).
        slate_size: Number of distinct `BetaBernoulli` or `Gaussian` arms that a decision selects.
            Above 1, its `action` is an array, and each of those arms has its own outcome.

    Raises:
        ValueError: If an argument is invalid, or `policy` does not support the problem.
    """

    def __init__(
        self,
        belief: Belief | ArmModel | RegressionModel,
        policy: Policy | SupportsChoice,
        seed: int | None = None,
        *,
        contexts: Contexts | None = None,
        graph: Any = None,
        recent: int = DEFAULT_RECENT_COUNT,
        forgetting_factor: float = 1.0,
        slate_size: int = 1,
    ) -> None:
        factor = validate_forgetting_factor(forgetting_factor)
        record = AgentRecord(
            belief=as_belief(belief).prepare_for_run(
                has_external_outcomes=True, forgets=factor < 1
            ),
            policy=as_policy(policy).copy(),
            generator=_create_generator_state(seed),
            contexts=contexts,
            graph=None if graph is None else validate_graph(graph),
            recent=validate_integer("recent", recent, 1, MAX_RECENT_COUNT),
            forgetting_factor=factor,
            slate_size=validate_integer("slate_size", slate_size, 1),
        )
        self.__setstate__(record)
        self._warm_up()

    @property
    def belief(self) -> Any:
        """A copy of the current posterior, with the estimated noise variance if none was given."""
        with self._lock:
            snapshot = self._belief.copy()
        return snapshot.model if isinstance(snapshot, BeliefAdapter) else snapshot

    @property
    def pending_counts(self) -> IntArray:
        """The number of each action's outcomes that are still to come, shape (actions,)."""
        with self._lock:
            return self._session.turn.pending_buffer[: self._get_arm_count()].astype(np.int64)

    def act(
        self,
        available: ArrayLike | None = None,
        context: int | None = None,
        features: ArrayLike | None = None,
    ) -> Decision:
        """Select an action, and count it as pending.

        Args:
            available: The actions allowed in this round, as distinct indices or a Boolean mask.
                The optimal action is the best of these. Defaults to all actions of the context.
            context: Index into the agent's `contexts`. Required if and only if it has them.
            features: This round's action features, shape (actions, features), dense or sparse.
                Requires a regression belief, with no contexts and no graph. A disjoint or neural
                belief takes one context instead, shape (features,).

        Returns:
            A `Decision` with the selected `action` and the `probabilities` of all actions.

        Raises:
            ValueError: If an argument is invalid, or no action of `context` is available.
        """
        with self._lock:
            table = self._own_features if features is None else self._prepare_features(features)
            out = np.empty((1 + DIAGNOSTIC_ROW_COUNT, len(table)))
            action, ratio, has_values = self._select_into(available, context, table, out)
            if self._slate_size > 1:
                action = self._session.actions[0].copy()
        ratio = None if math.isnan(ratio) else float(ratio)
        if has_values:
            return Decision(action, out[0], out[1], out[2], ratio)
        return Decision(action, out[0], None, None, ratio)

    def select_actions(
        self,
        decision_count: int,
        features: ArrayLike | None = None,
        *,
        available: ArrayLike | None = None,
        context: int | None = None,
    ) -> DecisionBatch:
        """Select a batch of actions, as that many calls of `act` would, but much faster.

        Args:
            decision_count: Number of decisions.
            features: Shape (actions, features) for all decisions, or (decisions, actions,
                features). A belief that takes one context has no axis of actions.
            available: As in `act`, for all decisions.
            context: As in `act`, for all decisions.

        Returns:
            The `actions`, and a row of `probabilities` for each.

        Raises:
            ValueError: If an argument is invalid, or decisions × actions exceeds 5 × 10⁸.
        """
        count = validate_integer("decision_count", decision_count, 1)
        with self._lock:
            backup = self._export_record()
            tables = None
            takes_vector = self._belief.takes_context_vector
            if features is not None and len(get_shape("features", features)) == 3 - takes_vector:
                regression = require_regression(self._belief)
                tables = regression.validate_round_features("features", features, count)
                features = tables[0, 0] if takes_vector else tables[0]
            table = self._own_features if features is None else self._prepare_features(features)
            check_limit("decision_count × actions", count * len(table), MAX_BATCH_SIZE)
            actions = np.empty((count, self._slate_size), np.int64)
            out = np.empty((count + DIAGNOSTIC_ROW_COUNT, len(table)))
            step = len(self._session.actions) if tables is None else _ASSESSMENTS_PER_SLICE
            try:
                for start in range(0, count, step):
                    stop = min(start + step, count)
                    if tables is not None:
                        table = np.array(tables[start:stop], order="C").reshape(-1, table.shape[1])
                    self._select_into(
                        available, context, table, out[start : stop + DIAGNOSTIC_ROW_COUNT]
                    )
                    actions[start:stop] = self._session.actions[: stop - start]
            except BaseException:
                self._import_record(backup)
                raise
        return DecisionBatch(actions if self._slate_size > 1 else actions[:, 0], out[:count])

    def observe(
        self,
        action: Any,
        outcome: Any,
        features: ArrayLike | None = None,
        action_features: ArrayLike | None = None,
        repeat_count: ArrayLike = 1,
    ) -> None:
        """Update the posterior with one outcome or a batch, at any time and in any order.

        Each outcome settles one pending action, if its action has any. If any row is invalid, the
        agent is unchanged.

        Args:
            action: An action index, or a sequence of them. With a feedback graph, report each
                observed arm.
            outcome: The outcome of `action`, or a sequence of the same length.
            features: The table of the round that selected `action`, shape (actions, features).
                For a belief that takes one context, that context, or a row for each outcome.
            action_features: Instead of `features`, the selected action's own features, with a row
                for each outcome. One of the two is required after `act(features=...)`.
            repeat_count: How many times each row occurred: one count for all rows, or one each.
                Under forgetting, rows with counts are all taken to be equally recent.

        Raises:
            ValueError: If an argument is invalid, an outcome is impossible under the belief, or
                features are required and missing.
        """
        with self._lock:
            has_counts = type(repeat_count) is not int or repeat_count != 1
            if (
                not has_counts
                and action_features is None
                and (
                    self._observe_scalar(action, outcome, features)
                    or (features is None and self._observe_slate(action, outcome))
                )
            ):
                return
            if get_shape("action", action) == get_shape("outcome", outcome):
                if np.shape(action) == (0,):
                    return
                if self._slate_size > 1:
                    action, outcome = flatten_slates(action), flatten_slates(outcome)
            columns = {"outcome": outcome, "repeat_count": repeat_count}
            arms, *lookup = self._validate_rows(action, features, action_features, columns)
            outcomes = validate_outcomes(self._belief, "outcome", outcome, len(arms))
            counts = validate_repeat_counts(repeat_count, len(arms))
            rows = OutcomeRows(arms, lookup[0], lookup[1], outcomes, counts)
            depends_on_order = self._belief.depends_on_order
            if has_counts and (self._runs_user_updates or depends_on_order):
                rows, has_counts = rows.expand_repeats(), False
            if depends_on_order and self._record.forgetting_factor == 1:
                rows = rows.mix_order()
            if has_counts:
                self._apply_rows(Operation.OBSERVE_COUNTS, rows.select_rows(counts > 0))
            else:
                self._apply_rows(Operation.OBSERVE, rows)
            self._observation_count += int(counts.sum())

    def revise_outcome(
        self,
        action: Any,
        previous_outcome: Any,
        outcome: Any,
        features: ArrayLike | None = None,
        action_features: ArrayLike | None = None,
    ) -> None:
        """Replace an observed outcome, such as a 0 that a late conversion turns into a 1.

        Under forgetting, the revision counts as recent.

        Args:
            action: An action index, or a sequence of them.
            previous_outcome: The outcome that was observed, or a sequence of the same length.
            outcome: The outcome that replaces it, with the same shape.
            features: As in `observe`.
            action_features: As in `observe`.

        Raises:
            ValueError: If an argument is invalid, the agent has observed no such outcome, the
                belief is logistic or neural, the policy is `Exp3G`, or a belief of your own has no
                `revise` method.
        """
        with self._lock:
            belief = self._belief
            check_argument(self._policy.supports_revision, f"{self._policy.name} {_CANNOT_REVISE}")
            check_argument(
                belief.can_revise,
                f"{belief.name} {_CANNOT_REVISE}"
                if belief.depends_on_order
                else f"revise_outcome needs {belief.name} to have the method revise",
            )
            columns = {"previous_outcome": previous_outcome, "outcome": outcome}
            shapes = [get_shape(*column) for column in (*columns.items(), ("action", action))]
            if all(shape == (0,) for shape in shapes):
                return
            arms, *lookup = self._validate_rows(action, features, action_features, columns)
            previous, outcomes = (
                validate_outcomes(belief, *column, len(arms)) for column in columns.items()
            )
            self._check_observed(arms, outcomes - previous)
            self._apply_rows(
                Operation.REVISE, OutcomeRows(arms, lookup[0], lookup[1], outcomes, previous)
            )

    def cancel_action(
        self,
        action: Any,
        features: ArrayLike | None = None,
        action_features: ArrayLike | None = None,
    ) -> None:
        """Stop counting an action as pending, because it will have no outcome.

        An action that is not pending is ignored.

        Args:
            action: An action index, or a sequence of them.
            features: As in `observe`.
            action_features: As in `observe`.

        Raises:
            ValueError: If an argument is invalid.
        """
        with self._lock:
            if get_shape("action", action) != (0,):
                action = flatten_slates(action) if self._slate_size > 1 else action
                arms, *lookup = self._validate_rows(action, features, action_features, {})
                unused = np.zeros(len(arms))
                pending = self._session.turn.pending_buffer
                earlier_pending = pending.copy()
                self._apply_rows(
                    Operation.CANCEL, OutcomeRows(arms, lookup[0], lookup[1], unused, unused)
                )
                state = self._session.policy_state
                self._policy.record_cancellations(state, earlier_pending - pending)

    def add_action(self, *arguments: Any, **keywords: Any) -> int:
        """Add an action, and keep all that has been learned.

        It is available in every context, and under a feedback graph it observes itself.

        Args:
            *arguments: The action's part of the belief's constructor arguments:
                `BetaBernoulli`: a=1, b=1. `Gaussian`: mean, variance, noise_variance=None.
                The linear beliefs: features, noise_variance=None. `Finite`: likelihood, rewards.
                The disjoint beliefs: mean, covariance, noise_variance=None.
                A belief of your own receives them in its `add_action` method.
            **keywords: The same, by name.

        Returns:
            The new action's index.

        Raises:
            ValueError: If an argument is invalid, or the belief's limits would be exceeded.
        """
        with self._lock:
            record = self._export_record()
            index = record.belief.action_count
            try:
                belief = record.belief.append_action(*arguments, **keywords)
            except TypeError as error:
                raise ValueError(
                    f"add_action got invalid arguments for {record.belief.name}: {error}"
                ) from error
            contexts, graph = record.contexts, record.graph
            if contexts is not None:
                contexts = Contexts(
                    [np.append(offer, index) for offer in contexts.offers], contexts.weights
                )
            if graph is not None:
                graph = sparse.block_diag([graph, sparse.eye_array(1)], format="csr")
            self._import_record(record._replace(belief=belief, contexts=contexts, graph=graph))
            return index

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the state that `Agent.load` needs to resume, as an `.npz` file without pickles.

        Args:
            path: Destination file, which is replaced atomically.

        Raises:
            ValueError: If a user-defined belief or policy has an unserializable attribute.
            OSError: If `path` cannot be written.
        """
        with self._lock:
            write_record(path, self._export_record())

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        classes: Iterable[type] = (),
        seed: int | EllipsisType | None = ...,
    ) -> Self:
        """Return the agent that `save` wrote, in this or any earlier release.

        Args:
            path: The saved file.
            classes: The user-defined belief and policy classes that the file may contain.
            seed: Replaces the saved generator; None selects fresh entropy. By default, an agent
                that had a seed resumes its stream, and any other takes fresh entropy.

        Raises:
            ValueError: If the file is invalid, or contains a user-defined class that is not in
                `classes`.
            OSError: If `path` cannot be opened.
        """
        changes = {} if seed is ... else {"generator": _create_generator_state(seed)}
        version, saved = read_archive(path)
        classes = [classes] if isinstance(classes, type) else list(classes)
        agent = cls.__new__(cls)
        try:
            agent.__setstate__(decode_record(version, saved, classes)._replace(**changes))  # type: ignore[arg-type]
            agent._warm_up()
        except DECODE_ERRORS as error:
            raise ValueError(f"cannot load the agent in {path}: {error}") from error
        return agent

    def __getstate__(self) -> AgentRecord:
        with self._lock:
            record = self._export_record()
            return record._replace(belief=record.belief.copy(), policy=record.policy.copy())

    def __setstate__(self, record: AgentRecord) -> None:
        self._lock = threading.RLock()
        self._rng = np.random.default_rng()
        self._import_record(record)
        _agents.add(self)

    def __repr__(self) -> str:
        with self._lock:
            return f"Agent({self._belief!r}, {self._policy!r}, observed={self._observation_count})"

    def _get_arm_count(self) -> int:
        return max((self._belief.action_count, *self._row_counts))

    def _export_record(self) -> AgentRecord:
        """Return the agent's state. It shares the belief and the policy."""
        turn = self._session.turn
        arms = slice(self._get_arm_count())
        return self._record._replace(
            generator=self._record.generator and dict(self._rng.bit_generator.state),
            observed=self._observation_count,
            features_vary=self._features_vary,
            row_counts=tuple(sorted(self._row_counts)),
            recent_features=tuple(self._policy.get_recent_features(self._session.policy_state)),
            pulls=turn.statistics.pulls[arms].copy(),
            totals=turn.statistics.totals[arms].copy(),
            pending_counts=turn.pending_buffer[arms].copy(),
            pending_gram=turn.pending_gram.copy(),
            policy_statistics=tuple(
                getattr(self._session.policy_state, name).copy() for name in self._policy.statistics
            ),
        )

    def _import_record(self, record: AgentRecord, row_capacity: int = 0) -> None:
        """Allocate the workspaces of `record`, for at least `row_capacity` rows of features."""
        belief = record.belief
        if belief.takes_context_vector:
            check_argument(
                record.contexts is None and record.graph is None,
                f"{belief.name} takes features, which cannot be combined with contexts or a graph",
            )
            record = record._replace(features_vary=True, row_counts=(belief.action_count,))
        row_capacity = max((row_capacity, *record.row_counts))
        capacity = max(row_capacity, belief.action_count)
        setup = ProblemSetup(
            structure=build_feedback_structure(capacity, record.contexts, record.graph),
            has_round_features=row_capacity > 0,
            has_restrictions=True,
            recent_count=record.recent,
            has_pending_actions=True,
            slate_size=record.slate_size,
        )
        session = OnlineSession(belief, record.policy, setup, self._rng, record.forgetting_factor)
        session.restore_history(record)
        if record.generator:
            self._rng.bit_generator.state = record.generator
        self._record = record._replace(recent_features=())
        self._session = session
        self._belief = belief
        self._policy = record.policy
        self._contexts = record.contexts
        self._slate_size = record.slate_size
        self._observation_count = record.observed
        self._features_vary = record.features_vary
        self._row_counts = set(record.row_counts)
        self._row_capacity = capacity if row_capacity else 0
        self._own_features = belief.get_action_features()
        self._context_table = np.zeros(self._own_features.shape * belief.takes_context_vector)
        if not session.is_compiled:  # a read-only array has another Numba type
            self._own_features = self._own_features.copy()
        self._runs_user_updates = isinstance(belief, BeliefAdapter) or session.has_feedback
        # Built-in beliefs validate an outcome before they mutate, so one outcome needs no backup.
        self._has_atomic_updates = not self._runs_user_updates and record.forgetting_factor == 1

    def _warm_up(self) -> None:
        """Run two decisions on a clone, to compile the kernels that a plain Python class calls."""
        if self._session.is_compiled:
            return
        record = self.__getstate__()
        if isinstance(self._policy, PolicyAdapter):  # its `choose` may have side effects
            record = record._replace(policy=PolicyAdapter(WarmUpPolicy()))
        clone = Agent.__new__(Agent)
        clone.__setstate__(record)
        if isinstance(self._belief, RegressionAdapter):
            compile_partition_kernels()
        features = None if self._belief.has_actions else self._own_features.copy()
        if self._belief.takes_context_vector:
            features = self._context_table[0]
        clone.select_actions(2, features, context=None if self._contexts is None else 0)

    def _prepare_features(self, features: ArrayLike) -> FloatMatrix:
        """Return `features` as a matrix that fits the workspaces. The kernels check its values."""
        if self._belief.takes_context_vector:
            return repeat_context(features, self._context_table)
        if is_kernel_ready(features, self._belief.feature_count, self._row_capacity):
            return features  # type: ignore[return-value]
        belief = require_regression(self._belief)
        self._check_features_allowed()
        table = validate_float_array("features", features, None, belief.feature_count)
        if len(table) > self._row_capacity:
            # Growing geometrically bounds the number of reallocations.
            capacity = max(len(table), min(2 * self._row_capacity, belief.max_action_count))
            self._import_record(self._export_record(), capacity)
        return table

    def _check_features_allowed(self) -> None:
        if self._contexts is not None or self._record.graph is not None:
            raise ValueError("features cannot be combined with contexts or a graph")

    def _select_into(
        self, available: Any, context: Any, table: FloatMatrix, out: FloatMatrix
    ) -> tuple[Any, Any, bool]:
        if table is self._own_features:
            self._belief.check_has_actions()
        if self._contexts is not None:
            context = validate_integer("context", context, 0, len(self._contexts) - 1)
        elif context is not None:
            raise ValueError(f"context needs an Agent created with contexts=; got {context!r}")
        indices = _ALL_ACTIONS if available is None else convert_available(available, out.shape[1])
        result = self._session.select(
            self._observation_count // self._slate_size + 1, context or 0, indices, table, out
        )
        if result[0] == INVALID_INPUT:
            if table is not self._own_features:
                validate_float_array("features", table, None, None)
            indices = validate_action_set("available", available, out.shape[1])
            check_argument(
                self._slate_size == 1,
                f"available must leave slate_size={self._slate_size} actions; got {indices}",
            )
            raise ValueError(f"available has no action of context {context}; got {indices}")
        if table is not self._own_features:
            self._features_vary = True
            self._row_counts.add(out.shape[1])
        return result

    def _observe_scalar(self, action: Any, outcome: Any, features: Any) -> bool:
        """Apply one valid outcome without NumPy's overhead, or return False and change nothing."""
        if features is None:
            table, is_ready = self._own_features, not self._features_vary
        elif self._belief.takes_context_vector:
            is_ready = len(get_shape("features", features)) == 1
            table = repeat_context(features, self._context_table) if is_ready else features
        else:
            table = features
            is_ready = is_kernel_ready(features, self._belief.feature_count, self._row_capacity)
        if not (
            is_ready
            and self._has_atomic_updates
            and (type(action) is int or isinstance(action, np.integer))
            and 0 <= action < len(table)
            and isinstance(outcome, RealScalar)
            and -MAX_MAGNITUDE <= outcome <= MAX_MAGNITUDE  # type: ignore[operator]
        ):
            return False
        outcome = float(outcome)
        self._belief.check_outcome(outcome)
        is_valid = self._session.observe(int(action), table, outcome)
        self._observation_count += is_valid
        return is_valid

    def _observe_slate(self, action: Any, outcome: Any) -> bool:
        """Apply a slate's valid outcomes with no backup, or return False and change nothing."""
        if not (
            self._slate_size > 1
            and self._has_atomic_updates
            and type(action) is np.ndarray
            and type(outcome) in (np.ndarray, list)
            and action.dtype == np.int64
            and action.shape == (self._slate_size,)
        ):
            return False
        arms = action.tolist()
        outcomes = validate_outcomes(self._belief, "outcome", outcome, len(arms)).tolist()
        if min(arms) < 0 or max(arms) >= self._belief.action_count:
            return False
        for arm, value in zip(arms, outcomes, strict=True):
            self._observation_count += self._session.observe(arm, self._own_features, value)
        return True

    def _validate_rows(
        self, action: Any, features: Any, action_features: Any, columns: dict[str, Any]
    ) -> tuple[Any, ...]:
        if features is not None or action_features is not None:
            require_regression(self._belief)
            self._check_features_allowed()
        elif self._features_vary:
            raise ValueError(
                "features is missing: pass what act(features=...) received in the round "
                "that selected this action, or the action's row as action_features="
            )
        return validate_rows(
            self._belief, action, features, action_features, self._row_counts, columns
        )

    def _check_observed(self, arms: IntArray, changes: FloatArray) -> None:
        """Raise ValueError if the observed outcomes of `arms` cannot change by `changes`."""
        pulls, totals, _ = self._session.turn.statistics
        has_varying_actions = self._features_vary and not self._belief.takes_context_vector
        if self._belief.feature_count and (has_varying_actions or arms.max() >= len(pulls)):
            is_observed = np.full(len(arms), self._observation_count > 0)
        else:
            is_observed = pulls[arms] > 0
        if self._belief.has_independent_binary_arms:
            successes = totals + np.bincount(arms, changes, len(totals))
            is_observed &= ((successes >= 0) & (successes <= pulls))[arms]
        check_argument(
            is_observed.all(),
            f"previous_outcome has not been observed, or not that often, "
            f"for action {arms[is_observed.argmin()]}",
        )

    def _apply_rows(self, operation: Operation, rows: OutcomeRows) -> None:
        # A backup copies the whole model. One kernel call that cannot fail does not need it.
        if self._belief.has_infallible_updates and not self._runs_user_updates:
            is_atomic = len(rows.arms) <= MAX_SLICE_LENGTH
        else:
            is_atomic = len(rows.arms) == 1 and (
                operation is Operation.CANCEL
                or (operation is Operation.OBSERVE and self._has_atomic_updates)
            )
        backup = None if is_atomic else self.__getstate__()
        try:
            self._session.apply_rows(operation, rows.iterate_slices(), float(rows.extra.sum()))
        except BaseException:
            if backup:
                self._import_record(backup, self._row_capacity)
            raise


def _create_generator_state(seed: Any) -> dict[str, Any] | None:
    if seed is None:
        return None
    # Without the key, outcomes that a caller simulates with `default_rng(seed)` would share the
    # agent's random numbers, and depend on its choices.
    sequence = np.random.SeedSequence(validate_integer("seed", seed, 0), spawn_key=_SPAWN_KEY)
    return dict(np.random.PCG64(sequence).state)


def _reset_agents_after_fork() -> None:
    """Give each unseeded agent of a new process its own stream, as a preforking server needs."""
    for agent in _agents:
        agent._lock = threading.RLock()
        if not agent._record.generator:
            agent._rng.bit_generator.state = np.random.PCG64().state


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_agents_after_fork)
