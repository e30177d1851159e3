// Package talosnode stands in for Talos on a lab machine. It serves the Talos API and acts on the machine config
// as Talos v1.12.6 does, running the real etcd, Kubernetes control plane and HAProxy.
// Source files named here are under internal/app/machined in Talos, unless they start with internal.
package talosnode

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"sync"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	talosversion "github.com/siderolabs/talos/pkg/machinery/version"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/kubetier/pulumi-kubetier/tests/talosnode/apid"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/disk"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/etcd"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/hostdns"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/kube"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/loop"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/platform"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/resources"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/spec"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/staticpod"
)

// Options describe the machine.
type Options struct {
	// Version and Arch are those of its image.
	Version, Arch string
	// State is the directory that is its disk. Tools holds the programs that it runs.
	State, Tools string
	Metadata     *platform.IMDS
}

// node is one boot of a machine.
type node struct {
	Options
	disk      *disk.Disk
	instance  platform.Metadata
	resources *resources.Store
	dns       *hostdns.Resolver
	etcd      *etcd.Service
	pods      staticpod.Runner
	// podsTask runs the static pods, and stops before the other services do.
	podsTask *loop.Task
	power    chan sequence

	machine       loop.Value[spec.Machine]
	stage         loop.Value[runtime.MachineStage]
	identity      loop.Value[*apid.Identity]
	endpoints     loop.Value[endpoints]
	kubeletUp     loop.Value[bool]
	kubeletClient loop.Value[*kube.Client]
	kubeNode      loop.Value[*corev1.Node]

	// applying orders changes of the config, and guards rollback.
	applying sync.Mutex
	rollback *time.Timer
}

// Run boots the machine and returns when it powers off or wants to reboot. The end of ctx is its power button.
func Run(ctx context.Context, options Options) (reboot bool, err error) {
	image, err := version.ParseSemantic(options.Version)
	if err != nil {
		return false, fmt.Errorf("--talos-version: %w", err)
	}
	// Talos's validators check Kubernetes versions against this one, and know no later minor than their own.
	if image.Minor() <= version.MustParseSemantic(talosversion.Tag).Minor() {
		talosversion.Tag = options.Version
	}
	net.DefaultResolver.PreferGo = true
	n := &node{Options: options, power: make(chan sequence, 1)}
	if n.disk, err = disk.Mount(options.State); errors.Is(err, disk.ErrWiped) {
		log.Print(err)
		<-ctx.Done()
		return false, nil
	} else if err != nil {
		return false, err
	}
	console, err := os.Create(n.disk.Path(consoleLog))
	if err != nil {
		return false, err
	}
	log.SetOutput(io.MultiWriter(console, os.Stderr))
	if n.resources, err = resources.New(ctx); err != nil {
		return false, err
	}
	if n.dns, err = hostdns.Start("/etc/resolv.conf"); err != nil {
		return false, err
	}
	log.Printf("Talos %s (stand-in) is booting", options.Version)
	cfg := n.acquire(ctx)
	if cfg == nil {
		return false, nil
	}
	return n.boot(ctx, cfg), nil
}

// acquire looks on the disk, then in the user data, then waits in maintenance mode. A config that is there but
// invalid stops it for good, with no API (pkg/controllers/config/acquire.go). It returns nil if ctx ends.
func (n *node) acquire(ctx context.Context) (cfg config.Provider) {
	loop.Retry(ctx, "platform", time.Second, func() (err error) {
		n.instance, err = n.Metadata.Metadata(ctx)
		return err
	})
	n.publishPlatform()
	loop.Retry(ctx, "config", 5*time.Second, func() error {
		data, err := n.disk.Config()
		if err == nil && data == nil {
			data, err = n.Metadata.UserData(ctx)
		}
		if err == nil && data == nil {
			data, err = n.maintenance(ctx)
		}
		if err != nil {
			return err
		}
		loaded, _, err := spec.Load(ctx, data, n.resources)
		if err == nil {
			cfg, err = loaded, n.persist(loaded)
		}
		return err
	})
	return cfg
}

// boot follows Boot in pkg/runtime/v1alpha1/v1alpha1_sequencer.go, and then waits to be told to stop.
func (n *node) boot(powerButton context.Context, cfg config.Provider) (reboot bool) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	n.etcd = &etcd.Service{Disk: n.disk, Tools: n.Tools, Machine: &n.machine, Endpoints: func() []string { return n.endpoints.Get().all() }}
	n.stage.Set(runtime.MachineStageBooting)
	n.activate(cfg)
	api := loop.Go(ctx, n.serveAPI)
	defer api.Stop()
	for _, run := range []func(context.Context){n.keepIdentity, n.findEndpoints, n.runKubePrism, n.publishStatus} {
		go run(ctx)
	}
	var failed <-chan time.Time
	files, err := cfg.Machine().Files()
	if err = errors.Join(err, n.disk.WriteUserFiles(files)); err != nil {
		log.Printf("writeUserFiles failed, rebooting in %s: %v", constants.FailurePauseTimeout, err)
		failed = time.After(constants.FailurePauseTimeout)
	} else {
		n.startServices(ctx)
	}
	for {
		var next sequence
		select {
		case next = <-n.power:
		case <-powerButton.Done():
			next = sequence{stage: runtime.MachineStageShuttingDown}
		case <-failed:
			next = sequence{stage: runtime.MachineStageRebooting, reboot: true}
		}
		if err := n.stop(powerButton, next); err != nil {
			log.Printf("%s failed: %v", next.stage, err)
			continue
		}
		return next.reboot
	}
}

func (n *node) startServices(ctx context.Context) {
	if n.machine.Get().IsControlPlane() {
		n.etcd.Start()
		go n.serveTrustd(ctx)
		go n.applyManifests(ctx)
	}
	n.podsTask = loop.Go(ctx, n.runStaticPods)
	go n.runKubelet(ctx)
	go n.markNode(ctx)
}

// activate makes cfg the running config.
func (n *node) activate(cfg config.Provider) {
	before, m := n.machine.Get(), spec.Machine{Provider: cfg, Instance: n.instance}
	hostname, fqdn := m.Hostname()
	hosts := "127.0.0.1 localhost\n::1 localhost\n"
	for _, addr := range m.Routed() {
		hosts += fmt.Sprintln(addr, fqdn, hostname)
	}
	var clusterDNS string
	if ips, err := cfg.Cluster().Network().DNSServiceIPs(); err == nil && len(ips) > 0 {
		clusterDNS = fmt.Sprintln("nameserver", ips[0])
	}
	err := errors.Join(
		unix.Sethostname([]byte(hostname)),
		n.disk.Write(staticpod.HostsFile, []byte(hosts), 0o644, 0),
		n.disk.Write(staticpod.ClusterResolvConf, []byte(clusterDNS), 0o644, 0),
		n.disk.Write(constants.PodResolvConfPath, n.dns.PodResolvConf(m), 0o644, 0),
	)
	if before.Provider != nil && m.IsControlPlane() &&
		spec.Digest(before.Cluster().Etcd().CA(), before.Hostnames()) != spec.Digest(m.Cluster().Etcd().CA(), m.Hostnames()) {
		err = errors.Join(err, n.etcd.WritePKI(m))
	}
	if err != nil {
		log.Printf("applying the config: %v", err)
	}
	log.Printf("config is active: %s %s, addresses %v", cfg.Machine().Type(), hostname, m.Addresses())
	n.publishConfig(m)
	n.machine.Set(m)
}
