import * as kubetier from "@kubetier/kubetier";

const network = new kubetier.Network("demo", { zones: ["eu-west-1a", "eu-west-1b", "eu-west-1c"] });
const etcd = new kubetier.EtcdTier("demo", {
    network: network.ref,
    version: "3.6.14",
    adminCidrs: ["203.0.113.0/24"], // Must include the computer that runs Pulumi.
    nodes: {
        a: { zone: "eu-west-1a" },
        b: { zone: "eu-west-1b" },
        c: { zone: "eu-west-1c" },
    },
});

// etcdctl takes these as --endpoints, --cacert, --cert and --key.
export const endpoints = etcd.endpoints;
export const caCert = etcd.caCert;
export const clientCert = etcd.clientCert;
export const clientKey = etcd.clientKey;
