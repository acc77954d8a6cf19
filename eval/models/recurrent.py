"""LSTM and GRU classifiers, on JAX. Each reads one record as a short sequence of its inputs."""

from typing import Any, Self

import equinox as eqx
import jax
import numpy as np
import optax
from sklearn.base import BaseEstimator

from flowgauge.feature_extractor.base.compiled import Array

_BATCH = 256
_FEWEST_UPDATES = 500  # small data sets get more epochs


class _Network(eqx.Module):  # type: ignore[misc]
    cell: Any
    output: Any

    def __call__(self, sequence: Any) -> Any:
        is_lstm = isinstance(self.cell, eqx.nn.LSTMCell)
        blank = jax.numpy.zeros(self.cell.hidden_size)
        state = (blank, blank) if is_lstm else blank
        state, _ = jax.lax.scan(lambda state, step: (self.cell(step, state), None), state, sequence)
        return self.output(state[0] if is_lstm else state)


@jax.jit  # type: ignore[untyped-decorator]
def _probabilities(network: _Network, sequences: Any) -> Any:
    return jax.nn.softmax(jax.vmap(network)(sequences))


class Recurrent(BaseEstimator):  # type: ignore[misc]
    """An LSTM or GRU, which reads one record's features in several steps."""

    def __init__(
        self,
        cell: str,
        units: int = 64,
        steps: int = 4,
        epochs: int = 20,
        learning_rate: float = 0.01,
        random_state: int = 0,
    ) -> None:
        self.cell, self.units, self.steps, self.epochs = cell, units, steps, epochs
        self.learning_rate, self.random_state = learning_rate, random_state

    def fit(self, inputs: Array, labels: Array) -> Self:
        """Train a new network."""
        self.classes_, classes = np.unique(labels, return_inverse=True)
        sequences, keys = (
            self._sequences(inputs),
            jax.random.split(jax.random.key(self.random_state)),
        )
        cell = {"lstm": eqx.nn.LSTMCell, "gru": eqx.nn.GRUCell}[self.cell]
        network = _Network(
            cell(sequences.shape[2], self.units, key=keys[0]),
            eqx.nn.Linear(self.units, len(self.classes_), key=keys[1]),
        )
        updates = max(self.epochs * len(inputs) // _BATCH, _FEWEST_UPDATES)
        optimiser = optax.adam(optax.cosine_decay_schedule(self.learning_rate, updates))

        def loss(network: _Network, sequences: Any, classes: Any) -> Any:
            logits = jax.vmap(network)(sequences)
            return optax.softmax_cross_entropy_with_integer_labels(logits, classes).mean()

        def update(network: _Network, state: Any, sequences: Any, classes: Any) -> Any:
            changes, state = optimiser.update(jax.grad(loss)(network, sequences, classes), state)
            return optax.apply_updates(network, changes), state

        state, compiled = optimiser.init(network), jax.jit(update)
        random = np.random.default_rng(self.random_state)
        for _ in range(updates):
            rows = random.integers(len(inputs), size=_BATCH)
            network, state = compiled(network, state, sequences[rows], classes[rows])
        self._network = network
        return self

    def predict_proba(self, inputs: Array) -> Array:
        """A column for each of `classes_`."""
        return np.asarray(_probabilities(self._network, self._sequences(inputs)))

    def _sequences(self, inputs: Array) -> Array:
        padded = np.pad(inputs, ((0, 0), (0, -inputs.shape[1] % self.steps)))
        return padded.reshape(len(inputs), self.steps, -1)
