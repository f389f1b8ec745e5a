"""Bounds on input, set above real use so that a typo is refused before anything is allocated."""

from envloom.errors import ConfigError

CONFIG_BYTES = 256 * 1024
CONFIG_DEPTH = 16
CONFIG_VALUES = 20_000
NUM_ENVS = 65_536
WORKERS = 1_024
IMAGE_SIDE = 4_096
FRAME_STACK = 256
FRAME_SKIP = 1_000
NOOPS = 10_000
NO_LIMIT = 10**15
"""The time limit that `max_episode_steps=-1` stands for. No run reaches it."""
OBSERVATION_BYTES = 256 * 1024**2


def require_modest_observation(size: int) -> None:
    if size > OBSERVATION_BYTES:
        raise ConfigError(
            f"One observation would take {size >> 20:,} MB or more, past the limit of "
            f"{OBSERVATION_BYTES >> 20} MB. Lower size or frame_stack, or use fewer FrameDiffs."
        )
