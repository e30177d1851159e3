#!/usr/bin/env bash
# Builds the Debian root that lab machines boot from, in the directory $1.
# The lab also runs nft, ip, HAProxy and systemd-nspawn out of it, so the host needs none of them.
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
  iproute2 nftables haproxy >"$root.log" 2>&1 || { tail -n 20 "$root.log" >&2; exit 1; }
chroot "$work" apt-get clean
printf '127.0.0.1 localhost\n' >"$work/etc/hosts"
mv "$work" "$root"
