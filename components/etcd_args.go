package components

import "github.com/pulumi/pulumi/sdk/v3/go/pulumi"

// EtcdTierArgs are the inputs of an EtcdTier.
type EtcdTierArgs struct {
	// Name of the tier in DNS and in tags: up to 32 lower-case letters, digits and hyphens. The default is the resource's name.
	Name pulumi.StringInput `pulumi:"name,optional"`
	// Where the machines go.
	Network *NetworkRef `pulumi:"network"`
	// etcd release, such as 3.6.14. Changing it upgrades the members one at a time.
	Version pulumi.StringInput `pulumi:"version"`
	// The members, by a name of your choice. Use 1, 3, 5 or 7.
	Nodes map[string]EtcdNode `pulumi:"nodes"`
	// Address ranges that may reach etcd, such as 203.0.113.0/24. They must include whatever runs Pulumi.
	AdminCidrs pulumi.StringArrayInput `pulumi:"adminCidrs"`
	// Whether machines get public addresses, which cannot change later. With private, Pulumi needs a route to the VPC, or a proxy.
	Access string `pulumi:"access,optional" default:"public" enum:"Access:public,private"`
	// EC2 instance type. A Graviton type runs arm64.
	InstanceType pulumi.StringInput `pulumi:"instanceType,optional" default:"m7i.large"`
	// The disk, which holds the data.
	Disk *Disk `pulumi:"disk,optional"`
	// ID of an image with cloud-init and systemd. By default a machine launches with the newest Amazon Linux 2023, and keeps it.
	Image pulumi.StringInput `pulumi:"image,optional"`
	// Where etcd is downloaded from, for a mirror or a release whose checksum is not built in.
	Archive *EtcdArchive `pulumi:"archive,optional"`
	// etcd's tuning flags, such as election-timeout, without dashes in front.
	ExtraArgs pulumi.StringMapInput `pulumi:"extraArgs,optional"`
	// Size in MiB at which the database refuses writes. Raising it brings a full database back.
	QuotaMib pulumi.IntInput `pulumi:"quotaMib,optional" default:"2048"`
	// A member defragments when that frees this many MiB and a quarter of its file. 0 turns it off.
	DefragmentMib pulumi.IntInput `pulumi:"defragmentMib,optional" default:"100"`
	// Whether to put an internal network load balancer in front of the members.
	LoadBalancer bool `pulumi:"loadBalancer,optional"`
	// Address ranges inside the VPC from which clients of your own may reach etcd.
	ClientCidrs pulumi.StringArrayInput `pulumi:"clientCidrs,optional"`
	// ID of a security group that may read the members' metrics, on port 2381.
	MonitoringSecurityGroupID pulumi.StringInput `pulumi:"monitoringSecurityGroupId,optional"`
	// Snapshots to S3. They are on unless turned off here.
	Backups *EtcdBackups `pulumi:"backups,optional"`
	// Replaces all data, once for each new value: latest, a snapshot's name, s3://bucket/folder/latest, or survivor. Add #2 to use a value again.
	RestoreFrom pulumi.StringInput `pulumi:"restoreFrom,optional"`
	// Moves a live cluster's data from its control-plane machines to this new tier (in), or back to them (out). Either replaces those machines.
	Move string `pulumi:"move,optional" enum:"Move:in,out"`
	// The CA for the members' and clients' certificates. By default the tier makes one. A tier for Events needs the main tier's.
	ClientCa *CertificateAuthority `pulumi:"clientCa,optional"`
	// CloudWatch alarms for a stale backup, a missing member and a database near its quota. There are none unless this is set.
	Alarms *EtcdAlarms `pulumi:"alarms,optional"`
	// How many days certificates last. Any `pulumi up` in the second half of that renews them in place.
	CertificateDays pulumi.IntInput `pulumi:"certificateDays,optional" default:"1825"`
	// How long one membership change may take, including the boot of its machine.
	Deadline pulumi.StringInput `pulumi:"deadline,optional" default:"15m"`
	// The longest pause between two tries. Each pause is random, from half of it up.
	RetrySpread pulumi.StringInput `pulumi:"retrySpread,optional" default:"200ms"`
	// Tags for every AWS resource.
	Tags pulumi.StringMapInput `pulumi:"tags,optional"`
}

// EtcdNode is one member's machine.
type EtcdNode struct {
	// Availability zone, such as eu-west-1a.
	Zone pulumi.StringInput `pulumi:"zone"`
	// Overrides the tier's instance type.
	InstanceType pulumi.StringInput `pulumi:"instanceType,optional"`
	// Overrides the tier's disk.
	Disk *Disk `pulumi:"disk,optional"`
	// Overrides the tier's image.
	Image pulumi.StringInput `pulumi:"image,optional"`
	// Tags for this machine, over the tier's.
	Tags pulumi.StringMapInput `pulumi:"tags,optional"`
}

// CertificateAuthority is a CA that you supply. It cannot change.
type CertificateAuthority struct {
	// Its certificate in PEM, such as another tier's ref.clientCaCert.
	Cert pulumi.StringInput `pulumi:"cert"`
	// Its key in PEM, such as another tier's ref.clientCaKey.
	Key pulumi.StringInput `pulumi:"key" secret:"true"`
}

// EtcdArchive is an etcd release archive.
type EtcdArchive struct {
	// URL of the archive, in which {version} and {arch} are filled in. The default is the official release.
	URL pulumi.StringInput `pulumi:"url,optional"`
	// SHA-256 of the archive by architecture, amd64 or arm64.
	Sha256 pulumi.StringMapInput `pulumi:"sha256,optional"`
}

// EtcdBackups says how snapshots are taken and kept.
type EtcdBackups struct {
	// Turns snapshots off. The tier lets go of its own bucket as `pulumi destroy` would.
	Disabled bool `pulumi:"disabled,optional"`
	// Name of a versioned bucket of your own. By default the tier makes one.
	Bucket pulumi.StringInput `pulumi:"bucket,optional"`
	// ARN of the KMS key that encrypts the bucket. The default is S3's own key.
	KmsKeyArn pulumi.StringInput `pulumi:"kmsKeyArn,optional"`
	// Whether a roll, shrink or restore goes on when the snapshot before it fails.
	ProceedOnFailure pulumi.BoolInput `pulumi:"proceedOnFailure,optional" default:"false"`
	// Whether `pulumi destroy` deletes the tier's own bucket with all the snapshots in it.
	DeleteOnDestroy bool `pulumi:"deleteOnDestroy,optional"`
	// Time between snapshots.
	Interval pulumi.StringInput `pulumi:"interval,optional" default:"5m"`
	// How many of the newest snapshots to keep.
	KeepRecent pulumi.IntInput `pulumi:"keepRecent,optional" default:"12"`
	// For how many hours to keep each hour's last snapshot.
	KeepHourly pulumi.IntInput `pulumi:"keepHourly,optional" default:"24"`
	// For how many days to keep each day's last snapshot.
	KeepDaily pulumi.IntInput `pulumi:"keepDaily,optional" default:"30"`
	// For how many days the tier's own bucket can bring back a snapshot that was deleted or overwritten.
	UndeleteDays pulumi.IntInput `pulumi:"undeleteDays,optional" default:"7"`
}

// EtcdAlarms says whom the alarms tell.
type EtcdAlarms struct {
	// ARNs to notify when an alarm starts or ends, such as an SNS topic's.
	Actions pulumi.StringArrayInput `pulumi:"actions,optional"`
}
