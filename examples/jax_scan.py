"""Learns CartPole by the cross-entropy method, with all of the training in one `jax.jit`.

python examples/jax_scan.py
"""

import jax
import jax.numpy as jnp

import envloom

POLICIES, ELITE, GENERATIONS, LIMIT = 64, 8, 6, 500

with envloom.make_vec("CartPole-v1", POLICIES, seed=0) as envs:
    handle, reset, step = envloom.adapters.to_jax(envs)

    def first_scores(handle, weights):
        """The true score of each linear policy's first game."""

        def act(carry, _):
            handle, observations = carry
            actions = (observations * weights).sum(axis=1) > 0
            handle, (observations, _, _, _, info) = step(handle, actions)
            return (handle, observations), (info["_outcome"], info["outcome"]["score"])

        handle, (observations, _) = reset(handle)
        (handle, _), (finished, scores) = jax.lax.scan(act, (handle, observations), length=LIMIT)
        return handle, scores[finished.argmax(axis=0), jnp.arange(POLICIES)]

    def generation(carry, key):
        handle, mean, deviation = carry
        weights = mean + deviation * jax.random.normal(key, (POLICIES, 4))
        handle, scores = first_scores(handle, weights)
        elite = weights[jnp.argsort(scores)[-ELITE:]]
        return (handle, elite.mean(axis=0), elite.std(axis=0)), scores.mean()

    @jax.jit
    def train(handle, key):
        first = (handle, jnp.zeros(4), jnp.ones(4))
        return jax.lax.scan(generation, first, jax.random.split(key, GENERATIONS))[1]

    # JAX runs in the background, so read the result before the environments close.
    for mean in train(handle, jax.random.key(0)).tolist():
        print(f"mean score: {mean:.1f}")
