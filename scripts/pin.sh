#!/usr/bin/env bash
# Writes requirements/ from pyproject.toml. Needs uv. Arguments, such as --upgrade, go to it.
set -euo pipefail
cd "$(dirname "$0")/.."

pin() {
  uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 --generate-hashes \
    --no-annotate --custom-compile-command scripts/pin.sh --quiet "$@"
}

pin --group dev --output-file requirements/dev.txt "$@"
pin --group build --constraint requirements/dev.txt --output-file requirements/runtime.txt
