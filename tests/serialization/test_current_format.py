"""Round trips of all version 3 state, and files that are corrupt or hold invalid values."""

import io
import json
import zipfile

import numpy as np
import pytest
from cases import BELIEFS

import infodirected as ids

ADDED_ACTIONS = {"beta": (2, 3), "gaussian": (0.5, 3), "finite": (np.full((3, 2), 0.5), [0, 1])}
TABLE = np.array([[1.0, 0], [0, 2], [1, 1], [-1, 1], [0.5, -1]])
INVALID_SCALARS = [None, True, -1, 0, 0.5, 2**70, 1e300, np.nan, "x", [], {}, {"list": []}]
parametrize_names = pytest.mark.parametrize("name", BELIEFS)


def create_used_agent(name, forgetting_factor=0.9, features=None):
    """Return an agent with an added action, counted and revised outcomes, and pending actions."""
    policy = ids.IDS() if features is None else ids.ContextualIDS()
    agent = ids.Agent(BELIEFS[name][0], policy, 0, forgetting_factor=forgetting_factor)
    agent.observe([0, 1, 2, 0], [0, 1, 1, 1], repeat_count=[3, 2, 4, 1])
    agent.add_action(*ADDED_ACTIONS.get(name, ([0.5, 0.5],)))
    agent.revise_outcome(0, 0, 1)
    agent.observe(3, 0)
    agent.select_actions(7, features)
    return agent


def assert_resumes_identically(agent, path, features=None):
    agent.save(path)
    loaded = ids.Agent.load(path)
    assert repr(loaded) == repr(agent)
    for round_index in range(12):
        np.testing.assert_array_equal(loaded.pending_counts, agent.pending_counts)
        actual, expected = loaded.act(features=features), agent.act(features=features)
        assert actual.action == expected.action
        np.testing.assert_allclose(actual.gain, expected.gain, rtol=1e-4)
        for each in loaded, agent:
            each.observe(actual.action, round_index % 2, features)
    for name in agent.belief.statistics:
        np.testing.assert_array_equal(getattr(loaded.belief, name), getattr(agent.belief, name))


@parametrize_names
@pytest.mark.parametrize("forgetting_factor", [1.0, 0.9])
def test_round_trip_keeps_all_state(name, forgetting_factor, tmp_path):
    assert_resumes_identically(create_used_agent(name, forgetting_factor), tmp_path / "agent")


@pytest.mark.parametrize("name", ["linear", "sparse"])
def test_round_trip_keeps_pending_round_features(name, tmp_path):
    assert_resumes_identically(create_used_agent(name, features=TABLE), tmp_path / "agent", TABLE)


def test_round_trip_keeps_disabled_discount(tmp_path):
    agent = ids.Agent(BELIEFS["beta"][0], ids.IDS(discount_pending=False), 0)
    agent.select_actions(20)
    assert_resumes_identically(agent, tmp_path / "agent")


def read_parts(path):
    with np.load(path) as archive:
        arrays = dict(archive)
    return json.loads(arrays.pop("header").tobytes()), arrays


def write_parts(path, header, arrays):
    with path.open("wb") as file:
        np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


@pytest.fixture
def beta_path(tmp_path):
    ids.Agent(BELIEFS["beta"][0], ids.IDS(), 0).save(tmp_path / "agent")
    return tmp_path / "agent"


@pytest.mark.parametrize("section", ["fields", "statistics"])
def test_negative_beta_parameter_is_rejected(beta_path, section):
    header, arrays = read_parts(beta_path)
    assert header["version"] == 4
    key = header["content"]["dict"]["belief"]["dict"][section]["dict"]["a"]["array"]
    write_parts(beta_path, header, arrays | {key: np.array([-1.0, 1, 1])})
    with pytest.raises(ValueError, match=r"\ba\b.*must"):
        ids.Agent.load(beta_path)


def test_huge_observation_count_is_rejected(beta_path):
    header, arrays = read_parts(beta_path)
    header["content"]["dict"]["observed"] = 2**70
    write_parts(beta_path, header, arrays)
    with pytest.raises(ValueError, match="observed"):
        ids.Agent.load(beta_path)


@pytest.mark.parametrize(
    ("old", "new"), [(b"(3,), }" + b" " * 12, b"(3000000000000,), }"), (b"(3,)", b"(3,(")]
)
def test_invalid_array_header_with_valid_checksum_is_rejected(beta_path, old, new):
    source = zipfile.ZipFile(io.BytesIO(beta_path.read_bytes()))
    with source, zipfile.ZipFile(beta_path, "w") as target:
        for member in source.namelist():
            target.writestr(member, source.read(member).replace(old, new))
    with pytest.raises(ValueError, match="corrupt"):
        ids.Agent.load(beta_path)


def find_load_fault(path, features=None):
    """Return None if `path` raises ValueError or gives a working agent, and otherwise the error."""
    try:
        agent = ids.Agent.load(path)
    except ValueError:
        return None
    try:
        for _ in range(2):
            decision = agent.act(features=features)
            assert (decision.probabilities >= 0).all(), decision
            assert abs(decision.probabilities.sum() - 1) < 1e-6, decision
            assert decision.probabilities[decision.action] > 0, decision
            agent.observe(decision.action, 1, features)
    except (AssertionError, ArithmeticError, ValueError) as error:
        return repr(error)
    return None


@parametrize_names
def test_flipped_bits_and_truncation_give_error_or_working_agent(name, tmp_path):
    path = tmp_path / "agent"
    create_used_agent(name).save(path)
    content = path.read_bytes()
    rng = np.random.default_rng(0)
    for index in rng.integers(len(content), size=60):
        mutated = bytearray(content)
        mutated[index] ^= 1 << rng.integers(8)
        path.write_bytes(mutated)
        assert find_load_fault(path) is None, index
        path.write_bytes(content[:index])
        with pytest.raises(ValueError, match="truncated"):
            ids.Agent.load(path)


def iterate_slots(node, prefix=""):
    """Yield the dotted name, the container and the key of every value within the JSON `node`."""
    if isinstance(node, dict | list):
        for key, value in node.items() if isinstance(node, dict) else enumerate(node):
            name = prefix if key == "dict" else f"{prefix}.{key}"
            yield name, node, key
            yield from iterate_slots(value, name)


def mutate_array(array, rng):
    """Return descriptions and variants of `array`, with another value, type or shape."""
    variants = {"short": array[:-1], "bool": array.astype(bool), "extra axis": array[None]}
    for value in -1, 0, 1e300, np.nan:
        variant = array.astype(float)
        variant.flat[rng.integers(array.size)] = value
        variants[f"entry {value}"] = variant
    return variants.items()


FUZZ_CASES = [pytest.param(name, None, id=name) for name in BELIEFS]
FUZZ_CASES.append(pytest.param("linear", TABLE, id="round_features"))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("name", "features"), FUZZ_CASES)
def test_mutated_arrays_give_error_or_working_agent(name, features, tmp_path):
    path = tmp_path / "agent"
    create_used_agent(name, features=features).save(path)
    header, arrays = read_parts(path)
    rng = np.random.default_rng(0)
    faults = {}
    for slot_name, container, key in iterate_slots(header):
        if key == "array" and arrays[container[key]].size:
            for description, variant in mutate_array(arrays[container[key]], rng):
                write_parts(path, header, arrays | {container[key]: variant})
                if fault := find_load_fault(path, features):
                    faults[slot_name, description] = fault
    assert not faults, "\n".join(f"{key}: {fault[:150]}" for key, fault in faults.items())


@pytest.mark.parametrize(("name", "features"), FUZZ_CASES)
def test_mutated_metadata_gives_error_or_working_agent(name, features, tmp_path):
    path = tmp_path / "agent"
    create_used_agent(name, features=features).save(path)
    header, arrays = read_parts(path)
    rng = np.random.default_rng(list(name.encode()))
    for slot_name, container, key in list(iterate_slots(header)):
        original = container[key]
        container[key] = value = INVALID_SCALARS[rng.integers(len(INVALID_SCALARS))]
        write_parts(path, header, arrays)
        container[key] = original
        # An agent that has had round features rightly demands them in `observe`.
        if slot_name != ".content.features_vary":
            assert find_load_fault(path, features) is None, (slot_name, value)
