# The debug profile builds fastest, and `dev` and `test` then share one build.
BINARY := $(or $(CARGO_TARGET_DIR),target)/debug/antler
RELEASE := $(or $(CARGO_TARGET_DIR),target)/release/antler
BENCH_RESULTS := $(dir $(RELEASE))bench.json
VENV := .venv/.installed
BENCH_VENV := .venv-bench/.installed
CROSS_VENV := .venv-cross/.installed
# The Rust tests turn this feature on. A debug build without it would compile everything that uses Tokio a second time.
TEST_FEATURES := tokio/test-util
NODE_MODULES := tests/sdk/js/node_modules/.installed
CONSOLE := crates/antler-server/src/console
CONSOLE_TOOLS := tests/browser/node_modules/.installed

.PHONY: help dev test test-tools lint clippy other-lints build compilers system-packages

help:
	@echo "make dev    build, install the toolbox, then serve behind nginx until Ctrl-C (PORT= and NGINX_PORT= choose the ports)"
	@echo "make example   serve the Python project in examples/refunds (PORT= chooses the port)"
	@echo "make test   run every test"
	@echo "make lint   check formatting, lints and types"
	@echo "make package-test   install in each of the four ways, and run a turn (PROFILE=dev builds faster)"
	@echo "make container-test run the shell's tests in containers, with Podman"
	@echo "make dist   build the binary and the wheel of a release into dist/"
	@echo "make macos-check    check that the code compiles for macOS"
	@echo "make soak   kill a loaded server 500 times, and check that nothing is lost"
	@echo "make scale  time the lists and searches of a large database"
	@echo "make fuzz   fuzz each parser (FUZZ_SECONDS= and FUZZ_TARGETS= choose how long, and which)"
	@echo "make bench  measure a release build beside langgraph dev (make bench-alone: further scenarios)"
	@echo "make interop-test   run each provider API against LiteLLM's proxy and llama.cpp"
	@echo "make fidelity       list what the Markdown copies of the documents in FOLDER= lack"
	@echo "make model-table    update the table of vendors' models"

dev: system-packages build
	@scripts/install-missing.sh python3-venv git fonts-wqy-microhei
	@"$(BINARY)" sandbox install || echo "Going on without it. To try again: $(BINARY) sandbox install" >&2
	@ANTLER_BIN="$(BINARY)" exec scripts/dev.sh

.PHONY: example
example: examples/refunds/.venv/.installed build
	cd examples/refunds && ANTLER_PYTHON="$$PWD/.venv/bin/python" exec "$(abspath $(BINARY))" serve --reload $(if $(PORT),--port $(PORT))

# These folders test nothing that depends on the database, so they run once.
NOT_ABOUT_STORAGE := dev inputs vendors

test: test-tools build wheel
	cargo test --workspace
	ANTLER_BIN="$(BINARY)" .venv/bin/pytest tests/sdk -n 5 --dist loadfile -m "not cluster"
	ANTLER_BIN="$(BINARY)" .venv/bin/pytest tests/sdk -n 7 --dist loadfile -m "not sqlite" --postgres $(addprefix --ignore tests/sdk/,$(NOT_ABOUT_STORAGE))
	ANTLER_BIN="$(BINARY)" .venv/bin/pytest tests/browser -n 2

test-tools: $(VENV) $(NODE_MODULES) $(CONSOLE_TOOLS)
	@scripts/install-missing.sh bubblewrap nginx tinyproxy-bin postgresql pgbouncer chromium firefox-esr git fonts-wqy-microhei

lint: clippy other-lints

clippy: compilers
	cargo clippy --all-targets --features antler-python/extension -- -D warnings

other-lints: compilers $(VENV) $(CONSOLE_TOOLS)
	cargo fmt --check
	.venv/bin/ruff check
	.venv/bin/mypy
	$(dir $(CONSOLE_TOOLS)).bin/tsc --project $(CONSOLE)
	cd $(CONSOLE) && "$(abspath $(dir $(CONSOLE_TOOLS)))/.bin/biome" ci --error-on-warnings

.PHONY: soak scale fixture
soak scale: system-packages $(VENV) build
	ANTLER_BIN="$${ANTLER_BIN:-$(BINARY)}" PYTHONPATH=tests/sdk .venv/bin/python tests/soak/$@.py

.PHONY: wheel package-test import-test
# A debug wheel in .venv, for the tests. It reuses the artifacts of `build`, so only antler-python is compiled.
wheel: $(VENV) build
	.venv/bin/maturin build --quiet --manifest-path crates/antler-python/Cargo.toml --interpreter .venv/bin/python \
		--features extension,$(TEST_FEATURES) --auditwheel skip --compression-method stored --out $(dir $(BINARY))wheels
	.venv/bin/pip install --quiet --disable-pip-version-check --force-reinstall --no-deps --no-index --find-links $(dir $(BINARY))wheels antler

package-test: system-packages $(VENV)
	scripts/package-test.sh

# `make test` imports from another Antler; this imports from `langgraph dev`.
import-test: $(VENV) $(BENCH_VENV) build
	ANTLER_BIN="$(BINARY)" LANGGRAPH_BIN="$(abspath .venv-bench/bin/langgraph)" .venv/bin/pytest tests/sdk/embedded/test_import_command.py

.PHONY: container-test
container-test: system-packages $(VENV) build
	@scripts/install-missing.sh podman runc
	ANTLER_BIN="$(BINARY)" scripts/container-test.sh

.PHONY: dist macos-check
dist macos-check: compilers $(CROSS_VENV)
	scripts/$@.sh

.PHONY: interop-test model-table
interop-test: system-packages $(VENV) build
	ANTLER_BIN="$(BINARY)" scripts/interop-test.sh

model-table: $(VENV)
	.venv/bin/python scripts/update_model_table.py

.PHONY: fidelity
fidelity: $(VENV) build
	ANTLER_BIN="$${ANTLER_BIN:-$(BINARY)}" .venv/bin/python tests/fidelity/check.py "$(or $(FOLDER),$(error Name a folder of documents: make fidelity FOLDER=path))"

.PHONY: bench bench-alone release
bench: system-packages $(BENCH_VENV) release
	@scripts/install-missing.sh postgresql
	ANTLER_BIN="$(RELEASE)" .venv-bench/bin/python tests/bench/bench.py antler postgres hosted langgraph --check --json $(BENCH_RESULTS)
	.venv-bench/bin/python tests/bench/chart.py $(BENCH_RESULTS) > $(BENCH_RESULTS:.json=.svg)
	ANTLER_BIN="$(RELEASE)" .venv-bench/bin/python tests/bench/real_work.py

bench-alone: system-packages $(BENCH_VENV) release
	ANTLER_BIN="$(RELEASE)" .venv-bench/bin/python tests/bench/alone.py

release: compilers
	cargo build --release --bin antler

fixture: system-packages $(VENV) build
	ANTLER_BIN="$(BINARY)" PYTHONPATH=tests/sdk .venv/bin/python tests/sdk/fixtures/make_format.py

FUZZ_SECONDS ?= 120
FUZZ_TARGETS ?= $(notdir $(wildcard fuzz/seeds/*))

# No sanitizer is used: it would need nightly Rust, and the parsers have no unsafe code for it to check.
.PHONY: fuzz
fuzz: compilers
	@cargo fuzz --version >/dev/null 2>&1 || cargo install --locked cargo-fuzz
	cp Cargo.lock fuzz/
	set -e; for target in $(FUZZ_TARGETS); do \
		mkdir -p fuzz/corpus/$$target; \
		cargo fuzz run --dev --sanitizer none $$target fuzz/corpus/$$target fuzz/seeds/$$target -- \
			-max_total_time=$(FUZZ_SECONDS) -timeout=10 -verbosity=0 -print_funcs=0 -print_final_stats=1; \
	done

build: compilers
	cargo build --bin antler --features $(TEST_FEATURES)

compilers:
	@command -v cargo >/dev/null || { echo "Antler is built with Rust, but cargo is not on PATH. Install it from https://rustup.rs" >&2; exit 1; }
	@command -v $(firstword $(CC)) >/dev/null || { echo "Antler's build needs a C compiler, but $(CC) is not on PATH. On Debian or Ubuntu: apt-get install build-essential" >&2; exit 1; }

system-packages: compilers
	@scripts/install-missing.sh bubblewrap nginx

$(VENV): requirements-dev.txt
	@scripts/install-missing.sh python3-venv
	python3 -m venv .venv
	.venv/bin/pip install --quiet --disable-pip-version-check -r $<
	@touch $@

$(BENCH_VENV): tests/bench/requirements.txt
$(CROSS_VENV): requirements-cross.txt
$(BENCH_VENV) $(CROSS_VENV):
	@scripts/install-missing.sh python3-venv
	python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check -r $<
	@touch $@

examples/%/.venv/.installed: examples/%/requirements.txt
	@scripts/install-missing.sh python3-venv
	python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check -r $<
	@touch $@

%/node_modules/.installed: %/package.json
	@scripts/install-missing.sh nodejs npm
	cd $(<D) && npm install --no-package-lock --no-audit --no-fund --ignore-scripts
	@touch $@
