"""Repeated calls must retain nothing. Unboxing a Generator without reference counts leaks it."""

import gc
import sys
import tracemalloc

import numpy as np
import pytest
from fixture_classes import EpsilonGreedy, RoundRobin
from numba.core.runtime import _nrt_python, rtsys
from user_classes import ACTIONS, ALL_BELIEFS, RandomWalk

import infodirected as ids

CASES = {
    "built_in": (ALL_BELIEFS["linear"], ids.ContextualIDS()),
    "sampled": (ALL_BELIEFS["sparse"], ids.Thompson()),
    "compiled_belief": (ALL_BELIEFS["user_compiled"], ids.Thompson()),
    "plain_belief": (ALL_BELIEFS["user_plain"]._replace(draws=2), ids.IDS()),
    "compiled_policy": (ALL_BELIEFS["linear"], EpsilonGreedy(0.1)),
    "plain_policy": (ALL_BELIEFS["linear"], RoundRobin()),
}
parametrize_cases = pytest.mark.parametrize(("belief", "policy"), CASES.values(), ids=list(CASES))


def assert_memory_is_constant(function, call_count, max_bytes_per_call):
    def measure_after_calls():
        for _ in range(call_count):
            function()
        gc.collect()
        sys._clear_internal_caches()  # CPython's bounded cache of attribute names fills slowly
        statistics = rtsys.get_allocation_stats()
        return tracemalloc.get_traced_memory()[0], statistics.alloc - statistics.free

    function()
    _nrt_python.memsys_enable_stats()
    tracemalloc.start()
    try:
        byte_growth, allocation_growth = -np.subtract(measure_after_calls(), measure_after_calls())
    finally:
        tracemalloc.stop()
        _nrt_python.memsys_disable_stats()
    assert byte_growth < max_bytes_per_call * call_count
    assert allocation_growth == 0  # of arrays in compiled code


@parametrize_cases
def test_rounds_retain_no_memory(belief, policy):
    def run_round():
        features = ACTIONS.copy()
        agent.observe(agent.act([0, 2], features=features).action, 0.5, features)

    agent = ids.Agent(belief, policy, seed=0, recent=2)
    assert_memory_is_constant(run_round, 500, 16)  # the smallest Python object


# A leaked Generator alone takes about 900 bytes.
@parametrize_cases
def test_discarded_agents_retain_no_memory(belief, policy):
    assert_memory_is_constant(lambda: ids.Agent(belief, policy, seed=0).act(), 30, 400)


@parametrize_cases
def test_small_simulations_retain_no_memory(belief, policy):
    def simulate_twice():
        ids.simulate(belief, policy, 2, 2, workers=1)
        ids.simulate(belief, policy, 2, 1, workers=1, environment=RandomWalk(), record=True)

    assert_memory_is_constant(simulate_twice, 15, 800)
