"""Times the ray caster against OpenGL, MuJoCo Warp and EnvPool's pixels. Use a quiet machine.

Warp takes part if `mujoco-warp` is installed. It compiles for some minutes on its first run.
"""

import argparse
import contextlib
import copy
import importlib.util
import itertools
import os
import statistics

import numpy as np
from raycast_error import GROUPS, states

import envloom
from envloom.suites._mujoco.cameras import FREE_CAMERA, control_view, mujoco, open_renderer
from envloom.suites._mujoco.gl import shared_context
from envloom.tools.bench.gym import started
from envloom.tools.bench.race import Ratio, race, repeating, stepping
from envloom.vector.machine import usable_cores

SIDE, STATES, NUM_ENVS = 84, 4, 8


def drawing(name, model, datas, view):
    renderer, each = open_renderer(name, model, SIDE, SIDE), itertools.cycle(datas)
    return repeating(lambda: renderer.render(next(each), *view), 1)


def warp_drawing(model, datas, view):
    """At its fastest: one ray a pixel, all states in one launch, and no unpacking of the result."""
    import mujoco_warp
    import warp

    warp.config.log_level = warp.LOG_WARNING
    warp.set_device("cpu")
    model = copy.copy(model)
    model.opt.solver = mujoco.mjtSolver.mjSOL_NEWTON  # Warp refuses PGS, even just to draw
    theirs = mujoco_warp.put_model(model)
    worlds = mujoco_warp.put_data(model, datas[0], nworld=len(datas))
    worlds.qpos.numpy()[:] = [data.qpos for data in datas]
    for place in (mujoco_warp.kinematics, mujoco_warp.com_pos, mujoco_warp.camlight):
        place(theirs, worlds)
    context = mujoco_warp.create_render_context(
        model,
        nworld=len(datas),
        cam_res=(SIDE, SIDE),
        cam_active=[at == view.camera.fixedcamid for at in range(model.ncam)],
        render_rgb=True,
        use_shadows=True,
        render_skybox=True,
    )

    def draw():
        mujoco_warp.refit_bvh(theirs, worlds, context)
        mujoco_warp.render(theirs, worlds, context)

    draw()
    assert len(np.unique(context.rgb_data.numpy())) > 10, "Warp drew nothing"
    return repeating(draw, len(datas))


def frames(rounds, tasks):
    has_warp = importlib.util.find_spec("mujoco_warp")
    print(f"OpenGL: {shared_context().backend}, {shared_context().device}")
    print("| Task | Ray caster, ms | OpenGL, ms | Ratio |" + " Warp, ms | Ratio |" * bool(has_warp))
    for name in tasks:
        found = [(model, copy.copy(data), view) for model, data, view in states(name, STATES)]
        model, _, view = found[0]
        if view.camera.fixedcamid == FREE_CAMERA:  # Warp has none
            view = control_view(model, "track")
        scene = model, [data for _, data, _ in found], view
        contenders = {renderer: drawing(renderer, *scene) for renderer in ("raycast", "gl")}
        if has_warp:
            contenders["warp"] = warp_drawing(*scene)
        rates = race(contenders, rounds, warm_up_seconds=0.3)
        ours = rates.pop("raycast")
        cells = [f"`{name}`", f"{1000 / statistics.median(ours):.2f}"]
        for theirs in rates.values():
            cells += [f"{1000 / statistics.median(theirs):.1f}", str(Ratio.of(ours, theirs))]
        print(f"| {' | '.join(cells)} |", flush=True)


def vector(rounds):
    """A step of ours runs the physics twice, for the action repeat, and EnvPool's runs it once."""
    os.environ["MUJOCO_GL"] = shared_context().backend
    import envpool

    with contextlib.ExitStack() as closing:
        envs = envloom.make_vec("dmc/walker-walk", NUM_ENVS, protocol="drqv2", renderer="raycast")
        contenders = {"envloom": started(envs, closing)}
        pool = envpool.make_gymnasium(
            "WalkerWalk-v1",
            num_envs=NUM_ENVS,
            num_threads=usable_cores(),
            from_pixels=True,
            frame_stack=3,
            render_camera_id=0,
        )
        closing.callback(pool.close)
        assert pool.reset()[0].shape == envs.observation_space.shape
        contenders["EnvPool"] = stepping(pool, pool.action_space, NUM_ENVS)
        ours, theirs = race(contenders, 2 * rounds).values()
    print("| envloom, steps/s | EnvPool, steps/s | Ratio |")
    rates = (f"{statistics.median(each):,.0f}" for each in (ours, theirs))
    print(f"| {' | '.join(rates)} | {Ratio.of(ours, theirs)} |")


def whole_steps(rounds, tasks, side):
    """Physics, picture and pipeline of one environment, with its resets."""
    print(f"OpenGL: {shared_context().backend}, {shared_context().device}")
    print(f"| Task at {side}×{side} | Ray caster, ms | OpenGL, ms | Ratio |")
    for name in tasks:
        size = {"height": side, "width": side} if name.startswith("gym/") else {"size": side}
        with contextlib.ExitStack() as closing:
            envs = {
                renderer: envloom.make(name, pixels=True, renderer=renderer, seed=0, **size)
                for renderer in ("raycast", "gl")
            }
            contenders = {key: playing(closing.enter_context(env)) for key, env in envs.items()}
            ours, theirs = race(contenders, rounds, warm_up_seconds=0.3).values()
        times = (f"{1000 / statistics.median(each):.2f}" for each in (ours, theirs))
        print(f"| `{name}` | {' | '.join(times)} | {Ratio.of(ours, theirs)} |", flush=True)


def playing(env):
    env.reset()
    env.action_space.seed(0)
    actions = itertools.cycle([env.action_space.sample() for _ in range(100)])
    return repeating(lambda: any(env.step(next(actions))[2:4]) and env.reset(), 1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", default=["frames", "vector"], help="frames, vector, steps"
    )
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--tasks", nargs="+", help="Meta-World's need its own environment")
    parser.add_argument("--side", type=int, default=SIDE, help="of the pictures in steps")
    arguments = parser.parse_args()
    plain, with_meshes = (GROUPS[title].split() for title in ("Benchmark domains", "Meshes"))
    by_name = {
        "frames": lambda rounds: frames(rounds, arguments.tasks or plain),
        "vector": vector,
        "steps": lambda rounds: whole_steps(rounds, arguments.tasks or with_meshes, arguments.side),
    }
    for part in arguments.parts:
        by_name[part](arguments.rounds)
