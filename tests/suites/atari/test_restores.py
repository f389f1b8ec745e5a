"""Restores into another emulator, in the games where ALE's own saved state is not enough."""

import numpy as np
import pytest

import envloom

pytestmark = pytest.mark.usefixtures("either_emulator")


def pair(game, **options):
    return (envloom.make(f"atari/{game}", protocol="raw", seed=1, **options) for _ in range(2))


@pytest.mark.parametrize(
    ("game", "gaps"),
    [
        ("yars_revenge", [7] * 12),
        ("amidar", [0] * 6),
        ("qbert", [0] * 6),
        ("tetris", [0] * 6),
        ("trondead", [0] * 6),
        ("tic_tac_toe_3d", [37] * 10),
        ("video_chess", [37] * 10),
        ("miniature_golf", [4_000, 300, 300]),
    ],
)
def test_the_frames_after_a_restore_are_exact(game, gaps):
    original, other = pair(game, sticky_actions=0.25)
    original.reset()
    other.reset()
    for _ in range(200):
        other.advance(1)
    rng = np.random.default_rng(0)
    for gap in gaps:
        for action in rng.integers(original.action_space.n, size=gap):
            original.advance(action)
        other.restore(original.snapshot())
        for action in rng.integers(original.action_space.n, size=3 if gap else 1):
            got, wanted = other.step(action), original.step(action)
            assert np.array_equal(got[0], wanted[0])
            assert got[1:4] == wanted[1:4]


def test_chopper_command_still_ends_after_a_restore_with_the_chopper_facing_left():
    original, other = pair("chopper_command")
    original.reset()
    left = original.unwrapped.get_action_meanings().index("LEFT")
    snapshots = []
    while not original.advance(left)[1]:
        snapshots = [*snapshots[-1:], original.snapshot()]
    other.reset()
    other.restore(snapshots[0])
    assert [other.step(left)[2], other.step(left)[2]] == [False, True]
