package policy

// ClusterTag is the key of the tag by which AWS controllers know a cluster's resources.
func ClusterTag(clusterID string) string { return "kubernetes.io/cluster/" + clusterID }

// ControlPlane returns the policy of control-plane machines, where the cloud controller and the volume controller run.
func ControlPlane(clusterID string, volumes bool) string {
	statements := cloudController()
	if volumes {
		statements = append(statements, volumeController(clusterID)...)
	}
	return Document(statements...)
}

// cloudController follows docs/prerequisites.md in k8s.io/cloud-provider-aws. It leaves out routes, which are off, and
// volumes, Auto Scaling and KMS, which the code no longer calls; it adds the target group attributes, which it does.
func cloudController() []Statement {
	ec2 := prefixed("ec2:",
		"DescribeAvailabilityZones", "DescribeInstances", "DescribeInstanceTopology", "DescribeRegions", "DescribeRouteTables",
		"DescribeSecurityGroups", "DescribeSubnets", "DescribeVpcs",
		"CreateSecurityGroup", "DeleteSecurityGroup", "AuthorizeSecurityGroupIngress", "RevokeSecurityGroupIngress")
	balancers := prefixed("elasticloadbalancing:",
		"DescribeListeners", "DescribeLoadBalancerAttributes", "DescribeLoadBalancerPolicies", "DescribeLoadBalancers",
		"DescribeTargetGroupAttributes", "DescribeTargetGroups", "DescribeTargetHealth",
		"AddTags", "CreateLoadBalancer", "DeleteLoadBalancer", "ModifyLoadBalancerAttributes",
		// Classic load balancers.
		"ApplySecurityGroupsToLoadBalancer", "AttachLoadBalancerToSubnets", "DetachLoadBalancerFromSubnets", "ConfigureHealthCheck",
		"CreateLoadBalancerListeners", "DeleteLoadBalancerListeners", "CreateLoadBalancerPolicy",
		"SetLoadBalancerPoliciesForBackendServer", "SetLoadBalancerPoliciesOfListener",
		"RegisterInstancesWithLoadBalancer", "DeregisterInstancesFromLoadBalancer",
		// Network load balancers.
		"CreateListener", "DeleteListener", "ModifyListener", "CreateTargetGroup", "DeleteTargetGroup", "ModifyTargetGroup",
		"ModifyTargetGroupAttributes", "RegisterTargets", "DeregisterTargets")
	return []Statement{
		Allow("*", ec2...),
		Allow(ec2ARN("security-group"), "ec2:CreateTags"),
		Allow("*", balancers...),
		Allow("*", "iam:CreateServiceLinkedRole").When("StringEquals", "iam:AWSServiceName", "elasticloadbalancing.amazonaws.com"),
	}
}

// volumeController follows docs/example-iam-policy.json in aws-ebs-csi-driver, without snapshots. It can delete only
// the volumes that it made for this cluster, and attach only to this cluster's machines.
func volumeController(clusterID string) []Statement {
	tag, volume := ClusterTag(clusterID), ec2ARN("volume")
	return []Statement{
		Allow("*", "ec2:DescribeTags", "ec2:DescribeVolumes", "ec2:DescribeVolumesModifications", "ec2:DescribeVolumeStatus"),
		Allow(volume, "ec2:CreateVolume").When("StringEquals", "aws:RequestTag/"+tag, "owned"),
		Allow(volume, "ec2:CreateTags").When("StringEquals", "ec2:CreateAction", "CreateVolume"),
		Allow(volume, "ec2:DeleteVolume").When("StringEquals", "ec2:ResourceTag/"+tag, "owned"),
		Allow(volume, "ec2:AttachVolume", "ec2:DetachVolume", "ec2:ModifyVolume"),
		Allow(ec2ARN("instance"), "ec2:AttachVolume", "ec2:DetachVolume").When("StringLike", "ec2:ResourceTag/"+tag, "*"),
	}
}

func ec2ARN(kind string) string { return "arn:*:ec2:*:*:" + kind + "/*" }

func prefixed(prefix string, actions ...string) []string {
	for i := range actions {
		actions[i] = prefix + actions[i]
	}
	return actions
}
