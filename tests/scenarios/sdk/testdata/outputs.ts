// Known, secret and unknown Outputs, inside a node map.
import * as kubetier from "@kubetier/kubetier";
import * as pulumi from "@pulumi/pulumi";

const network = new kubetier.Network("demo", { zones: ["eu-west-1a"] });
new kubetier.ControlPlane("demo", {
    network: network.ref,
    talosVersion: pulumi.output("v1.12.6"),
    kubernetesVersion: "1.34.3",
    adminCidrs: [pulumi.output("203.0.113.0/24")],
    nodes: {
        known: { zone: pulumi.output("eu-west-1a"), instanceType: pulumi.output("m7i.xlarge") },
        secret: { zone: "eu-west-1a", tags: { owner: pulumi.secret("do-not-show") } },
        unknown: { zone: "eu-west-1a", image: network.vpcId.apply(() => "ami-0123456789abcdef0") },
    },
});
