package policy

// ClusterTag is the key of the tag by which AWS controllers know a cluster's resources.
func ClusterTag(clusterID string) string { return "kubernetes.io/cluster/" + clusterID }

// ControlPlane returns the policy of control-plane machines, where the cloud controller and the volume controller run.
func ControlPlane(clusterID string, volumes bool) string {
	statements := cloudController(clusterID)
	if volumes {
		statements = append(statements, volumeController(clusterID)...)
	}
	return Document(statements...)
}

// cloudController follows docs/prerequisites.md in k8s.io/cloud-provider-aws. It leaves out routes, which are off, and
// volumes, Auto Scaling and KMS, which the code no longer calls; it adds the target group attributes, which it does.
func cloudController(clusterID string) []Statement {
	ec2 := prefixed("ec2:",
		"DescribeAvailabilityZones", "DescribeInstances", "DescribeInstanceTopology", "DescribeRegions", "DescribeRouteTables",
		"DescribeSecurityGroups", "DescribeSubnets", "DescribeVpcs",
		"CreateSecurityGroup", "DeleteSecurityGroup", "AuthorizeSecurityGroupIngress", "RevokeSecurityGroupIngress")
	reads := prefixed("elasticloadbalancing:",
		"DescribeListeners", "DescribeLoadBalancerAttributes", "DescribeLoadBalancerPolicies", "DescribeLoadBalancers",
		"DescribeTargetGroupAttributes", "DescribeTargetGroups", "DescribeTargetHealth")
	changes := prefixed("elasticloadbalancing:",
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
		Allow("*", append(reads, changes...)...),
		// The controller finds a load balancer by its Service's UID, and checks no tag. So a cluster that was restored from
		// another's backup would take over that one's load balancers, and delete them on destroy.
		{
			Effect: "Deny", Action: changes, Resource: []string{"arn:*:elasticloadbalancing:*:*:*"},
			Condition: map[string]map[string]any{"Null": {
				"aws:ResourceTag/kubernetes.io/service-name": "false", "aws:ResourceTag/" + ClusterTag(clusterID): "true",
			}},
		},
		Allow("*", "iam:CreateServiceLinkedRole").When("StringEquals", "iam:AWSServiceName", "elasticloadbalancing.amazonaws.com"),
	}
}

// volumeController follows docs/example-iam-policy.json in aws-ebs-csi-driver, without snapshots. It can delete only
// the volumes that it made for this cluster, and attach only to this cluster's machines.
func volumeController(clusterID string) []Statement {
	tag, volume := ClusterTag(clusterID), ec2ARN("volume")
	return []Statement{
		Allow("*", "ec2:DescribeTags", "ec2:DescribeVolumes", "ec2:DescribeVolumesModifications", "ec2:DescribeVolumeStatus"),
		Allow(volume, "ec2:CreateVolume", "ec2:CopyVolumes").When("StringEquals", "aws:RequestTag/"+tag, "owned"),
		// The source of a clone.
		Allow(volume, "ec2:CopyVolumes").When("StringEquals", "ec2:ResourceTag/"+tag, "owned"),
		// The driver learns a type's most IOPS from a dry run with this tag alone. Refused, it caps volumes at old limits.
		Allow(volume, "ec2:CreateVolume").When("StringEquals", "aws:RequestTag/CSIVolumeName", "IopsLimitDryRun"),
		Allow(volume, "ec2:CreateTags").When("StringEquals", "ec2:CreateAction", []string{"CreateVolume", "CopyVolumes"}),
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
