"""The training of `NeuralEnsemble`: the only module that imports JAX and optax.

All members' parameters are one flat array of shape (parameters × members,), with the member as the
fastest axis. Each layer is its weights by input and output, and then its biases.
"""

import itertools
import math
from collections.abc import Callable
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import optax


def predict_outputs(
    parameters: Any, contexts: Any, layer_sizes: tuple[int, ...], member_count: int
) -> Any:
    """Return the ReLU networks' outputs, shape (members, contexts, actions).

    Args:
        parameters: The flat parameters, which may be followed by padding.
        contexts: Shape (contexts, features).
        layer_sizes: The widths, from the features to the actions.
        member_count: Number of networks.
    """
    shapes = [
        (row_count, output_count, member_count)
        for input_count, output_count in itertools.pairwise(layer_sizes)
        for row_count in (input_count, 1)
    ]
    parts = jnp.split(parameters, list(itertools.accumulate(map(math.prod, shapes))))
    arrays = [jnp.moveaxis(parts[i].reshape(shape), -1, 0) for i, shape in enumerate(shapes)]
    values = contexts
    for layer, (weights, biases) in enumerate(itertools.batched(arrays, 2, strict=True)):
        values = (jax.nn.relu(values) if layer else values) @ weights + biases
    return values


@cache
def build_training_step(layer_sizes: tuple[int, ...], member_count: int) -> Callable[..., Any]:
    """Return one compiled step of Adam, for `member_count` networks of these `layer_sizes`.

    It maps the parameters and their two moments, the number of earlier steps, a batch of rows of
    the replay memory followed by their weights, and the learning rate, to the first of those.
    """
    feature_count = layer_sizes[0]

    def compute_loss(parameters: Any, batch: Any) -> Any:
        outputs = predict_outputs(parameters, batch[:, :feature_count], layer_sizes, member_count)
        actions = jax.nn.one_hot(batch[:, feature_count].astype(int), layer_sizes[-1])
        targets, weights = jnp.split(batch[:, feature_count + 1 :].T, 2)
        return (weights * optax.l2_loss((outputs * actions).sum(axis=-1), targets)).mean()

    def run_step(state: Any, step_count: Any, batch: Any, learning_rate: Any) -> Any:
        parameters, first_moment, second_moment = state
        direction, moments = optax.scale_by_adam().update(
            jax.grad(compute_loss)(parameters, batch),
            optax.ScaleByAdamState(step_count, first_moment, second_moment),
        )
        return jnp.stack([parameters - learning_rate * direction, moments.mu, moments.nu])

    # YNNPACK spreads these small products over threads, which takes longer than computing them.
    return jax.jit(run_step, compiler_options={"xla_cpu_experimental_ynn_fusion_type": ""})
