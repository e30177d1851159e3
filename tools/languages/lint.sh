#!/usr/bin/env bash
# Lints and type-checks the TypeScript and Python that people write. Run by `make lint-languages`.
set -euo pipefail

tools=$PWD/.tools/languages
export PATH="$tools/bin:$tools/node_modules/.bin:$PATH"

sources() { git ls-files --cached --others --exclude-standard -- "$1" ':!sdk/'; }

mapfile -t python < <(sources '*.py')
status=0
ruff check --quiet --output-format concise "${python[@]}" || status=1
# One folder at a time, since every Pulumi program is a __main__.py. The SDK is read for its types only.
for folder in $(dirname "${python[@]}" | sort -u); do
	MYPYPATH=sdk/python mypy --config-file tools/languages/mypy.ini --no-error-summary "$folder"/*.py || status=1
done

# Node finds packages in the folders above a file, so the TypeScript is checked in a copy beside them.
work=$(mktemp -d "$tools/lint.XXXXXX")
trap 'rm -rf "$work"' EXIT
mapfile -t typescript < <(sources '*.ts')
cp --parents "${typescript[@]}" "$work"
cp tools/languages/eslint.config.mjs "$work"
mkdir -p "$work/node_modules/@kubetier"
cp -r sdk/nodejs "$work/node_modules/@kubetier/kubetier"
cd "$work"
eslint "${typescript[@]}" || status=1
tsc --strict --noEmit --skipLibCheck --target es2022 --module nodenext "${typescript[@]}" || status=1
exit $status
