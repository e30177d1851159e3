"""An etcd cluster for any client, with no Kubernetes."""

import pulumi
import pulumi_kubetier as kubetier

config = pulumi.Config()
zones: list[str] = config.require_object("zones")

network = kubetier.Network("store", zones=zones)
etcd = kubetier.EtcdTier(
    "store",
    network=network.ref,
    version="3.6.14",
    archive=config.get_object("etcdMirror"),
    admin_cidrs=config.require_object("adminCidrs"),
    nodes={zone[-1]: kubetier.EtcdNodeArgs(zone=zone) for zone in zones},
)

# What etcdctl takes as --endpoints, --cacert, --cert and --key.
pulumi.export("etcdEndpoints", etcd.endpoints)
pulumi.export("etcdCaCert", etcd.ca_cert)
pulumi.export("etcdClientCert", etcd.client_cert)
pulumi.export("etcdClientKey", etcd.client_key)
