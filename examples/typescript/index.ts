import * as kubetier from "@kubetier/kubetier";
import * as pulumi from "@pulumi/pulumi";

const config = new pulumi.Config();
const adminCidrs = config.requireObject<string[]>("adminCidrs");
const zones = config.requireObject<string[]>("zones");
const nodes = Object.fromEntries(zones.map((zone) => [zone.slice(-1), { zone }]));

const network = new kubetier.Network("demo", { zones });
const etcd = new kubetier.EtcdTier("demo", {
    network: network.ref,
    version: "3.6.14",
    archive: config.getObject("etcdMirror"),
    adminCidrs,
    nodes,
});
const controlPlane = new kubetier.ControlPlane("demo", {
    network: network.ref,
    etcd: etcd.ref,
    talosVersion: "v1.12.6",
    kubernetesVersion: "1.34.3",
    adminCidrs,
    nodes,
});
new kubetier.WorkerGroup("general", { cluster: controlPlane.ref, nodes });

export const kubeconfig = controlPlane.kubeconfig;
export const talosconfig = controlPlane.talosconfig;
