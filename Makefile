# PG_CONFIG chooses the server, as in `make PG_CONFIG=/usr/lib/postgresql/17/bin/pg_config`.
# docs/development.md describes every target.

BENCHMARKS := $(addprefix bench-,speed scoring accuracy agreement fusion paper scale soak)

.NOTPARALLEL:
.PHONY: all install uninstall setup setup-python demo test test-on lint package clean $(BENCHMARKS)

all:
	scripts/build

install: all
	scripts/install

uninstall:
	scripts/install --remove

package: all
	scripts/package

setup:
	scripts/setup

setup-python:
	scripts/setup python

demo: setup all
	@scripts/demo

test: setup-python all
	scripts/cargo test --locked
	RSCRIPT=$$(scripts/rscript) scripts/python test -m pytest $(ARGS)

# Passing PG_CONFIG on the command line overrides one that this make was given there.
test-on:
	scripts/with-postgres '$(MAJOR)' sh -c '$(MAKE) test PG_CONFIG="$$PG_CONFIG"'

lint:
	scripts/setup python lint
	scripts/cargo fmt --check
	scripts/cargo --pg clippy --locked --all-targets -- -D warnings
	shellcheck --external-sources scripts/* .ci/run
	scripts/python lint -m ruff check
	scripts/python lint -m ruff format --check
	scripts/python lint -m mypy

$(BENCHMARKS): bench-%: setup-python all
	RSCRIPT=$$(scripts/rscript --install) scripts/python bench -m bench.$* $(ARGS)

clean:
	scripts/demo stop
	rm -rf build dist target .mypy_cache .pytest_cache .ruff_cache
