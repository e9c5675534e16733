# `make run` needs only cargo. The test targets install the rest in the user's cache, without root.

BINARY := $(or $(CARGO_TARGET_DIR),target)/debug/alice
TEST := cargo test --locked --workspace

# The shell's output is compared with that of the machine's own programs, jq among them.
JQ := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/alice/jq
# `make test-model` needs a real model server.
LLAMA := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/alice/llama.cpp
# `make test-languages` builds a program in Go, and addons with cargo-component.
CARGO_COMPONENT := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/alice/cargo-component
GO := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/alice/go
export PATH := $(PATH):$(JQ)/bin:$(LLAMA)/bin

.PHONY: help run kill resume demo-room test test-tools test-library test-crash fuzz freeze test-model test-languages test-console lint guests programs golden

.PHONY: test-injection test-install bench dist

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1|/p' Makefile | awk -F'|' '{ printf "  make %-16s%s\n", $$1, $$2 }'

run: ## Build and start alpha-Alice; ARGS="--port 3003" passes flags
	cargo build --locked --workspace
	@exec $(BINARY) run --home alpha-config $(ARGS)

kill: ## Engage her kill switch, with the binary that `make run` built
	@test -x $(BINARY) || cargo build --locked --workspace
	@$(BINARY) kill --home alpha-config

resume: ## Release her kill switch
	@test -x $(BINARY) || cargo build --locked --workspace
	@$(BINARY) resume --home alpha-config

demo-room: ## Talk to her in a room on the reference room server
	cargo build --locked --workspace
	@scripts/demo-room

test: test-tools ## Run the tests of both workspaces
	scripts/guest-bundle --check
	scripts/program-bundle --check
	scripts/guest-cargo test --locked --workspace
	@# These compile every bundled component and program, so that no other test's time runs out meanwhile.
	$(TEST) --test e2e -- golden::the_tool_reference programs::every_bundled_command
	$(TEST) --no-fail-fast
	scripts/test-library example

test-tools:
	scripts/test-guests
	scripts/setup-mcp-interop
	scripts/setup-a2a-tests
	scripts/telegram-test-api
	scripts/synapse
	scripts/setup-slack-tests
	scripts/test-registry
	command -v jq || micromamba create --yes --quiet --prefix $(JQ) --override-channels --channel conda-forge jq

test-library: ## Run the sandbox's example, and check that its package builds alone
	scripts/test-library

test-crash: ## Kill her 200 times under load, and audit the home
	$(TEST) --test e2e crash_storm:: -- --ignored --nocapture

fuzz: export ALICE_FUZZ_SECONDS ?= 30
fuzz: export ALICE_FUZZ_SEED ?= $(shell date +%s)
fuzz: ## Run every fuzzer for 30 seconds, from a new seed
	$(TEST) --lib --bins --no-fail-fast fuzz:: -- --nocapture
	scripts/guest-cargo test --locked --workspace --test fuzz --no-fail-fast fuzz_ -- --nocapture

test-model: ## Score the starter model and search, run the main job on llama.cpp too, and try Whisper (downloads 4.6 GB)
	command -v llama-server || micromamba create --yes --quiet --prefix $(LLAMA) --override-channels --channel conda-forge 'llama.cpp=*=cpu*'
	$(TEST) --test e2e -- --ignored --nocapture --test-threads 1 llama_server:: real_model::
	$(TEST) --test models real_model -- --ignored --nocapture

test-languages: ## Build and run addons in every language; needs Node, Python and a clang for WASI
	scripts/guest-cargo --version
	scripts/test-guests
	test -x $(GO)/bin/go || micromamba create --yes --quiet --prefix $(GO) --override-channels --channel conda-forge go-nocgo=1.26
	test -x $(CARGO_COMPONENT)/bin/cargo-component || env -u CARGO_TARGET_DIR CARGO_PROFILE_DEV_DEBUG=0 cargo install --locked --debug --root $(CARGO_COMPONENT) cargo-component@0.21.1
	scripts/check-c
	scripts/test-javascript
	scripts/test-python
	$(TEST) --test e2e -- --ignored languages::$(ONLY)

test-console: ## Lint the console and drive it in Chromium, which must be installed
	cargo build --locked --workspace
	scripts/test-console

test-injection: ## Run AgentDojo's prompt injections against her; ONLY="slack banking:3" picks some
	cargo build --locked --workspace
	scripts/test-injection $(BINARY) $(ONLY)

test-install: ## Run the main job on the binaries that `cargo install` and `make dist` give
	scripts/test-install

bench: ## Measure a release build against its targets; ONLY="mcp turn" picks some
	scripts/test-guests
	scripts/bench-peers
	@# The homes go beside the build, since /tmp may be in memory, where a sync costs nothing.
	mkdir -p target/bench
	TMPDIR=$(CURDIR)/target/bench cargo bench --locked --workspace --bench sandbox --bench binary -- $(ONLY)

dist: ## Pack a release build and the manual into dist/
	scripts/dist

lint: ## Check the format and run the linters, on both workspaces and all tests
	cargo fmt --all --check
	scripts/guest-cargo fmt --all --check
	rustfmt --check --edition 2024 guests/templates/rust/*/src/*.rs tests/languages/conformance/rust/src/lib.rs tests/programs/*.rs
	cargo clippy --locked --workspace --all-targets -- -D warnings
	scripts/guest-cargo clippy --locked --workspace --all-targets -- -D warnings
	scripts/lint-programs
	scripts/setup-mcp-interop --lint
	scripts/setup-a2a-tests --lint
	scripts/setup-slack-tests --lint
	scripts/test-injection --lint

guests: ## Rebuild the components that the binary embeds
	scripts/guest-bundle

freeze: ## Record this version's home, addons and interfaces in tests/frozen
	scripts/freeze-release

programs: ## Rebuild the programs that the binary embeds; ONLY="bash git" picks some
	scripts/program-bundle $(ONLY)

golden: ## Rewrite the golden prompt
	ALICE_REWRITE_GOLDEN=1 $(TEST) --test e2e _is_golden
