# Generated from components/ by `make generate`. Do not edit.
name: kubetier
version: 0.1.0
description: Talos Kubernetes on AWS, with etcd on machines of its own if you want it.
keywords:
  - pulumi
  - kind/component
  - aws
  - talos
  - kubernetes
  - etcd
config: {}
types:
  kubetier:index:Access:
    type: string
    enum:
      - value: public
      - value: private
  kubetier:index:AdmissionPlugins:
    description: AdmissionPlugins changes the API server's admission plugins. Names are checked against the Kubernetes version.
    properties:
      configuration:
        type: object
        additionalProperties:
          $ref: pulumi.json#/Any
        description: Configuration objects by plugin name, such as PodSecurity or EventRateLimit.
      disable:
        type: array
        items:
          type: string
        description: Default plugins to turn off.
      enable:
        type: array
        items:
          type: string
        description: Plugins to turn on, besides the defaults and NodeRestriction.
    type: object
  kubetier:index:AwsIntegration:
    description: AwsIntegration lets a cluster make load balancers and disks in AWS.
    properties:
      cloudController:
        type: boolean
        plain: true
        description: Whether the AWS cloud controller runs, which gives Services of type LoadBalancer theirs. A change replaces all Talos machines.
      defaultStorageClass:
        type: boolean
        description: Whether gp3 is the default StorageClass.
        default: true
      images:
        type: object
        additionalProperties:
          type: string
        description: Images to use in place of the pinned ones, by the last part of their names, such as cloud-controller-manager.
      volumes:
        type: boolean
        plain: true
        description: Whether the EBS CSI driver runs, with an encrypted StorageClass named gp3. It needs cloudController.
    type: object
  kubetier:index:CertificateAuthority:
    description: CertificateAuthority is a CA that you supply. It cannot change.
    properties:
      cert:
        type: string
        description: Its certificate in PEM, such as another tier's ref.clientCaCert.
      key:
        type: string
        description: Its key in PEM, such as another tier's ref.clientCaKey.
        secret: true
    type: object
    required:
      - cert
      - key
  kubetier:index:ClusterRef:
    description: ClusterRef joins a WorkerGroup to a ControlPlane. It holds join tokens, so it is secret, but no CA key.
    properties:
      anchor:
        type: string
        description: URN of a resource that is deleted only with the whole cluster.
      awsClusterId:
        type: string
        description: The cluster's name in AWS tags, if it runs the cloud controller.
      caCert:
        type: string
        description: Certificate of the Kubernetes CA, in PEM.
      clientCert:
        type: string
        description: A client certificate that may label, drain and delete Nodes, in PEM.
      clientKey:
        type: string
        description: Its key, in PEM.
        secret: true
      joinConfig:
        type: string
        description: A worker's machine config.
        secret: true
      kubernetesVersion:
        type: string
        description: The control plane's Kubernetes release.
      name:
        type: string
        description: Name of the cluster.
      network:
        $ref: '#/types/kubetier:index:NetworkRef'
        description: The cluster's network.
      server:
        type: string
        description: URL at which the deployer reaches the Kubernetes API. Whatever uses it waits until the control plane is up to date.
      talosCaCert:
        type: string
        description: Certificate of the Talos CA, in PEM.
      talosClientCert:
        type: string
        description: A read-only Talos client certificate, in PEM, with which `up` asks a worker why it has not joined.
      talosClientKey:
        type: string
        description: Its key, in PEM.
        secret: true
      talosVersion:
        type: string
        description: The control plane's Talos release.
      workerSecurityGroupId:
        type: string
        description: ID of the security group that all workers share. Except in a new cluster, whatever uses it waits until the control plane is up to date.
    type: object
    required:
      - name
      - talosVersion
      - kubernetesVersion
      - network
      - workerSecurityGroupId
      - joinConfig
      - server
      - caCert
      - clientCert
      - clientKey
      - anchor
  kubetier:index:Cni:
    type: string
    enum:
      - value: flannel
      - value: none
  kubetier:index:Disk:
    description: Disk is a machine's encrypted gp3 disk. A node's settings override its group's one by one.
    properties:
      iops:
        type: integer
        description: Provisioned IOPS, at most 500 per GiB. The default is 3000.
      kmsKeyArn:
        type: string
        description: ARN of the KMS key that encrypts the disk. The default is the account's key for EBS.
      size:
        type: integer
        description: Size in GiB, at least 10, or 11 for Talos. The default is 50.
      throughput:
        type: integer
        description: Throughput in MiB/s, at most a quarter of the IOPS. The default is 125.
    type: object
  kubetier:index:Drain:
    description: Drain says how a group's workers are emptied before they are terminated.
    properties:
      batchSize:
        type: integer
        description: How many of the group's workers are drained at once.
        default: 1
      deadline:
        type: string
        description: How long one worker's drain may take.
        default: 10m
      force:
        type: boolean
        description: Whether a worker is terminated at the deadline with pods still on it. Otherwise it stays, and `up` fails and names them.
        default: false
    type: object
  kubetier:index:EtcdAlarms:
    description: EtcdAlarms says whom the alarms tell.
    properties:
      actions:
        type: array
        items:
          type: string
        description: ARNs to notify when an alarm starts or ends, such as an SNS topic's.
    type: object
  kubetier:index:EtcdArchive:
    description: EtcdArchive is an etcd release archive.
    properties:
      sha256:
        type: object
        additionalProperties:
          type: string
        description: SHA-256 of the archive by architecture, amd64 or arm64.
      url:
        type: string
        description: URL of the archive, in which {version} and {arch} are filled in. The default is the official release.
    type: object
  kubetier:index:EtcdBackups:
    description: EtcdBackups says how snapshots are taken and kept.
    properties:
      bucket:
        type: string
        description: Name of a versioned bucket of your own. By default the tier makes one.
      deleteOnDestroy:
        type: boolean
        plain: true
        description: Whether `pulumi destroy` deletes the tier's own bucket with all the snapshots in it.
      disabled:
        type: boolean
        plain: true
        description: Turns snapshots off. The tier lets go of its own bucket as `pulumi destroy` would.
      interval:
        type: string
        description: Time between snapshots.
        default: 5m
      keepDaily:
        type: integer
        description: For how many days to keep each day's last snapshot.
        default: 30
      keepHourly:
        type: integer
        description: For how many hours to keep each hour's last snapshot.
        default: 24
      keepRecent:
        type: integer
        description: How many of the newest snapshots to keep.
        default: 12
      kmsKeyArn:
        type: string
        description: ARN of the KMS key that encrypts the bucket. The default is S3's own key.
      proceedOnFailure:
        type: boolean
        description: Whether a roll, shrink or restore goes on when the snapshot before it fails.
        default: false
      undeleteDays:
        type: integer
        description: For how many days the tier's own bucket can bring back a snapshot that was deleted or overwritten.
        default: 7
    type: object
  kubetier:index:EtcdMember:
    description: EtcdMember is one member of a tier.
    properties:
      address:
        type: string
        description: The address that works from adminCidrs.
      certificateExpires:
        type: string
        description: When the member's certificates expire.
      id:
        type: string
        description: etcd's member ID.
      instanceId:
        type: string
        description: ID of the EC2 instance.
      privateIp:
        type: string
        description: The address that the other machines use.
    type: object
    required:
      - id
      - instanceId
      - privateIp
      - address
      - certificateExpires
  kubetier:index:EtcdNode:
    description: EtcdNode is one member's machine.
    properties:
      disk:
        $ref: '#/types/kubetier:index:Disk'
        description: Overrides the tier's disk.
      image:
        type: string
        description: Overrides the tier's image.
      instanceType:
        type: string
        description: Overrides the tier's instance type.
      tags:
        type: object
        additionalProperties:
          type: string
        description: Tags for this machine, over the tier's.
      zone:
        type: string
        description: Availability zone, such as eu-west-1a.
    type: object
    required:
      - zone
  kubetier:index:EtcdRef:
    description: EtcdRef links a ControlPlane to an EtcdTier. It holds a CA key, so it is secret.
    properties:
      clientCaCert:
        type: string
        description: Certificate of the CA that members accept clients from, in PEM.
      clientCaKey:
        type: string
        description: Key of that CA, in PEM.
        secret: true
      clusterId:
        type: string
        description: etcd's cluster ID. Whatever uses it waits until every member votes.
      handover:
        type: string
        description: During a move, what the control plane needs to change the tier's members.
        secret: true
      hosts:
        type: array
        items:
          type: string
        description: DNS names that, together, resolve to every member at all times.
      move:
        type: string
        description: The tier's move, if it has one.
      securityGroupId:
        type: string
        description: ID of the members' security group.
    type: object
    required:
      - clusterId
      - securityGroupId
      - hosts
      - clientCaCert
      - clientCaKey
  kubetier:index:Move:
    type: string
    enum:
      - value: in
      - value: out
  kubetier:index:Nat:
    type: string
    enum:
      - value: single
      - value: perZone
  kubetier:index:NetworkRef:
    description: NetworkRef says where machines go. Take it from a Network, or write it for a VPC of your own.
    properties:
      cidr:
        type: string
        description: The VPC's address range.
      egressIps:
        type: array
        items:
          type: string
        description: Public addresses that the private subnets' traffic leaves from. A public load balancer must admit them.
      privateZoneId:
        type: string
        description: ID of a private Route53 zone that is attached to the VPC.
      privateZoneName:
        type: string
        description: Domain of that zone.
      subnets:
        type: object
        additionalProperties:
          $ref: '#/types/kubetier:index:ZoneSubnets'
        description: Subnets by availability zone.
      vpcId:
        type: string
        description: ID of the VPC, which must have DNS support and DNS host names on.
    type: object
    required:
      - vpcId
      - cidr
      - privateZoneId
      - privateZoneName
      - subnets
  kubetier:index:Pool:
    description: Pool makes a WorkerGroup an Auto Scaling group. Its size within the limits is left to the cluster autoscaler, or to you.
    properties:
      instanceRefresh:
        type: boolean
        description: Whether a change replaces the running machines, new before old and without a drain. Otherwise only new machines get it.
        default: true
      instanceTypes:
        type: array
        items:
          type: string
        description: EC2 instance types of one architecture, in order of preference. The default is the group's instanceType.
      maxSize:
        type: integer
        description: The most machines.
      minSize:
        type: integer
        description: The fewest machines, and the number that a new pool starts with.
      onDemandBase:
        type: integer
        description: How many machines are on demand even with spot.
        default: 0
      spot:
        type: boolean
        description: Whether the machines beyond onDemandBase are spot instances.
        default: false
      zones:
        type: array
        items:
          type: string
        description: Availability zones. The default is all of the network's.
    type: object
    required:
      - minSize
      - maxSize
  kubetier:index:PublicDNS:
    description: PublicDNS is a DNS record in a Route53 zone of yours.
    properties:
      name:
        type: string
        description: The record's full name, such as k8s.example.com.
      zoneId:
        type: string
        description: ID of the zone.
    type: object
    required:
      - zoneId
      - name
  kubetier:index:TalosMachine:
    description: TalosMachine says where one control-plane machine or worker is.
    properties:
      address:
        type: string
        description: 'The address that the deployer dials: the public one, if it has one.'
      instanceId:
        type: string
        description: ID of the EC2 instance.
      privateIp:
        type: string
        description: Its address in the VPC.
    type: object
    required:
      - instanceId
      - privateIp
      - address
  kubetier:index:TalosNode:
    description: TalosNode is one control-plane machine or worker. Its settings override its group's.
    properties:
      configPatches:
        type: array
        items:
          type: string
        description: Talos config patches, applied after the group's.
      disk:
        $ref: '#/types/kubetier:index:Disk'
        description: The machine's disk.
      image:
        type: string
        description: ID of an AMI.
      instanceType:
        type: string
        description: EC2 instance type.
      tags:
        type: object
        additionalProperties:
          type: string
        description: Tags on top of the group's.
      zone:
        type: string
        description: Availability zone, such as eu-west-1a.
    type: object
    required:
      - zone
  kubetier:index:ZoneSubnets:
    description: ZoneSubnets are the subnets of one availability zone.
    properties:
      privateId:
        type: string
        description: ID of a subnet that reaches the internet through NAT.
      publicId:
        type: string
        description: ID of a subnet with a route to an internet gateway. Needed for public access.
    type: object
    required:
      - privateId
resources:
  kubetier:index:ControlPlane:
    description: ControlPlane is a set of Talos control-plane machines behind a load balancer, with stacked etcd or linked to an EtcdTier.
    properties:
      awsClusterId:
        type: string
        description: With aws.cloudController, the ID in the tag kubernetes.io/cluster/ID, which every Node's machine must have.
      awsPolicy:
        type: string
        description: With aws.cloudController, the IAM policy that an instanceProfile of your own needs, in JSON.
      endpoint:
        type: string
        description: URL of the Kubernetes API, as in the kubeconfig.
      internalEndpoint:
        type: string
        description: URL at which nodes reach the API, in the private zone. It is also the service-account issuer.
      joinConfig:
        type: string
        description: A machine config for workers that you manage yourself.
        secret: true
      kubeconfig:
        type: string
        description: An administrator's kubeconfig. It lasts a year, and any `up` in its last four months renews it.
        secret: true
      machines:
        type: object
        additionalProperties:
          $ref: '#/types/kubetier:index:TalosMachine'
        description: The machines, by name.
      ref:
        $ref: '#/types/kubetier:index:ClusterRef'
        description: The value to pass as `cluster` to a WorkerGroup.
        secret: true
      secrets:
        type: string
        description: 'The cluster''s CAs and keys, in the form of talosctl''s secrets.yaml. Keep a copy: a backup is useless without them.'
        secret: true
      securityGroupId:
        type: string
        description: ID of the control-plane machines' security group.
      talosconfig:
        type: string
        description: An administrator's talosconfig, renewed in the same way.
        secret: true
      workerSecurityGroupId:
        type: string
        description: ID of the security group that all workers share.
    type: object
    required:
      - ref
      - kubeconfig
      - talosconfig
      - endpoint
      - internalEndpoint
      - secrets
      - joinConfig
      - securityGroupId
      - workerSecurityGroupId
      - awsClusterId
      - awsPolicy
      - machines
    inputProperties:
      access:
        $ref: '#/types/kubetier:index:Access'
        plain: true
        description: Whether the load balancer and the machines get public addresses. It cannot change.
        default: public
      adminCidrs:
        type: array
        items:
          type: string
        description: Address ranges that may reach the Kubernetes and Talos APIs. They must include the computer that runs Pulumi.
      admissionPlugins:
        $ref: '#/types/kubetier:index:AdmissionPlugins'
        description: Admission plugins to turn on, turn off and configure.
      allocateNodeCidrs:
        type: boolean
        description: Whether Kubernetes gives each node a part of podCidr. Flannel needs it.
        default: true
      allowScheduling:
        type: boolean
        description: Whether ordinary pods may run on the control-plane machines.
        default: false
      aws:
        $ref: '#/types/kubetier:index:AwsIntegration'
        plain: true
        description: Load balancers and disks from AWS.
      certSans:
        type: array
        items:
          type: string
        description: Further DNS names and addresses for the certificates of the Kubernetes and Talos APIs.
      cni:
        $ref: '#/types/kubetier:index:Cni'
        plain: true
        description: The pod network. With none, Cilium's ports are open between nodes, and `up` does not wait for them to be Ready.
        default: flannel
      configPatches:
        type: array
        items:
          type: string
        description: Talos config patches, strategic or RFC 6902, in YAML or JSON. They apply in place, one node at a time.
      deadline:
        type: string
        description: How long any one wait for a machine may take.
        default: 10m
      disk:
        $ref: '#/types/kubetier:index:Disk'
        description: The machines' disk.
      etcd:
        $ref: '#/types/kubetier:index:EtcdRef'
        description: The tier that holds the cluster's data. Without one, etcd is stacked on the control-plane machines.
      etcdLinkImage:
        type: string
        description: The HAProxy image of the link to the tier, for a mirror or a newer patch release of 3.2. It needs sh and Lua, as the official ones have. The default is docker.io/library/haproxy:3.2.26-alpine.
      eventsEtcd:
        $ref: '#/types/kubetier:index:EtcdRef'
        description: A second tier, for Events alone. Its clientCa must be the main tier's.
      extraManifests:
        type: array
        items:
          type: string
        description: URLs of manifests that Talos applies. It creates what is missing, and never updates or deletes.
      image:
        type: string
        description: ID of an AMI of the same Talos release, such as one from the Image Factory. The default is the official one.
      inlineManifests:
        type: object
        additionalProperties:
          type: string
        description: Manifests that Talos applies in the same way, as YAML by name.
      instanceProfile:
        type: string
        description: Name of an IAM instance profile for the machines. By default they have none, or with aws.cloudController one of their own.
      instanceType:
        type: string
        description: EC2 instance type. A change replaces the machines, one at a time.
        default: m7i.large
      kubeProxy:
        type: boolean
        description: Whether Talos installs kube-proxy. Turn it off for a CNI that replaces it.
        default: true
      kubernetesVersion:
        type: string
        description: Kubernetes release, such as 1.34.3. It moves up in place, one minor version at a time.
      name:
        type: string
        description: Name of the cluster, which is part of its endpoint and cannot change. The default is the component's name.
      network:
        $ref: '#/types/kubetier:index:NetworkRef'
        description: Where the machines go.
      nodeCidrMaskSize:
        type: integer
        description: Prefix length of each node's part of podCidr. It cannot change.
        default: 24
      nodes:
        type: object
        additionalProperties:
          $ref: '#/types/kubetier:index:TalosNode'
          plain: true
        plain: true
        description: The machines, by name. The name is the identity.
      podCidr:
        type: string
        description: Address range of pods. It cannot change.
        default: 10.244.0.0/16
      publicDns:
        $ref: '#/types/kubetier:index:PublicDNS'
        description: A record for the load balancer in a zone of yours. The kubeconfig and the talosconfig then use it.
      secrets:
        type: string
        description: The cluster's CAs and keys, in the form of talosctl's secrets.yaml. By default new ones are made. They cannot change.
        secret: true
      securityGroupIds:
        type: array
        items:
          type: string
        description: IDs of further security groups for the machines.
      serviceCidr:
        type: string
        description: Address range of services, /12 or smaller. It cannot change.
        default: 10.96.0.0/12
      stickiness:
        type: boolean
        description: Whether the load balancer keeps sending a client address to the same API server. With public access, all workers behind one NAT gateway have one address, and so share a server.
        default: false
      tags:
        type: object
        additionalProperties:
          type: string
        description: Tags for every AWS resource.
      talosVersion:
        type: string
        description: Talos release, such as v1.12.6. A change replaces the machines, one at a time.
    requiredInputs:
      - talosVersion
      - kubernetesVersion
      - adminCidrs
      - network
      - nodes
    isComponent: true
  kubetier:index:EtcdTier:
    description: EtcdTier is etcd on machines of its own. Changing its arguments and running `pulumi up` grows, shrinks, upgrades, heals or restores it.
    properties:
      backupLocation:
        type: string
        description: The S3 folder that holds the snapshots, or nothing when backups are off.
      caCert:
        type: string
        description: Certificate of the CA that clients verify members with, in PEM.
      caExpires:
        type: string
        description: When the CAs expire.
      clientCert:
        type: string
        description: A client certificate, in PEM.
      clientCertExpires:
        type: string
        description: When the client certificate expires.
      clientKey:
        type: string
        description: Key of that certificate, in PEM.
        secret: true
      clusterId:
        type: string
        description: etcd's cluster ID. Only a restore changes it.
      discoveryDomain:
        type: string
        description: Domain of the SRV records, for etcdctl's --discovery-srv.
      endpoints:
        type: array
        items:
          type: string
        description: Client URLs that work from adminCidrs. They change when members are replaced.
      internalEndpoints:
        type: array
        items:
          type: string
        description: Client URLs for use inside the VPC. They never change, and together reach a member throughout a roll.
      members:
        type: object
        additionalProperties:
          $ref: '#/types/kubetier:index:EtcdMember'
        description: The members, by key.
      ref:
        $ref: '#/types/kubetier:index:EtcdRef'
        description: The value to pass as `etcd` to a ControlPlane.
        secret: true
      securityGroupId:
        type: string
        description: ID of the members' security group.
    type: object
    required:
      - ref
      - clusterId
      - endpoints
      - internalEndpoints
      - discoveryDomain
      - caCert
      - clientCert
      - clientKey
      - clientCertExpires
      - caExpires
      - members
      - securityGroupId
      - backupLocation
    inputProperties:
      access:
        $ref: '#/types/kubetier:index:Access'
        plain: true
        description: Whether machines get public addresses, which cannot change later. With private, Pulumi needs a route to the VPC, or a proxy.
        default: public
      adminCidrs:
        type: array
        items:
          type: string
        description: Address ranges that may reach etcd, such as 203.0.113.0/24. They must include whatever runs Pulumi.
      alarms:
        $ref: '#/types/kubetier:index:EtcdAlarms'
        description: CloudWatch alarms for a stale backup, a missing member and a database near its quota. There are none unless this is set.
      archive:
        $ref: '#/types/kubetier:index:EtcdArchive'
        description: Where etcd is downloaded from, for a mirror or a release whose checksum is not built in.
      backups:
        $ref: '#/types/kubetier:index:EtcdBackups'
        plain: true
        description: Snapshots to S3. They are on unless turned off here.
      certificateDays:
        type: integer
        description: How many days certificates last. Any `pulumi up` in the second half of that renews them in place.
        default: 1825
      clientCa:
        $ref: '#/types/kubetier:index:CertificateAuthority'
        description: The CA for the members' and clients' certificates. By default the tier makes one. A tier for Events needs the main tier's.
      clientCidrs:
        type: array
        items:
          type: string
        description: Address ranges inside the VPC from which clients of your own may reach etcd.
      deadline:
        type: string
        description: How long one membership change may take, including the boot of its machine.
        default: 15m
      defragmentMib:
        type: integer
        description: A member defragments when that frees this many MiB and a quarter of its file. 0 turns it off.
        default: 100
      disk:
        $ref: '#/types/kubetier:index:Disk'
        description: The disk, which holds the data.
      extraArgs:
        type: object
        additionalProperties:
          type: string
        description: etcd's tuning flags, such as election-timeout, without dashes in front.
      image:
        type: string
        description: ID of an image with cloud-init and systemd. By default a machine launches with the newest Amazon Linux 2023, and keeps it.
      instanceType:
        type: string
        description: EC2 instance type. A Graviton type runs arm64.
        default: m7i.large
      loadBalancer:
        type: boolean
        plain: true
        description: Whether to put an internal network load balancer in front of the members.
      monitoringSecurityGroupId:
        type: string
        description: ID of a security group that may read the members' metrics, on port 2381.
      move:
        $ref: '#/types/kubetier:index:Move'
        plain: true
        description: Moves a live cluster's data from its control-plane machines to this new tier (in), or back to them (out). Either replaces those machines.
      name:
        type: string
        description: 'Name of the tier in DNS and in tags: up to 32 lower-case letters, digits and hyphens. The default is the resource''s name.'
      network:
        $ref: '#/types/kubetier:index:NetworkRef'
        description: Where the machines go.
      nodes:
        type: object
        additionalProperties:
          $ref: '#/types/kubetier:index:EtcdNode'
          plain: true
        plain: true
        description: The members, by a name of your choice. Use 1, 3, 5 or 7.
      quotaMib:
        type: integer
        description: Size in MiB at which the database refuses writes. Raising it brings a full database back.
        default: 2048
      restoreFrom:
        type: string
        description: 'Replaces all data, once for each new value: latest, a snapshot''s name, s3://bucket/folder/latest, or survivor. Add #2 to use a value again.'
      retrySpread:
        type: string
        description: The longest pause between two tries. Each pause is random, from half of it up.
        default: 200ms
      tags:
        type: object
        additionalProperties:
          type: string
        description: Tags for every AWS resource.
      version:
        type: string
        description: etcd release, such as 3.6.14. Changing it upgrades the members one at a time.
    requiredInputs:
      - network
      - version
      - nodes
      - adminCidrs
    isComponent: true
  kubetier:index:Network:
    description: Network is a VPC with public and private subnets, NAT and a private DNS zone.
    properties:
      privateSubnetIds:
        type: object
        additionalProperties:
          type: string
        description: IDs of the private subnets, by zone.
      privateZoneId:
        type: string
        description: ID of the private Route53 zone.
      publicSubnetIds:
        type: object
        additionalProperties:
          type: string
        description: IDs of the public subnets, by zone.
      ref:
        $ref: '#/types/kubetier:index:NetworkRef'
        description: The value to pass as `network` to the other components.
      vpcId:
        type: string
        description: ID of the VPC.
    type: object
    required:
      - ref
      - vpcId
      - privateZoneId
      - publicSubnetIds
      - privateSubnetIds
    inputProperties:
      cidr:
        type: string
        description: The VPC's address range, from /16 to /21.
        default: 10.0.0.0/16
      domain:
        type: string
        description: Domain of the private Route53 zone.
        default: kubetier.internal
      nat:
        $ref: '#/types/kubetier:index:Nat'
        plain: true
        description: Whether the zones share one NAT gateway, or each has its own and so outlives the loss of another. With public access, workers reach the API through it.
        default: single
      tags:
        type: object
        additionalProperties:
          type: string
        description: Tags for every AWS resource.
      zones:
        type: array
        items:
          type: string
          plain: true
        plain: true
        description: Availability zones, such as eu-west-1a. Each gets a public and a private subnet, whose ranges follow from its letter.
    requiredInputs:
      - zones
    isComponent: true
  kubetier:index:WorkerGroup:
    description: WorkerGroup is a set of Talos workers with the same settings. A cluster can have any number of groups.
    properties:
      machines:
        type: object
        additionalProperties:
          $ref: '#/types/kubetier:index:TalosMachine'
        description: The machines, by name.
      nodeNames:
        type: object
        additionalProperties:
          type: string
        description: The names of their Kubernetes Nodes, by name.
      poolName:
        type: string
        description: Name of a pool's Auto Scaling group. A pool lists no machines.
    type: object
    required:
      - machines
      - nodeNames
      - poolName
    inputProperties:
      cluster:
        $ref: '#/types/kubetier:index:ClusterRef'
        description: The cluster to join.
        secret: true
      configPatches:
        type: array
        items:
          type: string
        description: Talos config patches, strategic or RFC 6902, in YAML or JSON. They end up in user data, so a change replaces the machines.
      deadline:
        type: string
        description: How long a new worker may take to join.
        default: 10m
      disk:
        $ref: '#/types/kubetier:index:Disk'
        description: The machines' disk.
      drain:
        $ref: '#/types/kubetier:index:Drain'
        description: How workers leave.
      image:
        type: string
        description: ID of an AMI of the same Talos release, such as one from the Image Factory. The default is the official one.
      instanceProfile:
        type: string
        description: Name of an IAM instance profile for the machines. By default they have none.
      instanceType:
        type: string
        description: EC2 instance type, amd64 or arm64.
        default: m7i.large
      kubernetesVersion:
        type: string
        description: The kubelets' release, at most three minor versions behind the control plane's, which is the default.
      labels:
        type: object
        additionalProperties:
          type: string
        description: Node labels. Those that a kubelet may not set, such as node-role.kubernetes.io/*, are set through the API.
      name:
        type: string
        description: Name of the group, which its Nodes carry in the label kubetier/group. The default is the component's name.
      nodes:
        type: object
        additionalProperties:
          $ref: '#/types/kubetier:index:TalosNode'
          plain: true
        plain: true
        description: The machines, by name. The name is the identity.
      pool:
        $ref: '#/types/kubetier:index:Pool'
        description: An Auto Scaling group, in place of nodes.
      securityGroupIds:
        type: array
        items:
          type: string
        description: IDs of further security groups for the machines.
      tags:
        type: object
        additionalProperties:
          type: string
        description: Tags for every AWS resource.
      taints:
        type: array
        items:
          type: string
        description: Node taints, each as key=value:Effect or key:Effect.
      talosVersion:
        type: string
        description: Talos release. The default is the control plane's; set it to upgrade this group at another time.
    requiredInputs:
      - cluster
    isComponent: true
