import pulumi
import pulumi_kubetier as kubetier

network = kubetier.Network("demo", zones=["eu-west-1a", "eu-west-1b", "eu-west-1c"])
etcd = kubetier.EtcdTier(
    "demo",
    network=network.ref,
    version="3.6.14",
    admin_cidrs=["203.0.113.0/24"],  # Must include the computer that runs Pulumi.
    nodes={
        "a": {"zone": "eu-west-1a"},
        "b": {"zone": "eu-west-1b"},
        "c": {"zone": "eu-west-1c"},
    },
)

# etcdctl takes these as --endpoints, --cacert, --cert and --key.
pulumi.export("endpoints", etcd.endpoints)
pulumi.export("caCert", etcd.ca_cert)
pulumi.export("clientCert", etcd.client_cert)
pulumi.export("clientKey", etcd.client_key)
