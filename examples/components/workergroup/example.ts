import * as kubetier from "@kubetier/kubetier";

const network = new kubetier.Network("demo", { zones: ["eu-west-1a", "eu-west-1b", "eu-west-1c"] });
const controlPlane = new kubetier.ControlPlane("demo", {
    network: network.ref,
    talosVersion: "v1.12.6",
    kubernetesVersion: "1.34.3",
    adminCidrs: ["203.0.113.0/24"], // Must include the computer that runs Pulumi.
    aws: { cloudController: true }, // A pool needs it, to delete the Nodes of terminated machines.
    nodes: {
        a: { zone: "eu-west-1a" },
    },
});

new kubetier.WorkerGroup("general", {
    cluster: controlPlane.ref,
    instanceType: "m7i.xlarge",
    nodes: {
        a: { zone: "eu-west-1a" },
        b: { zone: "eu-west-1b" },
    },
});
new kubetier.WorkerGroup("batch", {
    cluster: controlPlane.ref,
    pool: { minSize: 1, maxSize: 10, spot: true },
    taints: ["workload=batch:NoSchedule"],
});

export const kubeconfig = controlPlane.kubeconfig;
