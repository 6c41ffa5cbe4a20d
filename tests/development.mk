TEST_PARTS = test-other test-project test-jax test-models test-gpu-path-tensorflow test-gpu-path-jax
GPU_PATH_TESTS = tests/benchmark/test_gpu_code_path.py tests/training/test_devices.py
.PHONY: test $(TEST_PARTS) lint

# Most of a test's time is importing and compiling on one core, and some is waiting, so three parts run at a time,
# the longest first.
test: .venv/installed-dev
	@$(MAKE) --jobs 3 --keep-going $(if $(filter output-sync,$(.FEATURES)),--output-sync) $(TEST_PARTS)

# The tests start many processes, each of which would otherwise compile the package again.
PYTEST = env -u PYTHONDONTWRITEBYTECODE .venv/bin/pytest -q

# With a thread for each core, the parts would spin while they wait for each other. tests/project keeps the default.
ONE_THREAD = TF_NUM_INTRAOP_THREADS=1 TF_NUM_INTEROP_THREADS=1 OPENBLAS_NUM_THREADS=1

# By default, JAX caches only the programs that take over a second to compile.
$(TEST_PARTS): export JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS = 0.1

test-project: .venv/installed-dev
	KERAS_BACKEND=tensorflow $(PYTEST) tests/project

test-models: .venv/installed-dev
	KERAS_BACKEND=tensorflow $(ONE_THREAD) $(PYTEST) tests/models

test-other: .venv/installed-dev
	KERAS_BACKEND=tensorflow $(ONE_THREAD) $(PYTEST) --ignore tests/project --ignore tests/models $(GPU_PATH_TESTS:%=--ignore %)

# A process has one backend, so the tests that depend on the backend run a second time.
test-jax: .venv/installed-dev
	KERAS_BACKEND=jax XLA_FLAGS=--xla_backend_optimization_level=1 $(PYTEST) -m both_backends $(GPU_PATH_TESTS:%=--ignore %)

# These compile much and run little, so optimizing the machine code would only cost time.
test-gpu-path-tensorflow test-gpu-path-jax: test-gpu-path-%: .venv/installed-dev
	KERAS_BACKEND=$* $(ONE_THREAD) XLA_FLAGS=--xla_backend_optimization_level=0 $(PYTEST) $(GPU_PATH_TESTS)

lint: .venv/installed-dev
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports

.venv/installed-dev: pyproject.toml constraints.txt .venv/bin/uv
	$(INSTALL) --editable '.[jax,dev]'
	touch $@
