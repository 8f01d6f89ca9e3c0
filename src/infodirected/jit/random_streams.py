"""Random number generators that compiled code can reseed.

Constructing a Generator for each trial would hold the GIL for longer than a short trial takes.
Each worker therefore constructs its generators once, and each trial overwrites their states.
"""

import ctypes
from typing import Any, NamedTuple

import numpy as np
from numpy.random import SFC64, Generator

from infodirected.jit.decorators import jit_inline
from infodirected.utils.array_types import UInt64Array

# SFC64 stores four 64-bit words of state, then one word that buffers half of an output.
_STATE_WORD_COUNT = 5
_INITIAL_SEED = np.random.SeedSequence(0)


class RandomStream(NamedTuple):
    """A generator with a writable view of its state.

    Attributes:
        rng: An SFC64 generator.
        state: View of the memory of `rng`, of shape (5,). Overwriting it reseeds `rng`.
    """

    rng: Generator
    state: UInt64Array


def allocate_stream() -> RandomStream:
    """Return a new stream, seeded with 0."""
    bit_generator = SFC64(_INITIAL_SEED)
    pointer = ctypes.cast(bit_generator.ctypes.state, ctypes.POINTER(ctypes.c_uint64))
    state = np.ctypeslib.as_array(pointer, (_STATE_WORD_COUNT,))
    return RandomStream(Generator(bit_generator), state)


class RandomStreams(NamedTuple):
    """A worker's streams. They are separate, so that no consumer shifts the draws of another.

    Attributes:
        environment: For the truth and the outcomes that come from the belief's own model.
        policy: For the policy and the belief's draws.
        setup: For what runs in Python: a random prior or truth, and an environment's rounds.
        context: For the index of each round's context.
        recorder: For the draws that only a trace needs.
    """

    environment: RandomStream
    policy: RandomStream
    setup: RandomStream
    context: RandomStream
    recorder: RandomStream


SEED_DTYPE = np.dtype(
    (np.record, [(name, "u8", _STATE_WORD_COUNT) for name in RandomStreams._fields])
)


def allocate_streams() -> RandomStreams:
    """Return new streams, all seeded with 0."""
    return RandomStreams(*(allocate_stream() for _ in RandomStreams._fields))


def generate_trial_states(seed: int, trial_count: int) -> np.ndarray:
    """Generate the initial state of each trial's streams.

    Args:
        seed: Seed of the simulation.
        trial_count: Number of trials. A trial's states do not depend on it.

    Returns:
        One record per trial, with the fields of `RandomStreams`.
    """
    source = np.random.PCG64(seed)
    # The last two streams have their own source, so that they do not shift the first three.
    optional_states = source.jumped().random_raw((trial_count, 2, _STATE_WORD_COUNT))
    states = np.hstack([source.random_raw((trial_count, 3, _STATE_WORD_COUNT)), optional_states])
    states[..., -1] = 0  # the output buffer starts empty
    return states.reshape(-1).view(SEED_DTYPE)


@jit_inline
def reseed_streams(streams: RandomStreams, seed: Any) -> None:
    """Overwrite the states of the `streams` that compiled code uses with the record `seed`."""
    for word in range(_STATE_WORD_COUNT):
        streams.environment.state[word] = seed.environment[word]
        streams.policy.state[word] = seed.policy[word]
        streams.context.state[word] = seed.context[word]
        streams.recorder.state[word] = seed.recorder[word]
