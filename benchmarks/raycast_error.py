"""Measures how far ray-cast frames are from MuJoCo's OpenGL ones. The load does not matter.

Each task plays 1,000 random steps, and both renderers draw the same states at each size.
The group Meta-World needs that package's own environment.
"""

import argparse
import contextlib
import functools
from pathlib import Path

import numpy as np
from PIL import Image

import envloom
from envloom.suites._mujoco.cameras import control_view, gymnasium_view, mujoco
from envloom.suites._mujoco.raycast import RayCaster
from envloom.suites.dmc.tasks import default_camera

STEPS = 1000
SIZES = (64, 84, 96)
GROUPS = {
    "Benchmark domains": """dmc/acrobot-swingup dmc/ball_in_cup-catch dmc/cartpole-swingup
        dmc/cheetah-run dmc/finger-turn_hard dmc/hopper-hop dmc/humanoid-walk dmc/pendulum-swingup
        dmc/quadruped-walk dmc/reacher-hard dmc/walker-walk gym/Ant-v5 gym/HalfCheetah-v5
        gym/Hopper-v5 gym/Humanoid-v5 gym/Swimmer-v5 gym/Walker2d-v5""",
    "Other domains": """dmc/fish-swim dmc/humanoid_CMU-run dmc/lqr-lqr_6_2
        dmc/manipulator-insert_peg dmc/point_mass-easy dmc/quadruped-fetch dmc/stacker-stack_4
        dmc/swimmer-swimmer6 gym/HumanoidStandup-v5 gym/InvertedDoublePendulum-v5
        gym/InvertedPendulum-v5 gym/Pusher-v5 gym/Reacher-v5""",
    "Meshes": "dmc/dog-walk dmc/quadruped-escape gym/FetchPickAndPlace-v4 gym/FetchSlide-v4",
    "Meta-World": """metaworld/basketball metaworld/door-open metaworld/pick-place
        metaworld/soccer""",
}
PICTURED = """dmc/walker-walk dmc/cheetah-run dmc/quadruped-walk dmc/finger-turn_hard
    dmc/reacher-hard dmc/fish-swim gym/Walker2d-v5 gym/Humanoid-v5"""


def states(name, count):
    """Gives (model, data, view) at `count` even intervals of 1,000 random steps."""
    with envloom.make(name) as env:
        env.reset(seed=0)
        env.action_space.seed(0)
        base = env.unwrapped
        for step in range(STEPS):
            if step % (STEPS // count) == 0:
                if name.startswith("dmc/"):
                    model, data = base.physics.model.ptr, base.physics.data.ptr
                    yield model, data, control_view(model, default_camera(name[4:]))
                elif name.startswith("metaworld/"):
                    yield base.game.model, base.game.data, control_view(base.game.model, "corner2")
                else:
                    renderer = base.mujoco_renderer
                    yield base.model, base.data, gymnasium_view(renderer, renderer.lookat)
            if any(env.step(env.action_space.sample())[2:4]):
                env.reset()


def moving(model, labels):
    """The pixels of a segmentation that show a geom which is not fixed to the world."""
    is_geom = labels[..., 1] == int(mujoco.mjtObj.mjOBJ_GEOM)
    return is_geom & (model.body_weldid[model.geom_bodyid[labels[..., 0] * is_geom]] > 0)


def by_gl(renderer, data, view):
    renderer.update_scene(data, *view)
    picture = renderer.render()
    renderer.enable_segmentation_rendering()
    labels = renderer.render()
    renderer.disable_segmentation_rendering()
    return picture, labels


def by_rays(caster, data, view):
    return caster.render(data, *view), caster.segmentation(data, *view)


def frames(name, count, open_renderer, draw):
    """For each size, the pictures and the masks of the agent."""
    renderers, drawn = {}, {size: [] for size in SIZES}
    for model, data, view in states(name, count):
        for size in SIZES:
            if size not in renderers:
                renderers[size] = open_renderer(model, size, size)
            picture, labels = draw(renderers[size], data, view)
            drawn[size].append(np.dstack([picture, moving(model, labels)]))
    return {str(size): np.array(each) for size, each in drawn.items()}


def gl_frames(name, count, cache):
    path = cache and cache / f"{name.replace('/', '-')}-{count}.npz"
    if path and path.exists():
        return dict(np.load(path))
    with contextlib.ExitStack() as closing:
        drawn = frames(name, count, lambda *a: closing.enter_context(mujoco.Renderer(*a)), by_gl)
    if path:
        cache.mkdir(parents=True, exist_ok=True)
        np.savez(path, **drawn)
    return drawn


def errors(theirs, ours):
    """At each size over whole frames, then over the agent's pixels, then in the worst frame."""
    whole, agent, worst = [], [], 0
    for size in theirs:
        error = np.abs(theirs[size][..., :3].astype(int) - ours[size][..., :3]).mean(-1)
        whole.append(error.mean())
        # By either renderer, so that a limb counts whether it is missing or extra.
        agent.append(error[(theirs[size][..., 3] | ours[size][..., 3]) > 0].mean())
        worst = max(worst, error.mean((1, 2)).max())
    return [*whole, *agent, worst]


def column(theirs, ours):
    theirs, ours = (each["96"][len(each["96"]) // 4, ..., :3] for each in (theirs, ours))
    difference = np.minimum(8 * np.abs(theirs.astype(int) - ours), 255).astype(np.uint8)
    margin = functools.partial(np.pad, pad_width=((1, 1), (1, 1), (0, 0)), constant_values=255)
    return np.vstack([margin(part) for part in (theirs, ours, difference)])


def main(titles, count, cache, picture):
    columns = {}
    for title in titles:
        print(f"\n| {title} | 64 | 84 | 96 | Agent, 64 | Agent, 84 | Agent, 96 | Worst frame |")
        print("|---|" + "--:|" * 7)
        rows = []
        for name in GROUPS[title].split():
            theirs, ours = gl_frames(name, count, cache), frames(name, count, RayCaster, by_rays)
            columns[name] = column(theirs, ours)
            rows.append(errors(theirs, ours))
            print(f"| `{name}` |", *(f"{value:.2f} |" for value in rows[-1]), flush=True)
        print("| **Mean** |", *(f"**{value:.2f}** |" for value in np.mean(rows, axis=0)))
    if picture:
        Image.fromarray(np.hstack([columns[name] for name in PICTURED.split()])).save(
            picture, optimize=True
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=list(GROUPS)[:-1])
    parser.add_argument("--frames", type=int, default=20, help="of each task at each size")
    parser.add_argument("--cache", type=Path, help="a folder that keeps OpenGL's frames")
    parser.add_argument("--picture", type=Path, help="a PNG to write, with frames side by side")
    arguments = parser.parse_args()
    main(arguments.groups, arguments.frames, arguments.cache, arguments.picture)
