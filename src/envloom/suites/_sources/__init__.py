"""Environments that are batched already: EnvPool, JAX, and Gymnasium's vectors."""
