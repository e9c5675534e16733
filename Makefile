# `make run` needs only cargo. The test targets install the rest in the user's cache, without root.

BINARY := $(or $(CARGO_TARGET_DIR),target)/debug/alice
TEST := cargo test --locked --workspace

.PHONY: help run kill test test-model test-languages lint guests golden test-tools

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1|/p' Makefile | awk -F'|' '{ printf "  make %-16s%s\n", $$1, $$2 }'

run: ## Build and start alpha-Alice; ARGS="--port 3003" passes flags
	cargo build --locked --workspace
	@exec $(BINARY) run --home alpha-config $(ARGS)

kill: ## Engage her kill switch, with the binary that `make run` built
	@test -x $(BINARY) || cargo build --locked --workspace
	@$(BINARY) kill --home alpha-config

test: test-tools ## Run the tests of both workspaces
	scripts/guest-bundle --check
	scripts/guest-cargo test --locked --workspace
	$(TEST) --no-fail-fast

test-tools:
	scripts/test-guests
	scripts/setup-mcp-interop
	scripts/telegram-test-api

test-model: ## Run the main job on the starter model (downloads 3.4 GB)
	$(TEST) --test e2e real_model:: -- --ignored --nocapture

test-languages: ## Build every world in Python and JavaScript, and run a Python addon
	scripts/check-worlds
	scripts/test-guest-python
	$(TEST) --test guests python:: -- --ignored

lint: ## Check the format and run clippy, on both workspaces and all tests
	cargo fmt --all --check
	scripts/guest-cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	scripts/guest-cargo clippy --locked --workspace --all-targets -- -D warnings

guests: ## Rebuild the components that the binary embeds
	scripts/guest-bundle

golden: ## Rewrite the golden prompt and docs/tools.md
	ALICE_REWRITE_GOLDEN=1 $(TEST) --test e2e golden::
