PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Installing envloom is also what compiles its C.
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraints requirements.lock \
	--reinstall-package envloom
SOURCES := pyproject.toml requirements.lock setup.py $(wildcard src/envloom/kernels/*/*.[ch])
# Files go in their own order, since by default the long ones of a single test would come last.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder
# Each worker is a new interpreter, which would compile all that it imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo check test trainers lint c-checks arm cross wheel docs atari-sweep control-sweep minigrid-sweep learn multiagent-learning bench lock

demo: $(VENV)/.base
	$(BIN)/envloom run atari/breakout --protocol baselines --num-envs 32 --steps 20000

# The loop to run before each commit.
check: lint
	$(PYTEST) -q -m quick

test: $(VENV)/.test
	$(PYTEST) $(TESTS)

# Adds the trainers, whose tests skip without them. pip honours an index that has a CPU PyTorch.
# Tianshou, and rliable as an oracle, ask for an older pandas than the lock has, and need none here.
trainers: $(VENV)/.test
	$(BIN)/python -m pip install --quiet --no-compile --constraint requirements.lock torch==2.13.0 \
		'stable-baselines3>=2.7' pandas torchrl==0.15.0 'minari[create,hdf5]==0.6.0' \
		'deepdiff>=7.0.1,<8' 'overrides<8' sensai-utils
	$(BIN)/python -m pip install --quiet --no-compile --no-deps tianshou==2.1.0 rliable==1.2.0

lint: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Warnings, sanitizers and a short fuzz.
c-checks: $(VENV)/.test
	PYTHONPATH=tests $(BIN)/python tests/kernels/atari/check_console.py
	$(BIN)/python tests/kernels/atari/check_batch.py

# Box2D has no wheel for ARM. Humanoid's batched reward differs from Gymnasium's there, so it takes
# the plain path, which cannot read version 0.1's batched sample.
arm: $(BIN)/uv
	ALSO='matplotlib minigrid mujoco imageio gymnasium-robotics' .ci/on-arm tests/kernels/atari \
		tests/tools/test_verify.py tests/test_samples.py tests/vector/test_autoreset.py \
		tests/suites/gym/test_batched_classic.py -k 'not (dmc or bipedal or lunar or humanoid-vector)'

cross: $(VENV)/.base
	$(BIN)/uv pip install --quiet --python $(BIN)/python 'ziglang>=0.14'
	PYTHONPATH=tests $(BIN)/python tests/kernels/atari/check_console.py --cross

# auditwheel works out which distributions the wheel suits.
wheel: $(BIN)/uv
	rm -rf build/wheel
	$(BIN)/uv build --quiet --python $(BIN)/python --out-dir build/wheel
	$(BIN)/uv tool run --quiet --with patchelf auditwheel repair --wheel-dir dist build/wheel/*.whl

docs: $(VENV)/.docs
	$(BIN)/mkdocs build

# Trains PPO for a few minutes, and checks its score.
learn: trainers
	$(BIN)/python scripts/check_learning.py

atari-sweep: $(VENV)/.base
	$(BIN)/python -m scripts.atari_sweep

control-sweep: $(VENV)/.test
	$(BIN)/python benchmarks/control_sweep.py

minigrid-sweep: $(VENV)/.test
	ENVLOOM_TEST_EVERY_GAME=1 $(BIN)/pytest tests/suites/minigrid

# Each fails unless what it learns beats random play.
multiagent-learning: trainers
	$(BIN)/python examples/shared_ppo.py
	$(BIN)/python examples/self_play.py

bench: $(VENV)/.test
	$(BIN)/python benchmarks/atari.py
	$(BIN)/python benchmarks/atari_beneath.py
	$(BIN)/python benchmarks/batched.py
	$(BIN)/python benchmarks/every_suite.py
	$(BIN)/python benchmarks/minigrid_race.py
	$(BIN)/python benchmarks/randomize.py
	$(BIN)/python benchmarks/targets.py
	$(BIN)/python benchmarks/engine.py
	$(BIN)/python benchmarks/adapters.py scan replay

lock: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--extra all --group test --group lint pyproject.toml --output-file requirements.lock

# uv is only the installer here: it reads dependency groups, which older pips do not.
$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet 'uv>=0.9'

$(VENV)/.base: $(SOURCES) | $(BIN)/uv
	$(INSTALL) --compile-bytecode --editable .
	touch $@

$(VENV)/.docs: $(SOURCES) | $(BIN)/uv
	$(INSTALL) --editable '.[pettingzoo]' --group docs
	touch $@ $(VENV)/.base

$(VENV)/.test: $(SOURCES) | $(BIN)/uv
	$(INSTALL) --editable '.[all]' --group test --group lint
	touch $@ $(VENV)/.base $(VENV)/.docs
