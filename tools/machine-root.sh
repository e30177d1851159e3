#!/usr/bin/env bash
# Builds the Debian root that lab machines boot from, in the directory $1.
# The lab also runs nft and systemd-nspawn out of it, so the host needs neither, and fills container images from it.
set -euo pipefail
root=$1
mirror=${DEBIAN_MIRROR:-http://deb.debian.org/debian}
work=$root.partial
rm -rf "$work" "$root"
mkdir -p "$work"

if ! command -v debootstrap >/dev/null; then
  if ! command -v apt-get >/dev/null; then
    echo "The lab needs debootstrap to build its machine image. Install it with your package manager." >&2
    exit 1
  fi
  unpacked=$root.debootstrap
  mkdir -p "$unpacked"
  (cd "$unpacked" && { apt-get download -qq debootstrap || { apt-get update -qq && apt-get download -qq debootstrap; }; } && dpkg -x debootstrap_*.deb .)
  export DEBOOTSTRAP_DIR=$unpacked/usr/share/debootstrap PATH=$unpacked/usr/sbin:$PATH
fi

debootstrap --variant=minbase bookworm "$work" "$mirror" | grep -E '^I: (Retrieving InRelease|Unpacking the base|Base system)'
# apt inside the root reaches the mirror the way the host does.
cp /etc/hosts "$work/etc/hosts"
printf '#!/bin/sh\nexit 101\n' >"$work/usr/sbin/policy-rc.d"
chmod +x "$work/usr/sbin/policy-rc.d"
echo force-unsafe-io >"$work/etc/dpkg/dpkg.cfg.d/unsafe-io"
# debootstrap's --include cannot resolve cloud-init.
DEBIAN_FRONTEND=noninteractive chroot "$work" apt-get install -y -qq --no-install-recommends \
  systemd systemd-sysv systemd-container dbus cloud-init curl ca-certificates openssl jq \
  iproute2 nftables iptables busybox-static >"$root.log" 2>&1 || { tail -n 20 "$root.log" >&2; exit 1; }
chroot "$work" apt-get clean
# Only Debian 14 has HAProxy 3.2. It is unpacked in a root of its own, with the newer libraries that it needs.
chroot "$work" sh -es "$mirror" >>"$root.log" 2>&1 <<'SH' || { tail -n 20 "$root.log" >&2; exit 1; }
cd "$(mktemp -d)"
mkdir -p lists/partial archives/partial
echo "deb $1 forky main" >sources.list
apt="apt-get -qq -o Dir::Etc::SourceList=$PWD/sources.list -o Dir::State::Lists=$PWD/lists -o Dir::State::Status=/dev/null -o Dir::Cache=$PWD"
# This suite's index lapses after a week, and a mirror may be older. Its signature is still checked.
apt="$apt -o Acquire::Check-Valid-Until=false"
$apt update
$apt install -y --download-only --no-install-recommends haproxy
for package in archives/*.deb; do dpkg -x "$package" /opt/haproxy; done
rm -rf "$PWD" /opt/haproxy/usr/share
SH
printf '127.0.0.1 localhost\n' >"$work/etc/hosts"
mv "$work" "$root"
