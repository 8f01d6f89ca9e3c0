from cases import TWO_ARMS

import infodirected as ids


def test_result_to_frame_and_repr():
    result = ids.simulate(TWO_ARMS, ids.IDS(), 10, 3, checkpoints=[5])
    frame = result.to_frame()
    assert list(frame.columns) == ["trial", "t", "regret"]
    assert list(frame.query("t == 10").regret) == list(result.regret)
    assert "trials=3, horizon=10" in repr(result)
