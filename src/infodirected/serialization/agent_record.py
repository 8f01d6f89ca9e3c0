"""Everything that an agent needs in order to resume, and its saved form in each format version."""

import os
from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from infodirected.beliefs.adapter import as_belief
from infodirected.core.belief import Belief, require_regression
from infodirected.core.contexts import Contexts, validate_graph
from infodirected.core.policy import Policy
from infodirected.core.problem_setup import MAX_RECENT_COUNT
from infodirected.policies.adapter import as_policy
from infodirected.serialization.npz_format import write_archive
from infodirected.serialization.schema import deserialize_component, serialize_component
from infodirected.utils.array_types import FloatArray, FloatMatrix
from infodirected.utils.validation import (
    check_argument,
    validate_float_array,
    validate_integer,
    validate_number,
)

MAX_COUNT = 2**62
_STATISTICS_SINCE_VERSION_4 = "log_precision_ratio", "precision_ratios"


class AgentRecord(NamedTuple):
    """An agent without its workspaces. The field names are the keys of the saved format.

    Attributes:
        belief: The posterior.
        policy: The policy.
        generator: The state of the PCG64 generator, or None if the agent was given no seed.
        contexts: Distribution over action sets, or None.
        graph: Feedback graph, or None.
        recent: Number of rounds that `ContextualIDS` averages over.
        forgetting_factor: The weight that earlier evidence keeps at each outcome.
        slate_size: Number of arms that a decision selects.
        observed: Number of observed outcomes.
        features_vary: Whether a round has brought features.
        row_counts: The numbers of rows that those features have had.
        recent_features: The features of the rounds that the policy remembers, oldest first.
        pulls: Number of observed outcomes of each arm.
        totals: Their sum, with the shape of `pulls`.
        pending_counts: Number of pending outcomes, with the shape of `pulls`.
        pending_gram: Gram matrix of their features, or an empty one if the belief needs none.
        policy_statistics: The vectors that `Policy.statistics` names, or none before any round.
    """

    belief: Belief
    policy: Policy
    generator: dict[str, Any] | None
    contexts: Contexts | None
    graph: sparse.csr_array | None
    recent: int
    forgetting_factor: float
    slate_size: int = 1
    observed: int = 0
    features_vary: bool = False
    row_counts: tuple[int, ...] = ()
    recent_features: tuple[FloatMatrix, ...] = ()
    pulls: FloatArray = np.zeros(0)
    totals: FloatArray = np.zeros(0)
    pending_counts: FloatArray = np.zeros(0)
    pending_gram: FloatMatrix = np.zeros((0, 0))
    policy_statistics: tuple[FloatArray, ...] = ()


def validate_forgetting_factor(value: Any) -> float:
    """Return `value` as a float, or raise ValueError unless it is above 0 and at most 1."""
    factor = validate_number("forgetting_factor", value)
    check_argument(0 < factor <= 1, f"forgetting_factor must be above 0 and at most 1; got {value}")
    return factor


def write_record(path: str | os.PathLike[str], record: AgentRecord) -> None:
    """Replace the file at `path` with `record`, atomically."""
    contexts = record.contexts
    components = {
        "belief": serialize_component(record.belief),
        "policy": serialize_component(record.policy),
        "contexts": contexts and {"offers": contexts.offers, "weights": contexts.weights},
    }
    write_archive(path, record._asdict() | components)


def decode_record(version: int, saved: dict[str, Any], classes: Iterable[type]) -> AgentRecord:
    """Return the validated record that `read_archive` read as `version` and `saved`.

    `classes` lists the user-defined classes that may be constructed. Invalid data raises one of
    `DECODE_ERRORS`.
    """
    if version == 1:
        saved = _migrate_version_1(saved)
    factor = validate_forgetting_factor(saved["forgetting_factor"])
    is_optional = partial(_is_statistic_optional, version)
    belief = as_belief(deserialize_component(saved["belief"], classes, factor < 1, is_optional))
    if version < 3:
        saved = _migrate_version_2(saved, belief)
    if version < 4:
        saved = _migrate_version_3(saved)
    if saved["generator"] is not None:
        np.random.PCG64(0).state = saved["generator"]
    row_counts = tuple(
        validate_integer("row_counts", count, 1, require_regression(belief).max_action_count)
        for count in saved["row_counts"]
    )
    pulls = _validate_counts("pulls", saved["pulls"], max((belief.action_count, *row_counts)))
    gram = saved["pending_gram"]
    if gram.size:
        block_count = belief.action_count if belief.takes_context_vector else 1
        size = belief.feature_count
        gram = validate_float_array("pending_gram", gram, block_count * size, size)
    recent_features = tuple(
        validate_float_array("recent_features", table, None, belief.feature_count)
        for table in saved["recent_features"]
    )
    for table in recent_features:
        validate_integer(
            "the number of rows of recent_features", len(table), 1, max(row_counts, default=0)
        )
    policy = as_policy(deserialize_component(saved["policy"], classes, False, is_optional))
    policy_statistics = zip(policy.statistics, saved["policy_statistics"], strict=True)
    return AgentRecord(
        belief=belief.prepare_for_run(has_external_outcomes=True, forgets=factor < 1),
        policy=policy,
        generator=saved["generator"],
        contexts=None if saved["contexts"] is None else Contexts(**saved["contexts"]),
        graph=None
        if saved["graph"] is None
        else validate_graph(saved["graph"], belief.action_count),
        recent=validate_integer("recent", saved["recent"], 1, MAX_RECENT_COUNT),
        forgetting_factor=factor,
        slate_size=validate_integer("slate_size", saved["slate_size"], 1),
        observed=validate_integer("observed", saved["observed"], 0, MAX_COUNT),
        features_vary=bool(saved["features_vary"]),
        row_counts=row_counts,
        recent_features=recent_features,
        pulls=pulls,
        totals=validate_float_array("totals", saved["totals"], len(pulls)),
        pending_counts=_validate_counts("pending_counts", saved["pending_counts"], len(pulls)),
        pending_gram=gram,
        policy_statistics=tuple(
            validate_float_array(name, values, None) for name, values in policy_statistics
        ),
    )


def _validate_counts(name: str, value: Any, length: int) -> FloatArray:
    counts = validate_float_array(name, value, length)
    is_valid = (counts >= 0) & (counts <= MAX_COUNT) & (counts % 1 == 0)
    check_argument(is_valid.all(), f"saved array {name!r} must hold counts; got {counts}")
    return counts


def _is_statistic_optional(version: int, name: str) -> bool:
    """Return whether a file of format `version` may lack the belief's statistic `name`.

    No policy before version 4 reads a precision ratio, so its initial value changes no decision.
    """
    return version == 1 or (version < 4 and name in _STATISTICS_SINCE_VERSION_4)


def _migrate_version_3(saved: dict[str, Any]) -> dict[str, Any]:
    """Return version 3 content, which had no policy with statistics, as version 4."""
    return saved | {"policy_statistics": ()}


def _migrate_version_2(saved: dict[str, Any], belief: Belief) -> dict[str, Any]:
    """Return version 2 content, whose belief is `belief`, as version 3.

    Version 2 had no slates, and its target "policy" meant θ wherever policies are not enumerated.
    """
    policy = saved["policy"]
    has_policy_target = not policy["own"] and policy["fields"].get("target") == "policy"
    if has_policy_target and not belief.enumerates_policies:
        policy = policy | {"fields": policy["fields"] | {"target": "parameter"}}
    return {"slate_size": 1} | saved | {"policy": policy}


def _migrate_version_1(saved: dict[str, Any]) -> dict[str, Any]:
    """Return version 1 content as version 2.

    Version 1 always stored a generator and a noise variance, so both carry over as given. It had
    no pending actions, no forgetting, and none of the statistics that those need.
    """
    belief = saved["belief"]
    tables = [
        values.reshape(-1, belief["fields"]["actions"].shape[1])
        for values in saved["recent_features"]
    ]
    row_counts = sorted(set(map(len, tables)))
    tally = saved["tally"]
    pulls, totals = np.pad(
        tally, [(0, 0), (0, max([0, *(count - tally.shape[1] for count in row_counts)]))]
    )
    return saved | {
        "forgetting_factor": 1.0,
        "row_counts": row_counts,
        "recent_features": tables,
        "pulls": pulls,
        "totals": totals,
        "pending_counts": np.zeros_like(pulls),
        "pending_gram": np.zeros((0, 0)),
    }
