# shellcheck shell=bash
# Settings that shorten a build with empty caches. Source this before make to share Go's cache with .ci/run.

# Collecting garbage less often saves a fifth of the compiler's time. The limit keeps the largest packages within memory.
export GOGC=400 GOMEMLIMIT=4GiB
# Releases, the agent and Talos are built without cgo and with -trimpath. If all else is too, each package is compiled once.
export CGO_ENABLED=0
# No binary keeps its debug information. The linter runs go vet, which `go test` would repeat over every dependency.
GOFLAGS="$(go env GOFLAGS) -trimpath -gcflags=all=-dwarf=false -vet=off"
export GOFLAGS
