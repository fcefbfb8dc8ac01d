# Each target sets up what it needs in .venv. Only Python 3.11+ and cargo must be there.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
DEVELOPMENT := test,lint
export PATH := $(BIN):$(PATH)
export PYO3_PYTHON := $(BIN)/python

# $(call install,EXTRAS,PROFILE) builds the extension in place and installs the package.
# Without isolation, cargo sees the same interpreter each time and rebuilds only what changed.
install = MATURIN_PEP517_ARGS="--profile $(2)" "$(BIN)/python" -m pip install --quiet \
	--disable-pip-version-check --no-build-isolation --editable ".$(1)"

.PHONY: demo test lint bench development
.NOTPARALLEL:

demo: .venv/bin/maturin
	@echo "Building. The first time takes a few minutes."
	@$(call install,,quick)
	"$(BIN)/hidden-telegraph" fit examples/trace.csv

test: development
	cargo test --profile quick
	"$(BIN)/pytest" -ra

lint: development
	cargo fmt --check
	cargo clippy --all-targets --all-features -- -D warnings
	"$(BIN)/ruff" check
	"$(BIN)/ruff" format --check
	"$(BIN)/mypy"
	"$(BIN)/python" -m mypy.stubtest hidden_telegraph._core --allowlist .ci/stubtest-allowlist

# `make bench SECTIONS="targets memory"` runs those sections alone.
bench: .venv/bin/maturin
	$(call install,[bench],release)
	"$(BIN)/python" benches/speed.py $(SECTIONS)

# Shared, so that `make test lint` builds the extension once.
development: .venv/bin/maturin
	$(call install,[$(DEVELOPMENT)],quick)

.venv/bin/maturin:
	@$(PYTHON) -c 'import sys; sys.exit("Python 3.11+ is needed: set PYTHON" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv
	"$(BIN)/python" -m pip install --quiet --disable-pip-version-check "maturin>=1.9.4,<2"
