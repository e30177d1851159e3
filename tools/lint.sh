#!/usr/bin/env bash
# Lints and vets every Go module and shell script. Generated code is only compiled.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD
export PATH=$root/.tools/linters/bin:$PATH
# Cached findings hold absolute paths. In another checkout they would escape their nolint comments and fail the run.
GOLANGCI_LINT_CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/golangci-lint-$(cksum <<<"$root" | cut -d' ' -f1)
export GOLANGCI_LINT_CACHE

git ls-files '*.sh' .ci/run | xargs shellcheck
for module in . kubetiertest tests tests/plugins tools/generate; do
  echo "Linting $module"
  (cd "$module" && golangci-lint run --config "$root/.golangci.yml" ./...)
done
