"""Each environment's episodes, whichever way a vector reports their ends."""

import numpy as np

MODES = ("NextStep", "SameStep", "Disabled")


def action_after(steps):
    return steps // 3 % 2


class Episodes:
    """Actions follow from the steps of an episode, so that every mode plays the same ones."""

    def __init__(self, envs, mode, seed, count=3):
        seen, _ = envs.reset(seed=seed)
        size = len(seen)
        self.games = [[] for _ in seen]
        self.scores = [[] for _ in seen]
        current, due = [[one.tolist()] for one in seen], np.zeros(size, bool)
        while min(map(len, self.games)) < count:
            actions = np.array([action_after(len(game) - 1) for game in current])
            seen, rewards, terminated, truncated, info = envs.step(actions)
            ended, firsts = terminated | truncated, seen
            last = info.get("final_info", {}) if mode == "SameStep" else info
            if mode == "Disabled" and ended.any():
                firsts, _ = envs.reset(options={"reset_mask": ended.copy()})
            for row in range(size):
                if due[row]:
                    current[row] = [seen[row].tolist()]
                    continue
                shown = info["final_obs"][row] if mode == "SameStep" and ended[row] else seen[row]
                ends = bool(terminated[row]), bool(truncated[row])
                current[row].append((shown.tolist(), float(rewards[row]), *ends))
                if ended[row]:
                    self.games[row].append(current[row])
                    self.scores[row].append(
                        last["outcome"]["score"][row] if "outcome" in last else None
                    )
                    current[row] = [firsts[row].tolist()]
            due = ended & (mode == "NextStep")
        self.games = [games[:count] for games in self.games]

    def assert_equal(self, other):
        assert self.games == other.games
        self.assert_scores()

    def assert_scores(self):
        for games, scores in zip(self.games, self.scores, strict=True):
            assert [sum(step[1] for step in game[1:]) for game in games] == scores[: len(games)]
