#!/usr/bin/env bash
# Set up .venv, then lint, type-check and run the quick tests. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."

python3 -m venv .venv
.venv/bin/pip install --quiet --disable-pip-version-check --editable ".[dev]"
.venv/bin/ruff check
.venv/bin/ruff format --check
.venv/bin/lint-imports --no-cache
.venv/bin/mypy
.venv/bin/pytest --numprocesses 2 --dist loadfile "$@"
