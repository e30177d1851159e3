import * as kubetier from "@kubetier/kubetier";

const adminCidrs = ["203.0.113.0/24"]; // Must include the computer that runs Pulumi.

const network = new kubetier.Network("demo", { zones: ["eu-west-1a", "eu-west-1b", "eu-west-1c"] });
const etcd = new kubetier.EtcdTier("demo", {
    network: network.ref,
    version: "3.6.14",
    adminCidrs,
    nodes: {
        a: { zone: "eu-west-1a" },
        b: { zone: "eu-west-1b" },
        c: { zone: "eu-west-1c" },
    },
});
const controlPlane = new kubetier.ControlPlane("demo", {
    network: network.ref,
    etcd: etcd.ref, // Without this, etcd runs on the control-plane machines.
    talosVersion: "v1.12.6",
    kubernetesVersion: "1.34.3",
    adminCidrs,
    nodes: {
        a: { zone: "eu-west-1a" },
        b: { zone: "eu-west-1b" },
    },
});

export const kubeconfig = controlPlane.kubeconfig;
export const talosconfig = controlPlane.talosconfig;
