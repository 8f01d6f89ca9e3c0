from cases import BELIEFS, assert_mean_regret, assert_near
from fixture_classes import CountingBeta

import infodirected as ids


def test_uncompiled_user_belief_matches_built_in_belief():
    assert_mean_regret(ids.simulate(CountingBeta(2), ids.Thompson(), 20, 400), 1.4015)
    agents = [
        ids.Agent(b, ids.IDS("variance"), seed=0) for b in (CountingBeta(3), BELIEFS["beta"][0])
    ]
    for agent in agents:
        agent.observe([0, 0, 1], [1, 1, 0])
    assert_near(agents[0].act().gain, agents[1].act().gain, 0.15)
    assert ids.simulate(CountingBeta(2), ids.IDS(), 30, 3, truth=[0, 1]).mean < 4


def test_add_action_of_model_may_return_index():
    class GrowingModel:
        def __init__(self):
            self.arm_count = 2

        def update(self, arm, outcome):
            pass

        def draw(self, rng, count):
            return rng.normal(size=(count, self.arm_count))

        def add_action(self):
            self.arm_count += 1
            return self.arm_count - 1

    agent = ids.Agent(GrowingModel(), ids.Greedy(), 0)
    assert agent.add_action() == 2
    assert len(agent.act().probabilities) == 3
