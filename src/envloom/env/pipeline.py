"""A simulator with its stages, as a Gymnasium environment."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Protocol

import gymnasium
from gymnasium.envs.registration import EnvSpec

from envloom.core.actions import ActionChecker
from envloom.core.frames import copied
from envloom.core.infos import SPARE_PREFIX, copy_info, free_key, outcome_of, reported_key
from envloom.core.seeding import checked_seed
from envloom.core.simulator import NOT_BEGUN, ResetOptions, Simulator, SimulatorEnv, Transition
from envloom.core.simulator_kinds import EnvSimulator
from envloom.core.stage import Stage, StagedEnv
from envloom.core.wrappers import layers
from envloom.env.attributes import as_steps_reward, missing_attribute
from envloom.env.binding import begin_without_playing, bind_stages, collecting_frames
from envloom.env.compact_snapshot import compact_snapshot
from envloom.env.inner_game import InnerGame
from envloom.env.migrations import STATE_FORMAT, upgraded
from envloom.env.score_tap import Tap, tap_beneath, wrapper_above_score
from envloom.env.scoreboard import Scoreboard
from envloom.env.snapshot import Snapshot, state_for
from envloom.env.twins import reduce_to_twin
from envloom.errors import ClosedError, ConfigError, OrderError, RefusedSnapshotError, SnapshotError
from envloom.stages.endings import EndOnLifeLoss, PlayOn
from envloom.stages.lookup import is_wrapped
from envloom.stages.randomize import Randomize
from envloom.support.files import FilePath

if TYPE_CHECKING:
    from envloom.config.plan import Plan

Step = tuple[Any, float, bool, bool, dict[str, Any]]
_GYMNASIUMS = frozenset({*dir(gymnasium.Wrapper), "env"})


class GameRecorder(Protocol):
    def note_env_reset(
        self, seed: int | None, info: dict[str, Any], outcome: dict[str, Any] | None
    ) -> None: ...

    def note_env_step(
        self, info: dict[str, Any], ended: bool, outcome: dict[str, Any] | None
    ) -> None: ...

    def note_jump(self, envs: Sequence[int]) -> None: ...

    def save(self) -> Any: ...

    def load(self, state: Any) -> None: ...

    def close(self) -> None: ...


class Pipeline(gymnasium.Wrapper[Any, Any, Any, Any], StagedEnv):
    """What `make` and `wrap` return: a `gymnasium.Env` with a plan, true scores and snapshots.

    Example:
        env = envloom.make("CartPole-v1", frame_stack=2)
        observation, info = env.reset(seed=0)
        snapshot = env.snapshot()

    `begin`, `advance`, `reported` and `top` are the lean interface for vectors, without checks.
    """

    _interface = _GYMNASIUMS | {"plan", "snapshot", "restore", "save", "load"}
    """The names under which it answers for itself. Any other is first the environment's."""

    plan: "Plan" = None  # type: ignore[assignment]
    """Exactly what runs. The result of `wrap` has None."""

    def __init__(
        self,
        simulator: Simulator,
        stages: Sequence[Stage] = (),
        *,
        tuned: bool = True,
        scores: bool = True,
    ) -> None:
        super().__init__(simulator.as_env())
        self.simulator = simulator
        self.first_seed: int | None = None
        self.recorder: GameRecorder | None = None
        self.remake: Callable[[], Pipeline] | None = None
        """Builds another like this one, for its copies."""
        self.assigned: dict[str, Any] = {}
        """What `set_wrapper_attr` was given, for the same purpose."""
        self.has_begun = self._closed = False
        self._scores = scores
        self._spec = self.env.spec
        self._take_frames: Callable[[], list[Any]] | None = None
        self._added_reward: float | None = None
        self.board, self.stages, self.top = bind_stages(simulator, stages, tuned)
        self.board.on_new_spaces = self._follow_spaces
        self._show_spaces()
        # A simulator may draw into one buffer. A bare Gymnasium environment is left as it is.
        self._copies = bool(stages) or isinstance(self.env, SimulatorEnv)
        inside = (layer for layer in layers(self.env) if isinstance(layer, Pipeline))
        self.beneath: Pipeline | None = next((env for env in inside if env._scores), None)
        """A pipeline further in, which sees the true rewards where this one may not."""
        self._game = self._inner_game() if scores else None
        self.scoring_board: Scoreboard = self._game.board if self._game else self.board

    def _inner_game(self) -> InnerGame | None:
        wrappers = list(layers(self.env))[:-1]
        tap = next((layer for layer in wrappers if isinstance(layer, Tap)), None)
        if self.beneath is not None:
            board, tap = self.beneath.scoring_board, None
        elif tap is not None:
            board = tap.board
        elif (at := wrapper_above_score(wrappers)) is not None:
            board = Scoreboard(self.simulator)
            tap = tap_beneath(wrappers[at], board)
        else:
            return None
        between, boards = [], [self.board]
        for layer in layers(self.env):
            if not isinstance(layer, Pipeline | Tap):
                between.append(layer)
                continue
            boards.append(layer.board)
            if layer.board is board:
                break
        return InnerGame(board, between, boards, tap)

    def collect_frames(self) -> None:
        """Turn the simulator's render mode into its `_list` form."""
        self.top = collector = collecting_frames(self.top, self.board)
        self._take_frames = collector.take

    def play_whole_games(self) -> None:
        """From now on, end no episode at a lost life, in any layer that has that choice."""
        for layer in layers(self):
            if isinstance(layer, Pipeline):
                plays_on = any(isinstance(stage, PlayOn) for stage in layer.stages)
                for stage in layer.stages:
                    if isinstance(stage, EndOnLifeLoss) and not plays_on:
                        stage.enabled = False
            elif vars(layer).get("terminal_on_life_loss"):
                layer.terminal_on_life_loss = False

    @property
    def episode_over(self) -> bool:
        return self.board.finished or self.board.resumable

    @property
    def game_goes_on(self) -> bool:
        """Whether an unseeded reset after this episode's end may stay in the same game."""
        return self._game.goes_on if self._game else self.board.resumable

    def begin(self, seed: int | None, options: ResetOptions) -> None:
        if self._game is not None:
            self._game.before_reset(seeded=seed is not None)
        self.board.begin(self.top, seed, options)
        if self._game is not None:
            self._game.after_reset()
        if seed is not None:
            self.simulator.last_seed = seed
        self.has_begun = True

    def advance(self, action: Any) -> Transition:
        if (game := self._game) is None:
            return self.board.play(self.top, action)
        game.before_step()
        transition = self.board.play(self.top, action)
        if transition[1] or transition[2]:
            game.episode_ended(transition[1])
        return transition

    def reported(self, ended: bool) -> tuple[dict[str, Any], float, dict[str, Any] | None]:
        """The environment's own info of the last step or reset, its raw reward, and an outcome."""
        info = self.top.info()
        outcome, self.board.outcome = self.board.outcome, None
        if self._game is None:
            return info, self.board.raw_reward, outcome
        if self.beneath is not None:
            info = self.beneath._without_additions(info)
        return info, *self._game.report(ended)

    def reset(
        self, *, seed: int | None = None, options: ResetOptions = None
    ) -> tuple[Any, dict[str, Any]]:
        self.require_open()
        if options and self.plan is not None:
            self.plan.require_reset_options(options)
        seed = checked_seed(self.first_seed if seed is None else seed)
        self.first_seed = None
        self.begin(seed, options)
        if not self._scores:
            return self._observation(), copy_info(self.top.info())
        info, _, outcome = self.reported(False)
        info = copy_info(info)
        if self.recorder is not None:
            self.recorder.note_env_reset(seed, info, outcome)
        if outcome:
            info[free_key(info, "outcome")] = outcome
        return self._observation(), info

    def step(self, action: Any) -> Step:
        if self._closed or not self.has_begun:
            self.require_begun()
        reward, terminated, truncated = self.advance(self._checker.single(action))
        if not self._scores:
            return self._observation(), reward, terminated, truncated, copy_info(self.top.info())
        info, raw_reward, outcome = self.reported(terminated or truncated)
        info = copy_info(info) if info else {}
        info[free_key(info, "raw_reward")] = self._added_reward = raw_reward
        if self.recorder is not None:
            self.recorder.note_env_step(info, terminated or truncated, outcome)
        if outcome:
            info[free_key(info, "outcome")] = outcome
        return self._observation(), reward, terminated, truncated, info

    def render(self) -> Any:
        self.require_open()
        return self.simulator.render() if self._take_frames is None else self._take_frames()

    @property
    def render_mode(self) -> str | None:  # type: ignore[override]
        mode = self.env.render_mode
        return mode if self._take_frames is None else f"{mode}_list"

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            with contextlib.closing(self.simulator):
                if self.recorder is not None:
                    self.recorder.close()

    def is_wrapped(self, name_or_class: str | type) -> bool:
        """`envloom.is_wrapped` as a method, for a vector's `call`."""
        return is_wrapped(self, name_or_class)

    def has_wrapper_attr(self, name: str) -> bool:
        if self.simulator.is_quantity(name):
            try:
                self.simulator.quantity(name)
            except ConfigError:
                return False
            return True
        return self._exposing(name) is not None or super().has_wrapper_attr(name)

    def get_wrapper_attr(self, name: str) -> Any:
        if (stage := self._exposing(name)) is not None:
            return getattr(stage, name)
        if self.simulator.is_quantity(name):
            return self.simulator.quantity(name).get()
        if not self._is_the_environments(name):
            return super().get_wrapper_attr(name)
        found = self.env.get_wrapper_attr(name)
        return as_steps_reward(found, self.stages) if name == "compute_reward" else found

    def set_wrapper_attr(self, name: str, value: Any, *, force: bool | None = None) -> bool:
        """As in Gymnasium, but a name that no layer has is an error unless `force` is given."""
        self.require_undrawn(name)
        return self.assign(name, value, force)

    def require_undrawn(self, name: str) -> None:
        for stage in self._randomizers():
            stage.require_undrawn(name)
        if self.beneath is not None:
            self.beneath.require_undrawn(name)

    def _randomizers(self) -> list[Randomize]:
        return [stage for stage in self.stages if isinstance(stage, Randomize)]

    def assign(self, name: str, value: Any, force: bool | None = None) -> bool:
        if (stage := self._exposing(name)) is not None:
            setattr(stage, name, value)
        elif self.simulator.is_quantity(name):
            self.simulator.quantity(name).assign(value)
        elif self._is_the_environments(name):
            self.env.set_wrapper_attr(name, value, force=False)
        elif not super().set_wrapper_attr(name, value, force=bool(force)):
            if force is None:
                raise missing_attribute(self.env, self.stages, name)
            return False
        self.assigned[name] = value
        return True

    def is_own_attribute(self, name: str) -> bool:
        """Whether a stage lists it, or it is a property of a subclass, such as a video's."""
        own = None if type(self) is Pipeline else vars(type(self)).get(name)
        return isinstance(own, property) or self._exposing(name) is not None

    def join_vector(self) -> None:
        """A vector saves its rows itself, so an environment's own `load` or `plan` can be read."""
        for layer in layers(self):
            if isinstance(layer, Pipeline):
                layer._interface = _GYMNASIUMS

    def _is_the_environments(self, name: str) -> bool:
        """A user's `board` or `stages` is not hidden by the pipeline's."""
        return name not in self._interface and any(
            hasattr(layer, name)
            for layer in layers(self.env)
            if not isinstance(layer, Pipeline | Tap)
        )

    def _exposing(self, name: str) -> Stage | None:
        """Only names that a stage lists: its `steps` or `lives` would hide the environment's."""
        return next((s for s in reversed(self.stages) if name in getattr(s, "exposed", ())), None)

    @property
    def spec(self) -> EnvSpec | None:
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        self._spec = spec

    def snapshot(self) -> Snapshot:
        """Everything that later steps depend on."""
        self.require_begun()
        state = self.save_state()
        if self.recorder is not None:
            state["recorder"] = self.recorder.save()
        return compact_snapshot(self.identity, state)

    def restore(
        self, snapshot: Snapshot, *, seed: int | None = None, simulator_only: bool = False
    ) -> Any:
        """Return to a snapshot, and give the observation there. A failure changes nothing.

        With a `seed`, later steps draw other random numbers. With `simulator_only`, the snapshot
        may come from other stages on the same game, and these begin afresh on its frame.
        """
        self.require_open()
        seed = checked_seed(seed)
        shared = ("kind", "name") if simulator_only else self.identity
        state = state_for({k: v for k, v in self.identity.items() if k in shared}, snapshot)
        before = None
        with contextlib.suppress(RefusedSnapshotError):
            before = self.save_state() if self.has_begun else None
        try:
            self.load_state(state, simulator_only)
            if seed is not None:
                self.reseed(seed)
            observation = self._observation()
        except Exception as error:
            self.has_begun = False
            if before is not None:
                self.load_state(before)
            if isinstance(error, SnapshotError | LookupError | TypeError | ValueError):
                raise SnapshotError(f"The snapshot cannot be restored: {error}") from error
            raise
        self.first_seed = None
        if self.recorder is not None and seed is None and not simulator_only:
            self.recorder.load(state.get("recorder"))
        elif self.recorder is not None:
            self.recorder.note_jump([0])
        return observation

    def reseed(self, seed: int) -> None:
        """Draw other random numbers from here on, in the same state."""
        self.simulator.reseed(seed)
        for stage in self._randomizers():
            stage.reseed(seed)

    def save(self, path: FilePath) -> None:
        self.snapshot().save(path)

    def load(self, path: FilePath) -> Any:
        return self.restore(Snapshot.load(path))

    def save_state(self) -> dict[str, Any]:
        with self._game.hidden() if self._game else contextlib.nullcontext():
            state = {"simulator": self.simulator.save(), "score": self.board.save()}
        state |= {"stages": [stage.save() for stage in self.stages], "format": STATE_FORMAT}
        return state if self._game is None else {**state, "game": self._game.save()}

    def load_state(
        self, state: dict[str, Any], simulator_only: bool = False, twin: "Pipeline | None" = None
    ) -> None:
        """`twin` has just loaded the same state."""
        state = upgraded(state, self, with_stages=not simulator_only)
        source = twin.simulator if twin is not None and twin.plan is self.plan else None
        with self._game.hidden() if self._game else contextlib.nullcontext():
            if source is None or not self.simulator.copy_from(source):
                self.simulator.load(state["simulator"])
            if simulator_only:
                self.board.begin_game()
                begin_without_playing([s for s in self.stages if not isinstance(s, Randomize)])
                self.simulator.load(state["simulator"])  # start stages drew from its generator
                for randomizer in self._randomizers():
                    randomizer.read_back()
        self.board.load(state["score"])
        if not simulator_only:
            for stage, saved in zip(self.stages, state["stages"], strict=True):
                stage.load(saved)
        if self._game is not None:
            self._game.load(state.get("game"))
        self.has_begun = True

    def __reduce__(self) -> tuple[Any, ...]:
        self.require_open()
        return reduce_to_twin(self)

    @functools.cached_property
    def identity(self) -> dict[str, Any]:
        """What a snapshot must agree on."""
        return {
            "kind": "one environment",
            **(self.plan.identity() if self.plan else {"stages": repr(self.stages)}),
            "observation shape": self.observation_space.shape,
            "action shape": self.action_space.shape,
        }

    def require_open(self) -> None:
        if self._closed:
            raise ClosedError

    def require_begun(self) -> None:
        self.require_open()
        if not self.has_begun:
            raise OrderError(NOT_BEGUN)

    def _follow_spaces(self) -> None:
        """The environment has replaced a space in its reset, which the stages have yet to see."""
        if isinstance(self.top, Stage):
            for stage in reversed([self.top, *self.top.stages_beneath()]):
                stage.fit_spaces()
        self._show_spaces()

    def _show_spaces(self) -> None:
        # Without stages they are the environment's own, whenever it replaces them.
        if self.stages or not isinstance(self.simulator, EnvSimulator):
            self.observation_space = self.top.observation_space
            self.action_space = self.top.action_space
        vars(self).pop("_checker", None)

    @functools.cached_property
    def _checker(self) -> ActionChecker:
        return ActionChecker(self.action_space)

    def _without_additions(self, info: dict[str, Any]) -> dict[str, Any]:
        """What wrappers made of this pipeline's info, less what this pipeline added to it."""
        info = dict(info)
        for key in ("raw_reward", SPARE_PREFIX + "raw_reward"):
            if key in info and info[key] is self._added_reward:
                del info[key]
                break
        if outcome_of(info):
            del info[reported_key(info, "outcome")]
        return info

    def _observation(self) -> Any:
        observation = self.top.observe()
        return copied(observation) if self._copies else observation
