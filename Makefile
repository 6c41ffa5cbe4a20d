# `make repro` does all the set-up. It needs python3 and git.
# `make install EXTRAS=s3,onnx` adds optional dependencies, which pyproject.toml lists.
export PATH := $(CURDIR)/.venv/bin:$(PATH)
export DVC_NO_ANALYTICS := 1

# TensorFlow's CUDA 12 wheels need driver 525, and their cuDNN needs compute capability 7.5 (Turing).
GPU_EXTRA = $(shell nvidia-smi --query-gpu=driver_version,compute_cap --format=csv,noheader 2>/dev/null \
	| awk -F, '$$1 + 0 >= 525 && $$2 + 0 >= 7.5 {print "gpu"; exit}')
INSTALL = .venv/bin/uv pip install --python .venv/bin/python --compile-bytecode --constraints constraints.txt --quiet
install-extras = $(INSTALL) --editable '.[$(1)]'

.PHONY: repro install constraints

# The check runs first by itself, as DVC cannot reach its own check stage if a key that dvc.yaml reads is missing.
repro: .venv/installed
	@notes=$$(.venv/bin/python -m stages.check) && .venv/bin/dvc repro $$(echo "$$notes" | grep -o -e --allow-missing)

install: .venv/installed
	$(call install-extras,$(EXTRAS))

# Run after changing the dependencies in pyproject.toml. Versions that still fit are kept,
# unless you set UPGRADE=--upgrade.
constraints: .venv/bin/uv
	.venv/bin/uv pip compile pyproject.toml --extra jax --extra dev --universal \
		$(UPGRADE) --no-header --no-annotate --quiet --output-file constraints.txt

# The default Python gets uv, which finds or downloads the one in .python-version.
.venv/bin/uv: .python-version
	python3 -m venv --clear .uv
	.uv/bin/python -m pip install --quiet uv
	.uv/bin/uv venv --quiet --clear .venv
	cp .uv/bin/uv $@
	rm -r .uv

.venv/installed: pyproject.toml constraints.txt .venv/bin/uv
	$(call install-extras,$(GPU_EXTRA))
	touch $@

# `make test` and `make lint`, which only ganline's own repository has.
-include tests/development.mk
