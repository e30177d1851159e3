#!/usr/bin/env bash
# Lays out what Talos expects in its root file system, in $1/talos/root. A machine boots this over the Debian root.
set -euo pipefail
tools=$1 root=$1/talos/root
rm -rf "$root"
mkdir -p "$root"
cd "$root"
mkdir -p system mnt opt/{cni/bin,containerd/{bin,lib}} \
  etc/{iscsi,nvme,containerd,cri/conf.d/hosts,kubernetes/manifests,cni/net.d,selinux/targeted/contexts/files} \
  usr/{bin,sbin,etc,share/spdx,lib/modules,libexec/{kubernetes,lab},local/lib/kubelet/credentialproviders}

cp "$tools/talos/bin/machined" usr/sbin/init
cp "$tools"/containers/containerd{,-shim-runc-v2} usr/bin/
cp "$tools/talos/bin/lab-runc" usr/bin/runc
cp "$tools/conda/bin/runc" usr/libexec/lab/
# Debian's libseccomp is too old for this runc.
install -D "$tools/conda/lib/libseccomp.so.2" "usr/lib/$(uname -m)-linux-gnu/libseccomp.so.2"
cp "$tools"/conda/lib/cni/{bridge,firewall,host-local,loopback,portmap} opt/cni/bin/
cp "$tools/talos/bin/lab-flannel" opt/cni/bin/flannel

cp "$tools/talos/etc/containerd.toml" etc/containerd/config.toml
cp "$tools/talos/etc/cri-containerd.toml" etc/cri/containerd.toml
cp "$tools/talos/etc/cri-plugin.part" etc/cri/conf.d/00-base.part
# machined mounts the files that it generates over these.
touch etc/{os-release,extensions.yaml,nfsmount.conf,machine-id,cri/conf.d/{cri.toml,01-registries.part,20-customization.part,base-spec.json}} \
  etc/{selinux/targeted/contexts/files/file_contexts,iscsi/initiatorname.iscsi,nvme/{hostid,hostnqn}}
printf true >usr/etc/in-container
