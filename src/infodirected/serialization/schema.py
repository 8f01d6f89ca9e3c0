"""Conversion of beliefs and policies to and from the data that `npz_format` stores."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from infodirected.beliefs.adapter import BeliefAdapter
from infodirected.beliefs.beta_bernoulli import BetaBernoulli
from infodirected.beliefs.block_sparse import BlockSparseLinear
from infodirected.beliefs.disjoint_linear import DisjointLinear
from infodirected.beliefs.finite import Finite
from infodirected.beliefs.finite_linear import FiniteLinear
from infodirected.beliefs.gaussian import Gaussian
from infodirected.beliefs.linear_gaussian import LinearGaussian
from infodirected.beliefs.logistic import DisjointLogistic, LinearLogistic
from infodirected.beliefs.neural_ensemble import NeuralEnsemble
from infodirected.beliefs.sparse_linear import SparseLinear
from infodirected.core.belief import Belief
from infodirected.policies.adapter import PolicyAdapter
from infodirected.policies.exp3g import Exp3G
from infodirected.policies.explore_then_commit import ExploreThenCommit
from infodirected.policies.frequentist_ids import FrequentistIDS
from infodirected.policies.gittins import OptimisticGittins
from infodirected.policies.ids import IDS, ContextualIDS
from infodirected.policies.kl_ucb import KLUCB
from infodirected.policies.knowledge_gradient import KnowledgeGradient
from infodirected.policies.lin_ucb import LinUCB
from infodirected.policies.simple import Greedy, Thompson
from infodirected.policies.ts_ucb import TSUCB
from infodirected.policies.ucb import GPUCB, MOSS, UCB1, BayesUCB, UCBTuned
from infodirected.utils.validation import check_argument


class ComponentSchema(NamedTuple):
    """The saved names of one built-in belief or policy. Changing them changes the file format.

    Attributes:
        saved_name: The class name in the file.
        cls: The class to construct.
        fields: Saved constructor arguments.
        statistics: Maps the saved name of each sufficient statistic to its attribute name.
    """

    saved_name: str
    cls: type
    fields: tuple[str, ...] = ()
    statistics: Mapping[str, str] = {}


def _keep_names(*names: str) -> dict[str, str]:
    """Return the `statistics` of attributes that still have their saved names."""
    return dict(zip(names, names, strict=True))


_FINITE_LINEAR_FIELDS = "prior", "hypotheses", "actions", "noise_variance"
_FINITE_STATISTICS = _keep_names(
    "log_weights", "prior_log_weights", "log_likelihoods", "conflict_weights", "outcome_counts"
)
_FINITE_LINEAR_STATISTICS = _FINITE_STATISTICS | _keep_names(
    "nonzero_counts", "sample_means", "squared_deviations", "noise_variance"
)
_REGRESSION_STATISTICS = _keep_names(
    "mean",
    "factor",
    "noise_variance",
    "stale_count",
    "log_precision_ratio",
    "prior_mean",
    "prior_factor",
    "grams",
    "group_weights",
    "group_variances",
)
_DISJOINT_STATISTICS = _REGRESSION_STATISTICS | _keep_names("fits")
_IDS_FIELDS = "information", "power", "slack", "target", "discount_pending"
_CONFIDENCE_FIELDS = "radius", "failure_probability", "norm_bound"

# Only these classes, and those that the caller of `Agent.load` passes, are ever constructed.
SCHEMAS = (
    ComponentSchema(
        "BetaBernoulli", BetaBernoulli, ("a", "b"), _keep_names("a", "b", "prior_a", "prior_b")
    ),
    ComponentSchema(
        "Gaussian",
        Gaussian,
        ("mean", "variance", "noise_variance"),
        _keep_names(
            "mean",
            "variance",
            "noise_variance",
            "precision_ratios",
            "prior_mean",
            "prior_variance",
            "outcome_counts",
            "sample_means",
            "squared_deviations",
        ),
    ),
    ComponentSchema(
        "LinearGaussian",
        LinearGaussian,
        ("actions", "mean", "covariance", "noise_variance"),
        _REGRESSION_STATISTICS,
    ),
    ComponentSchema(
        "LinearLogistic", LinearLogistic, ("actions", "mean", "covariance"), _REGRESSION_STATISTICS
    ),
    ComponentSchema(
        "DisjointLinear",
        DisjointLinear,
        ("action_count", "mean", "covariance", "noise_variance"),
        _DISJOINT_STATISTICS,
    ),
    ComponentSchema(
        "DisjointLogistic",
        DisjointLogistic,
        ("action_count", "mean", "covariance"),
        _DISJOINT_STATISTICS,
    ),
    ComponentSchema(
        "NeuralEnsemble",
        NeuralEnsemble,
        (
            "action_count",
            "feature_count",
            "member_count",
            "hidden_sizes",
            "prior_scale",
            "learning_rate",
            "batch_size",
            "memory_size",
            "seed",
        ),
        _keep_names("training_state", "prior_parameters", "bootstrap_weights", "memory", "counts"),
    ),
    ComponentSchema("Finite", Finite, ("prior", "likelihood", "rewards"), _FINITE_STATISTICS),
    ComponentSchema("FiniteLinear", FiniteLinear, _FINITE_LINEAR_FIELDS, _FINITE_LINEAR_STATISTICS),
    ComponentSchema(
        "MirroredLinear", BlockSparseLinear, _FINITE_LINEAR_FIELDS, _FINITE_LINEAR_STATISTICS
    ),
    ComponentSchema(
        "SparseLinear",
        SparseLinear,
        ("actions", "inclusion", "slab_variance", "noise_variance", "sweeps"),
        {"unmixed": "updates_since_burn_in"}
        | _keep_names(
            "gram",
            "response",
            "support",
            "chain_supports",
            "chain_noise_scales",
            "outcome_moments",
            "noise_staleness",
            "refit_count",
            "noise_variance",
        ),
    ),
    ComponentSchema("IDS", IDS, _IDS_FIELDS),
    ComponentSchema("ContextualIDS", ContextualIDS, _IDS_FIELDS),
    ComponentSchema("KnowledgeGradient", KnowledgeGradient, ("horizon",)),
    ComponentSchema("Greedy", Greedy),
    ComponentSchema("Thompson", Thompson),
    ComponentSchema("GPUCB", GPUCB, ("tuning",)),
    ComponentSchema("MOSS", MOSS),
    ComponentSchema("UCB1", UCB1),
    ComponentSchema("TSUCB", TSUCB),
    ComponentSchema("BayesUCB", BayesUCB),
    ComponentSchema("UCBTuned", UCBTuned),
    ComponentSchema("KLUCB", KLUCB, ("log_log_weight",)),
    ComponentSchema("OptimisticGittins", OptimisticGittins, ("offset",)),
    ComponentSchema("LinUCB", LinUCB, _CONFIDENCE_FIELDS),
    ComponentSchema("FrequentistIDS", FrequentistIDS, (*_CONFIDENCE_FIELDS, "target")),
    ComponentSchema("Exp3G", Exp3G, ("horizon", "tuning", "min_reward", "max_reward")),
    ComponentSchema(
        "ExploreThenCommit", ExploreThenCommit, ("horizon", "exploration_length", "penalty")
    ),
)
_SCHEMA_BY_CLASS = {schema.cls: schema for schema in SCHEMAS}


def serialize_component(component: Any) -> dict[str, Any]:
    """Convert a belief or policy to data that `write_archive` accepts.

    Args:
        component: A built-in or user-defined belief or policy.

    Returns:
        A dict with the keys "class" (the saved class name), "own" (whether the class is
        user-defined), "fields" (constructor arguments or attributes) and "statistics".
    """
    if isinstance(component, BeliefAdapter | PolicyAdapter):
        component = component.model if isinstance(component, BeliefAdapter) else component.rule
    schema = _SCHEMA_BY_CLASS.get(type(component))
    if isinstance(component, Belief):
        fields = component.get_loadable_arguments()
    elif isinstance(component, tuple):
        fields = component._asdict()  # type: ignore[attr-defined]
    else:
        state: Any = object.__getstate__(component)  # a pair of dicts, if the class has slots
        mappings = state if isinstance(state, tuple) else (state,)
        fields = {name: value for mapping in mappings if mapping for name, value in mapping.items()}
    return {
        "class": schema.saved_name if schema else type(component).__name__,
        "own": schema is None,
        "fields": {name: fields[name] for name in schema.fields} if schema else fields,
        "statistics": {
            saved_name: getattr(component, attribute)
            for saved_name, attribute in _get_statistic_names(component).items()
        },
    }


def deserialize_component(
    serialized: dict[str, Any],
    classes: Iterable[type],
    forgets: bool,
    is_optional: Callable[[str], bool],
) -> Any:
    """Return the belief or policy that `serialized` represents.

    Args:
        serialized: The result of `serialize_component`, as read from a saved agent.
        classes: The user-defined classes that may be constructed.
        forgets: Whether the agent has a forgetting factor.
        is_optional: Whether the statistic with a saved name may be missing. It then keeps the
            value that the constructor gives.

    Raises:
        ValueError: If the class is unknown, or a saved value is invalid.
    """
    class_name = serialized["class"]
    fields = serialized["fields"]
    if serialized["own"]:
        allowed_classes = {cls.__name__: cls for cls in classes}
    else:
        allowed_classes = {schema.saved_name: schema.cls for schema in SCHEMAS}
    check_argument(
        class_name in allowed_classes,
        f"saved class {class_name!r} is unknown: pass it as classes=[{class_name}]",
    )
    cls: Any = allowed_classes[class_name]
    if cls in _SCHEMA_BY_CLASS or issubclass(cls, Belief | tuple):
        component = cls(**fields)
    else:
        component = object.__new__(cls)
        for field, value in fields.items():
            object.__setattr__(component, field, value)
    if not isinstance(component, Belief):
        return component
    # The constructor has validated the shapes. The statistics restore the values bit for bit.
    belief = component.prepare_for_run(has_external_outcomes=True, forgets=forgets)
    statistics = {}
    for saved_name, attribute in _get_statistic_names(belief).items():
        template = getattr(belief, attribute)
        if saved_name not in serialized["statistics"] and is_optional(saved_name):
            continue
        saved = serialized["statistics"][saved_name]
        check_argument(
            saved.shape == template.shape,
            f"saved array {saved_name!r} must have shape {template.shape}; got {saved.shape}",
        )
        statistics[attribute] = saved.astype(template.dtype, order="C")
    belief = belief.replace_attributes(**statistics)
    belief.check_statistics()
    return belief


def _get_statistic_names(component: Any) -> dict[str, str]:
    """Return the attribute of each saved statistic. A subclass inherits its base's saved names."""
    if not isinstance(component, Belief):
        return {}
    saved_names = {
        attribute: saved_name
        for schema in SCHEMAS
        if isinstance(component, schema.cls)
        for saved_name, attribute in schema.statistics.items()
    }
    return {saved_names.get(name, name): name for name in component.statistics}
