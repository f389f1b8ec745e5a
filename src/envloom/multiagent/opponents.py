"""A team's games as some of its agents meet them, while fixed policies play the others."""

import collections
import contextlib
import copy
import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from envloom.core.actions import ActionChecker
from envloom.core.infos import free_key, reported_key
from envloom.core.seeding import seeds_per_env
from envloom.core.simulator import NOT_BEGUN
from envloom.core.spaces import join, split
from envloom.core.team import ACTION_MASK, ALIVE, TEAM_KEY, TURN, Team
from envloom.env.snapshot import Snapshot, state_for
from envloom.errors import ClosedError, ConfigError, OrderError, UnsupportedError, brief, unknown
from envloom.multiagent.policy import checked_states
from envloom.multiagent.seats import Seat, mapped, rows_of, seated_actions
from envloom.multiagent.subteam import Subteam
from envloom.multiagent.view import GamesView, shown_team
from envloom.training.policies import Policy, require_policy
from envloom.vector.infos import batched, columns_of, info_rows
from envloom.vector.results import StepResult, add_to
from envloom.vector.vector_env import EnvIds, SeedArgument

MOST_MOVES_IN_A_ROW = 100_000
_OPPONENTS_STREAM = int.from_bytes(b"them")
_BROKEN_OFF = "A call was broken off while the opponents played. Call reset() or restore() first."


def with_opponents(
    envs: VectorEnv[Any, Any, Any],
    policies: Mapping[Any, Policy | str],
    *,
    state: Mapping[Any, Any] | None = None,
) -> "OpposedVectorEnv":
    """The vector for the agents that `policies` leaves out. The policies run in this process.

    With turns, a step lasts until one of the rest is to move, and holds all they earned meanwhile.

    Args:
        envs: From `make_vec`, under `Normalize` or not.
        policies: By agent, "random" or a function of that agent's observations, as in `evaluate`.
        state: By agent, the first state of each recurrent policy.

    Example:
        games = envloom.make_vec("pettingzoo/connect_four", 4)
        with envloom.with_opponents(games, {"player_1": "random"}) as envs:
            envs.reset(seed=0)
            envs.set_opponents({"player_1": lambda seen: seen["action_mask"].argmax(-1)})
    """
    team = shown_team("with_opponents", envs)
    if not team.reward_shape:
        raise ConfigError("team_reward=True would add in the opponents' rewards. Leave it out.")
    _require_policies(policies, team.agents, "agent")
    if len(policies) == len(team.agents):
        raise ConfigError("Every agent has a policy, so none is left to play. Use evaluate.")
    opposed = OpposedVectorEnv(envs, team, list(policies))
    opposed.set_opponents(policies, state=state)
    return opposed


def _require_policies(policies: Any, agents: tuple[Any, ...], kind: str) -> None:
    if not isinstance(policies, Mapping) or not policies:
        raise ConfigError(
            f"policies={brief(policies)} is not accepted: it should map some of "
            f"{brief(list(agents))} to a function or 'random'."
        )
    for agent, policy in policies.items():
        if agent not in agents:
            raise unknown(kind, agent, map(str, agents))
        if not (isinstance(policy, str) and policy == "random"):
            require_policy(policy)


@dataclasses.dataclass
class _Ending:
    observation: Any
    rewards: np.ndarray
    terminated: bool
    truncated: bool
    info: dict[Any, Any]


class OpposedVectorEnv(GamesView):
    """What `with_opponents` returns."""

    def __init__(self, envs: VectorEnv[Any, Any, Any], team: Team, opponents: list[Any]) -> None:
        super().__init__(envs, 1)
        self._whole, self._opponents = team, tuple(opponents)
        self._rest = rest = Subteam(team, [a for a in team.agents if a not in opponents])
        self.metadata[TEAM_KEY] = rest.team
        self._declare(rest.team.observation_space, rest.team.actions.space)
        self.observation_mask, self.action_mask = (
            None if mask is None else mask[:, rest.places]
            for mask in (self._games.observation_mask, self._games.action_mask)
        )
        self._checker = ActionChecker(self.single_action_space)
        self._all = np.arange(self.num_envs)
        self._seats: list[Seat] = []
        self._rng = _generator(self.plans[0].seed)
        self._seen: Any = None
        """The observations that the games last gave, for all agents."""
        self._infos: list[dict[Any, Any]] = [{} for _ in self._all]
        self._owed = np.zeros((self.num_envs, len(team.agents)))
        """Rewards that no step has handed on yet."""
        self._endings: dict[int, _Ending] = {}
        """Those not yet handed on. One lasts until the next step where the rest had no move."""
        self._ended, self._starts = np.zeros((2, self.num_envs), bool)
        self._sent: collections.deque[tuple[np.ndarray, StepResult]] = collections.deque()
        self._refusal_to_step: str | None = NOT_BEGUN

    @property
    def possible_agents(self) -> list[Any]:
        """Those that are left to play, in the order of the agent axis."""
        return list(self._rest.team.agents)

    @property
    def needs_reset(self) -> np.ndarray:
        return self._ended.copy()

    @property
    def at_start(self) -> np.ndarray:
        return self._starts.copy()

    def set_opponents(
        self,
        policies: Mapping[Any, Policy | str],
        env_ids: EnvIds | None = None,
        *,
        state: Mapping[Any, Any] | None = None,
    ) -> None:
        """Give opponents other policies from their next move on, in `env_ids` or everywhere."""
        _require_policies(policies, self._opponents, "opponent")
        states, games = checked_states(state, policies), np.isin(self._all, self._ids(env_ids))
        for agent, policy in policies.items():
            at = self._whole.agents.index(agent)
            new = Seat(self._whole, at, agent, policy, states.get(agent), self.num_envs)
            new.plays = games.copy()
            for seat in self._seats:
                if seat.at == at:
                    seat.plays &= ~games
            self._seats = [*(seat for seat in self._seats if seat.plays.any()), new]

    def reset(
        self, *, seed: SeedArgument = None, options: dict[str, Any] | list[Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """A seed also fixes what random opponents do."""
        mask = self._reset_mask(options.get("reset_mask") if isinstance(options, Mapping) else None)
        if not mask.all():
            self._require_ready(self._all[mask])
        observations, info = self.env.reset(seed=seed, options=options)
        games = self._all[mask]
        with self._unbroken():
            self._reseed(seed)
            if mask.all():
                self._sent.clear()
            self._seen = mapped(np.copy, observations)
            for game, own in zip(
                games.tolist(), np.array(info_rows(info, self.num_envs))[games], strict=True
            ):
                self._infos[game] = own
                self._endings.pop(game, None)
            self._owed[games], self._ended[games], self._starts[games] = 0.0, False, True
            self._open(games)
        infos = [self._first_info(game) if mask[game] else {} for game in self._all.tolist()]
        return self._shown(self._all), _batched(infos)

    def step(self, actions: Any, env_ids: EnvIds | None = None) -> StepResult:
        ids = self._ids(env_ids)
        self._require_ready(ids)
        actions, resetting = self._checked(actions, ids), self._ended[ids]
        rewards, (terminated, truncated) = (
            np.zeros_like(self._owed[ids]),
            np.zeros((2, len(ids)), bool),
        )
        with self._unbroken():
            if (moves := ~self._is_over(ids)).any():
                self._advance(ids[moves], rows_of(actions, moves))
            self._play_on(ids[~resetting])
            endings = {}
            for at, game in enumerate(ids.tolist()):
                if game in self._endings:
                    ending = endings[at] = self._endings.pop(game)
                    rewards[at], terminated[at] = ending.rewards, ending.terminated
                    truncated[at] = ending.truncated
                else:
                    rewards[at], self._owed[game] = self._owed[game], 0.0
            ended = terminated | truncated
            starts = ended if self._resets_at_once else resetting
            self._starts[ids], self._ended[ids] = starts, ended & ~starts
            self._open(ids[starts])
        info = self._step_info(ids, endings, ended)
        return self._shown(ids), rewards[:, self._rest.places], terminated, truncated, info

    def send(self, actions: Any, env_ids: EnvIds | None = None) -> None:
        """Takes the whole step at once, since the opponents play in this process."""
        self._sent.append((self._ids(env_ids), self.step(actions, env_ids)))

    def recv(self, first_ready: bool = False, *, batch_size: int | None = None) -> StepResult:
        if batch_size is not None:
            raise UnsupportedError("With opponents, recv gives whole groups. Leave batch_size out.")
        if not self._sent:
            raise OrderError("There is nothing to receive. Call send() first.")
        ids, result = self._sent.popleft()
        add_to(result[4], "env_id", ids, np.ones(len(ids), bool))
        return result

    def snapshot(self, /, env_ids: Any = None) -> Any:
        """The games and the opponents' states, but not their policies."""
        self._require_all(env_ids)
        self._require_ready(self._all)
        games = self.env.snapshot()
        own = {
            "arrays": [self._owed, self._ended, self._starts],
            "endings": {game: vars(ending) for game, ending in self._endings.items()},
            "seats": {_place(s): (s.state, s.starts) for s in self._seats if s.is_recurrent},
            "generator": self._rng,
        }
        state = {"identity": games.identity, "state": games.state, "own": copy.deepcopy(own)}
        return Snapshot(self._identity(), state)

    def restore(
        self, snapshot: Any, env_ids: Any = None, *, seed: SeedArgument = None, **options: Any
    ) -> Any:
        self._require_all(env_ids)
        state = state_for(self._identity(), snapshot)
        own = copy.deepcopy(state["own"])
        games = Snapshot(dict(state["identity"]), state["state"])
        self._seen = mapped(np.copy, self.env.restore(games, seed=seed, **options))
        (self._owed, self._ended, self._starts), self._rng = own["arrays"], own["generator"]
        self._endings = {game: _Ending(**fields) for game, fields in own["endings"].items()}
        self._infos = [{} for _ in self._all]
        for seat in self._seats:
            if seat.is_recurrent:
                afresh = seat.state, np.ones(self.num_envs, bool)
                seat.state, seat.starts = own["seats"].get(_place(seat), afresh)
        self._reseed(seed)
        self._sent.clear()
        self._refusal_to_step = None
        return self._shown(self._all)

    @property
    def _resets_at_once(self) -> bool:
        return self.autoreset_mode is AutoresetMode.SAME_STEP

    def _identity(self) -> dict[str, Any]:
        rest = [str(agent) for agent in self.possible_agents]
        return {"kind": "a vector with opponents", "version": 1, "agents left to play": rest}

    def _reseed(self, seed: SeedArgument) -> None:
        seeds = [one for one in seeds_per_env(seed, self.num_envs) if one is not None]
        self._rng = _generator(seeds[0]) if seeds else self._rng

    def _require_ready(self, ids: np.ndarray) -> None:
        if self.closed:
            raise ClosedError
        if self._refusal_to_step is not None:
            raise OrderError(self._refusal_to_step)
        if any(np.isin(ids, sent).any() for sent, _ in self._sent):
            raise OrderError("Some of these games have a step that awaits recv(). Call that first.")

    @contextlib.contextmanager
    def _unbroken(self) -> Iterator[None]:
        """After a failure in here, games may have moved without the caller's hearing of it."""
        self._refusal_to_step = _BROKEN_OFF
        yield
        self._refusal_to_step = None

    def _checked(self, actions: Any, ids: np.ndarray) -> Any:
        """Refuses what the games would, before any opponent has drawn a number or kept a state."""
        team = self._rest.team
        actions = join(self.single_action_space, iter(self._checker.batch(actions, ids)))
        if self.autoreset_mode is AutoresetMode.DISABLED and self._ended[ids].any():
            raise OrderError(
                f"The games of envs {brief(ids[self._ended[ids]].tolist())} have ended, and "
                "autoreset is disabled. Call reset(options={'reset_mask': ...}) first."
            )
        if team.has_masks and (read := ~self._ended[ids] & ~self._is_over(ids)).any():
            masks = team.enforced_masks(self._rest.observations(rows_of(self._seen, ids[read]), 1))
            team.require_available(rows_of(actions, read), masks, ids[read])
        return actions

    def _is_over(self, games: np.ndarray) -> np.ndarray:
        return np.array([game in self._endings for game in games.tolist()], bool)

    def _open(self, games: np.ndarray) -> None:
        for seat in self._seats:
            seat.starts[games] = True
        self._play_on(games)

    def _play_on(self, games: np.ndarray) -> None:
        """Until, in each of these games, one of the rest is to move or the game is over."""
        if not self._whole.takes_turns:
            return
        for _ in range(MOST_MOVES_IN_A_ROW):
            waits = self._seen[TURN][games][:, self._rest.places].any(axis=1)
            if not len(games := games[~waits & ~self._is_over(games)]):
                return
            self._advance(games, None)
        raise ConfigError(
            f"The opponents in env {games[0]} have made {MOST_MOVES_IN_A_ROW:,} moves in a row. "
            "Give the game a limit with max_episode_steps."
        )

    def _advance(self, games: np.ndarray, actions: Any) -> None:
        """One step of these games. `actions` are those of the rest, if they have a move."""
        whole, rest = self._whole, self._rest
        each = seated_actions(whole, self._seats, rows_of(self._seen, games), games, self._draw)
        for place, at in enumerate(() if actions is None else rest.places):
            each[at] = rest.team.actions.part(actions, place, axis=1)
        ids = None if np.array_equal(games, self._all) else games
        step = self.env.step(whole.actions.joined(each, axis=1), ids)
        observations, rewards, terminated, truncated, info = step
        self._write(self._seen, games, observations)
        self._owed[games] += rewards
        for at, (game, own) in enumerate(
            zip(games.tolist(), info_rows(info, len(games)), strict=True)
        ):
            self._infos[game] = last = own
            if not (terminated[at] or truncated[at]):
                continue
            if self._resets_at_once:
                final, last = (own.pop(reported_key(own, k)) for k in ("final_obs", "final_info"))
                if (key := reported_key(own, "restarted")) in own:
                    last[key] = own.pop(key)
            else:
                final = mapped(np.copy, rows_of(observations, at))
            earned, self._owed[game] = self._owed[game].copy(), 0.0
            self._endings[game] = _Ending(final, earned, terminated[at], truncated[at], last)

    def _draw(self, observations: Any) -> Any:
        team = self._whole
        if team.has_masks:
            return team.sample(observations[ACTION_MASK], self._rng)
        space = batch_space(team.actions.space, len(observations[ALIVE]))
        space.seed(int(self._rng.integers(2**32)))
        return space.sample()

    def _write(self, batch: Any, rows: Any, values: Any) -> None:
        space = self._whole.observation_space
        for column, part in zip(split(space, batch), split(space, values), strict=True):
            column[rows] = part

    def _shown(self, ids: np.ndarray) -> Any:
        """A game that ended in its opening shows its end, where any action will do."""
        seen = rows_of(self._seen, ids)
        for at in np.flatnonzero(self._is_over(ids)).tolist():
            last = dict(self._endings[int(ids[at])].observation)
            if self._whole.has_masks:
                last[ACTION_MASK] = mapped(np.ones_like, last[ACTION_MASK])
            self._write(seen, at, last)
        return self._rest.observations(seen, 1)

    def _first_info(self, game: int) -> dict[Any, Any]:
        return {} if game in self._endings else self._rest.info(self._infos[game])

    def _step_info(self, ids: np.ndarray, endings: dict[int, _Ending], ended: np.ndarray) -> Any:
        infos = [self._first_info(game) for game in ids.tolist()]
        finals = np.empty(len(ids), object)
        for at, ending in endings.items():
            last = self._rest.info(ending.info)
            if self._resets_at_once:
                infos[at][free_key(infos[at], "final_info")] = last
                finals[at] = self._rest.observations(ending.observation, 0)
            else:
                infos[at] = last
        info = _batched(infos)
        if self._resets_at_once and endings:
            add_to(info, "final_obs", finals, ended.copy())
        return info


def _generator(seed: int | None) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[_OPPONENTS_STREAM]))


def _place(seat: Seat) -> tuple[int, bytes]:
    return seat.at, seat.plays.tobytes()


def _batched(infos: list[dict[Any, Any]]) -> dict[Any, Any]:
    return batched(columns_of(np.arange(len(infos)), infos), len(infos))
