from collections import Counter, deque

import numpy as np
import pytest
from user_classes import REGRESSIONS

import infodirected as ids
from infodirected.policies.recent_contexts import allocate_recent_contexts, list_rounds, store_round


@pytest.mark.parametrize("slot_count", [1, 2, 5, 32])
def test_ring_buffer_matches_deque(slot_count):
    rng = np.random.default_rng(0)
    recent = allocate_recent_contexts(slot_count, 3, 1)
    expected = deque(maxlen=slot_count)
    for index in range(300):
        # There are few distinct rounds, so that most have duplicates.
        features = rng.integers(2, size=(rng.integers(1, 4), 1)).astype(float)
        offered = np.arange(rng.integers(len(features)), len(features))
        store_round(recent, index, features, offered)
        expected.append(tuple(features[offered].flat))
        assert [tuple(table.flat) for table in list_rounds(recent, index + 1)] == list(expected)
        counts = [
            (tuple(recent.features[slot, recent.offered[slot, :count]].flat), multiplicity)
            for slot, count in enumerate(recent.offered_counts)
            if (multiplicity := recent.multiplicities[slot])
        ]
        assert sorted(counts) == sorted(Counter(expected).items())
        assert recent.multiplicities[index % slot_count]


def test_contextual_ids_minimizes_marginal_ratio_over_deque():
    rng = np.random.default_rng(0)
    # The sizes grow, so that the agent also has to move its buffer.
    tables = [rng.normal(size=(row_count, 2)) for row_count in (2, 3, 4, 9, 30)]
    agent = ids.Agent(REGRESSIONS["linear"], ids.ContextualIDS(target="action"), seed=0, recent=4)
    rounds = deque(maxlen=4)
    for t in range(30):
        features = tables[rng.integers(min(t // 3, 4) + 1)]
        offered = np.arange(rng.integers(2), len(features))
        rounds.append((features, offered))
        regrets, gains, _ = zip(
            *(agent.belief.with_actions(table).assess(available=rows) for table, rows in rounds),
            strict=True,
        )
        expected = ids.minimize_marginal_ratio(regrets, gains, [1 / len(rounds)] * len(rounds))
        decision = agent.act(offered, features=features)
        assert decision.ratio == pytest.approx(expected.ratio, rel=1e-5)
        agent.observe(decision.action, 3 * rng.normal(), features)
