#!/usr/bin/env bash
# Builds Talos's machined into $1/bin, and copies Talos's containerd settings to $1/etc.
# The edits below are all that the lab changes in Talos. docs/lab.md lists them too.
set -euo pipefail
out=$1 module=github.com/siderolabs/talos
here=$(cd "$(dirname "$0")" && pwd)
rm -rf "$out/build"
mkdir -p "$out"/{bin,etc,build}
cd "$out/build"
cp "$here"/go.{mod,sum} .
go mod download $module
cp -r --no-preserve=mode "$(go list -m -f '{{.Dir}}' $module)" talos
go mod edit -replace $module=./talos

# edit FILE SCRIPT fails when the sed script changes nothing, as it may in another release.
edit() {
  local file=talos/internal/app/machined/pkg/$1
  sed -i.before "$2" "$file"
  if cmp -s "$file.before" "$file"; then
    echo "$0: '$2' no longer matches $1" >&2
    exit 1
  fi
}

# Container mode runs on the AWS platform, so it reads user data and its identity from the metadata service.
edit runtime/v1alpha1/platform/platform.go 's/return newPlatform("container")/return newPlatform("aws")/'
edit runtime/v1alpha1/platform/aws/aws.go 's/runtime.ModeCloud/runtime.ModeContainer/'
# Container mode may reboot and power off.
edit runtime/mode.go 's/uint64(Reboot|Shutdown|/uint64(/'
# The default resolver is the VPC's, which DHCP gives on EC2, and never a public one.
edit controllers/network/resolver_config.go 's/constants.DefaultPrimaryResolver), .*}/os.Getenv("LAB_RESOLVER"))}/'
edit controllers/network/resolver_config.go 's|".*/machinery/constants"|"os"|'
# The only built-in CA is the one that signs for the lab's registry.
edit controllers/secrets/trusted_roots.go 's/contents := .*/contents := []byte(os.Getenv("LAB_CA"))/'
edit controllers/secrets/trusted_roots.go 's/^import (/& "os";/'

# With -trimpath, Go's cache serves every checkout.
CGO_ENABLED=0 go build -trimpath -tags tcell_minimal,grpcnotrace -ldflags '-s -w' -o "$out/bin/" tool
cp talos/hack/{containerd.toml,cri-containerd.toml,cri-plugin.part} "$out/etc/"
cd "$out" && rm -rf build
