package components

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/kubetier/pulumi-kubetier/internal/inputs"
)

// ControlPlaneArgs are the inputs of a ControlPlane.
type ControlPlaneArgs struct {
	// Name of the cluster, which is part of its endpoint and cannot change. The default is the component's name.
	Name pulumi.StringInput `pulumi:"name,optional"`
	// Talos release, such as v1.12.6. A change replaces the machines, one at a time.
	TalosVersion pulumi.StringInput `pulumi:"talosVersion"`
	// Kubernetes release, such as 1.34.3. It moves up in place, one minor version at a time.
	KubernetesVersion pulumi.StringInput `pulumi:"kubernetesVersion"`
	// Whether the load balancer and the machines get public addresses. It cannot change.
	Access string `pulumi:"access,optional" default:"public" enum:"Access:public,private"`
	// Address ranges that may reach the Kubernetes and Talos APIs. They must include the computer that runs Pulumi.
	AdminCidrs pulumi.StringArrayInput `pulumi:"adminCidrs"`
	// Where the machines go.
	Network *NetworkRef `pulumi:"network"`
	// The tier that holds the cluster's data. Without one, etcd is stacked on the control-plane machines.
	Etcd *EtcdRef `pulumi:"etcd,optional"`
	// A second tier, for Events alone. Its clientCa must be the main tier's.
	EventsEtcd *EtcdRef `pulumi:"eventsEtcd,optional"`
	// The HAProxy image of the link to the tier, for a mirror or a newer patch release of 3.2. It needs sh and Lua, as the
	// official ones have. The default is docker.io/library/haproxy:3.2.26-alpine.
	EtcdLinkImage pulumi.StringInput `pulumi:"etcdLinkImage,optional"`
	// The machines, by name. The name is the identity.
	Nodes map[string]TalosNode `pulumi:"nodes"`

	// EC2 instance type. A change replaces the machines, one at a time.
	InstanceType pulumi.StringInput `pulumi:"instanceType,optional" default:"m7i.large"`
	// The machines' disk.
	Disk *Disk `pulumi:"disk,optional"`
	// ID of an AMI of the same Talos release, such as one from the Image Factory. The default is the official one.
	Image pulumi.StringInput `pulumi:"image,optional"`
	// Name of an IAM instance profile for the machines. By default they have none, or with aws.cloudController one of their own.
	InstanceProfile pulumi.StringInput `pulumi:"instanceProfile,optional"`
	// IDs of further security groups for the machines.
	SecurityGroupIDs pulumi.StringArrayInput `pulumi:"securityGroupIds,optional"`
	// Tags for every AWS resource.
	Tags pulumi.StringMapInput `pulumi:"tags,optional"`

	// Address range of pods. It cannot change.
	PodCidr pulumi.StringInput `pulumi:"podCidr,optional" default:"10.244.0.0/16"`
	// Address range of services, /12 or smaller. It cannot change.
	ServiceCidr pulumi.StringInput `pulumi:"serviceCidr,optional" default:"10.96.0.0/12"`
	// Whether Kubernetes gives each node a part of podCidr. Flannel needs it.
	AllocateNodeCidrs pulumi.BoolInput `pulumi:"allocateNodeCidrs,optional" default:"true"`
	// Prefix length of each node's part of podCidr. It cannot change.
	NodeCidrMaskSize pulumi.IntInput `pulumi:"nodeCidrMaskSize,optional" default:"24"`
	// The pod network. With none, Cilium's ports are open between nodes, and `up` does not wait for them to be Ready.
	Cni string `pulumi:"cni,optional" default:"flannel" enum:"Cni:flannel,none"`
	// Whether Talos installs kube-proxy. Turn it off for a CNI that replaces it.
	KubeProxy pulumi.BoolInput `pulumi:"kubeProxy,optional" default:"true"`
	// Whether ordinary pods may run on the control-plane machines.
	AllowScheduling pulumi.BoolInput `pulumi:"allowScheduling,optional" default:"false"`

	// Further DNS names and addresses for the certificates of the Kubernetes and Talos APIs.
	CertSans pulumi.StringArrayInput `pulumi:"certSans,optional"`
	// A record for the load balancer in a zone of yours. The kubeconfig and the talosconfig then use it.
	PublicDNS *PublicDNS `pulumi:"publicDns,optional"`
	// Whether the load balancer keeps sending a client address to the same API server. With public access, all workers
	// behind one NAT gateway have one address, and so share a server.
	Stickiness pulumi.BoolInput `pulumi:"stickiness,optional" default:"false"`

	// Load balancers and disks from AWS.
	Aws *AwsIntegration `pulumi:"aws,optional"`
	// Admission plugins to turn on, turn off and configure.
	AdmissionPlugins *AdmissionPlugins `pulumi:"admissionPlugins,optional"`
	// URLs of manifests that Talos applies. It creates what is missing, and never updates or deletes.
	ExtraManifests pulumi.StringArrayInput `pulumi:"extraManifests,optional"`
	// Manifests that Talos applies in the same way, as YAML by name.
	InlineManifests pulumi.StringMapInput `pulumi:"inlineManifests,optional"`
	// Talos config patches, strategic or RFC 6902, in YAML or JSON. They apply in place, one node at a time.
	ConfigPatches pulumi.StringArrayInput `pulumi:"configPatches,optional" document:"true"`
	// The cluster's CAs and keys, in the form of talosctl's secrets.yaml. By default new ones are made. They cannot change.
	Secrets pulumi.StringInput `pulumi:"secrets,optional" secret:"true"`
	// How long any one wait for a machine may take.
	Deadline pulumi.StringInput `pulumi:"deadline,optional" default:"10m"`
}

// TalosNode is one control-plane machine or worker. Its settings override its group's.
type TalosNode struct {
	// Availability zone, such as eu-west-1a.
	Zone pulumi.StringInput `pulumi:"zone"`
	// EC2 instance type.
	InstanceType pulumi.StringInput `pulumi:"instanceType,optional"`
	// The machine's disk.
	Disk *Disk `pulumi:"disk,optional"`
	// ID of an AMI.
	Image pulumi.StringInput `pulumi:"image,optional"`
	// Tags on top of the group's.
	Tags pulumi.StringMapInput `pulumi:"tags,optional"`
	// Talos config patches, applied after the group's.
	ConfigPatches pulumi.StringArrayInput `pulumi:"configPatches,optional" document:"true"`
}

// PublicDNS is a DNS record in a Route53 zone of yours.
type PublicDNS struct {
	// ID of the zone.
	ZoneID pulumi.StringInput `pulumi:"zoneId"`
	// The record's full name, such as k8s.example.com.
	Name pulumi.StringInput `pulumi:"name"`
}

// AdmissionPlugins changes the API server's admission plugins. Names are checked against the Kubernetes version.
type AdmissionPlugins struct {
	// Plugins to turn on, besides the defaults and NodeRestriction.
	Enable pulumi.StringArrayInput `pulumi:"enable,optional"`
	// Default plugins to turn off.
	Disable pulumi.StringArrayInput `pulumi:"disable,optional"`
	// Configuration objects by plugin name, such as PodSecurity or EventRateLimit.
	Configuration pulumi.MapInput `pulumi:"configuration,optional"`
}

// ClusterRef joins a WorkerGroup to a ControlPlane. It holds join tokens, so it is secret, but no CA key.
type ClusterRef struct {
	// Name of the cluster.
	Name pulumi.StringInput `pulumi:"name"`
	// The control plane's Talos release.
	TalosVersion pulumi.StringInput `pulumi:"talosVersion"`
	// The control plane's Kubernetes release.
	KubernetesVersion pulumi.StringInput `pulumi:"kubernetesVersion"`
	// The cluster's network.
	Network *NetworkRef `pulumi:"network"`
	// ID of the security group that all workers share. Except in a new cluster, whatever uses it waits until the control plane is up to date.
	WorkerSecurityGroupID pulumi.StringInput `pulumi:"workerSecurityGroupId"`
	// A worker's machine config.
	JoinConfig pulumi.StringInput `pulumi:"joinConfig" secret:"true"`
	// URL at which the deployer reaches the Kubernetes API. Whatever uses it waits until the control plane is up to date.
	Server pulumi.StringInput `pulumi:"server"`
	// Certificate of the Kubernetes CA, in PEM.
	CaCert pulumi.StringInput `pulumi:"caCert"`
	// A client certificate that may label, drain and delete Nodes, in PEM.
	ClientCert pulumi.StringInput `pulumi:"clientCert"`
	// Its key, in PEM.
	ClientKey pulumi.StringInput `pulumi:"clientKey" secret:"true"`
	// Certificate of the Talos CA, in PEM.
	TalosCaCert pulumi.StringInput `pulumi:"talosCaCert,optional"`
	// A read-only Talos client certificate, in PEM, with which `up` asks a worker why it has not joined.
	TalosClientCert pulumi.StringInput `pulumi:"talosClientCert,optional"`
	// Its key, in PEM.
	TalosClientKey pulumi.StringInput `pulumi:"talosClientKey,optional" secret:"true"`
	// The cluster's name in AWS tags, if it runs the cloud controller.
	AwsClusterID pulumi.StringInput `pulumi:"awsClusterId,optional"`
	// URN of a resource that is deleted only with the whole cluster.
	Anchor pulumi.StringInput `pulumi:"anchor"`
}

// Output returns the value to export from a stack; ReadClusterRef reads it back.
func (c *ClusterRef) Output(ctx *pulumi.Context) pulumi.MapOutput { return inputs.Pack(ctx, c) }

// ReadClusterRef reads a ClusterRef that another stack exported.
func ReadClusterRef(ctx *pulumi.Context, exported pulumi.Input) (*ClusterRef, error) {
	return readRef[ClusterRef](ctx, "ClusterRef", exported)
}
