import numpy as np

from infodirected.jit.random_streams import allocate_stream


def test_overwriting_state_resets_stream():
    stream = allocate_stream()
    source = np.random.SFC64(7)
    stream.rng.integers(9, dtype=np.uint32)  # leaves half a word in the buffer
    stream.state[:] = [*source.state["state"]["state"], 0]
    assert str(stream.rng.bit_generator.state) == str(source.state)
