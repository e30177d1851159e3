#!/usr/bin/env bash
# Builds containerd, its shim, flanneld and CoreDNS into the directory $1.
set -euo pipefail
out=$1 flannel=github.com/flannel-io/flannel
rm -rf "$out"
mkdir -p "$out"
cp -r "$(dirname "$0")" "$out/build"
cd "$out/build"
go mod download $flannel
cp -r --no-preserve=mode "$(go list -m -f '{{.Dir}}' $flannel)" flannel
go mod edit -replace $flannel=./flannel
# Talos uses the VXLAN backend. The UDP one needs cgo, with which nothing that machined's build compiled could be used again.
sed -i '\|/pkg/backend/udp"|d' flannel/main.go
CGO_ENABLED=0 go build -trimpath -tags grpcnotrace,no_btrfs,no_devmapper,no_zfs,no_aufs -ldflags '-s -w' -o "$out/" tool ./coredns
cd "$out" && rm -rf build
