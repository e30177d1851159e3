import * as kubetier from "@kubetier/kubetier";

const network = new kubetier.Network("demo", {
    cidr: "10.20.0.0/16",
    zones: ["eu-west-1a", "eu-west-1b", "eu-west-1c"],
    nat: "perZone",
});

export const vpcId = network.vpcId;
