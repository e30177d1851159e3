// Package etcd runs the real etcd as Talos does on a control-plane machine.
// Source files named here are under internal/app/machined/pkg in Talos, unless they start with internal.
package etcd

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"sync"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/config/machine"
	"github.com/siderolabs/talos/pkg/machinery/constants"

	"github.com/kubetier/pulumi-kubetier/tests/talosnode/container"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/disk"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/loop"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/pki"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/spec"
)

// LogFile is where etcd's output goes on the machine.
const LogFile = "/var/log/etcd.log"

// Status is the service's state, under Talos's names.
type Status struct {
	// State is empty until the service starts, then Preparing, Running, Waiting, Failed or Finished.
	State   string
	Healthy bool
	Message string
}

// Service is the machine's etcd.
type Service struct {
	Disk    *disk.Disk
	Tools   string
	Machine *loop.Value[spec.Machine]
	// Endpoints returns the known hosts of the control plane.
	Endpoints func() []string
	Status    loop.Value[Status]

	mu       sync.Mutex
	task     *loop.Task
	memberID loop.Value[uint64]
}

// ErrNotEmpty refuses a bootstrap.
var ErrNotEmpty = errors.New("etcd data directory is not empty")

// Start starts the service, which waits to join a cluster if it has no data.
func (s *Service) Start() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.start(s.Machine.Get().Machine().Type() == machine.TypeInit)
}

// Bootstrap founds a cluster, unless this member has data (BootstrapEtcd in system/services/etcd.go).
// Like Talos, it does not ask whether another machine has founded one.
func (s *Service) Bootstrap() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.Disk.IsEmpty(constants.EtcdDataPath) {
		return ErrNotEmpty
	}
	s.task.Stop()
	if !s.Disk.IsEmpty(constants.EtcdDataPath) {
		return fmt.Errorf("etcd was stopped, and by then %v", ErrNotEmpty)
	}
	s.start(true)
	return nil
}

// Stop stops the service.
func (s *Service) Stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.task.Stop()
}

func (s *Service) start(bootstrap bool) {
	s.Status.Set(Status{State: "Preparing"})
	s.task = loop.Go(context.Background(), func(ctx context.Context) {
		if err := s.run(ctx, bootstrap); ctx.Err() == nil {
			log.Printf("etcd: failed: %v", err)
			s.Status.Set(Status{State: "Failed", Message: err.Error()})
			return
		}
		s.Status.Set(Status{State: "Finished"})
	})
}

// run fixes the flags once: a later change of the config reaches etcd at the next boot.
func (s *Service) run(ctx context.Context, bootstrap bool) error {
	m := s.Machine.Get()
	image, err := container.Pull(s.Tools, m.Cluster().Etcd().Image())
	if err != nil {
		return err
	}
	if err := s.WritePKI(m); err != nil {
		return err
	}
	var learner uint64
	args, err := Args(m, Start{
		Empty: s.Disk.IsEmpty(constants.EtcdDataPath), Bootstrap: bootstrap,
		Join: func(name string, peerURLs []string) (initial string, err error) {
			initial, learner, err = s.join(ctx, name, peerURLs)
			return initial, err
		},
	})
	if err != nil {
		return err
	}
	if learner != 0 {
		go s.promote(ctx, learner)
	}
	process := container.Spec{
		Image: image, Args: args.Command("/usr/local/bin/etcd"), WorkingDir: "/", UID: constants.EtcdUserID, GID: constants.EtcdUserID,
		Scratch: s.Disk.Path("/tmp"), Log: s.Disk.Path(LogFile),
		Mounts: []container.Mount{
			{Source: s.Disk.Path(constants.EtcdPKIPath), Target: constants.EtcdPKIPath, ReadOnly: true},
			{Source: s.Disk.Path(constants.EtcdDataPath), Target: constants.EtcdDataPath},
			{Source: s.Disk.Path("/system/etc/hosts"), Target: "/etc/hosts", ReadOnly: true},
			{Source: s.Disk.Path(constants.PodResolvConfPath), Target: "/etc/resolv.conf", ReadOnly: true},
		},
	}
	console := loop.Complainer{Name: "etcd"}
	for live := true; live; live = loop.Sleep(ctx, 5*time.Second) {
		log.Print("etcd: starting")
		s.Status.Set(Status{State: "Running"})
		health := loop.Go(ctx, s.checkHealth)
		err := container.Run(ctx, process, 10*time.Second)
		health.Stop()
		if ctx.Err() == nil {
			console.Report(err)
			s.Status.Set(Status{State: "Waiting", Message: fmt.Sprint("going to restart forever: ", err)})
		}
	}
	return nil
}

// checkHealth makes a read that needs a quorum (ValidateQuorum in internal/pkg/etcd/etcd.go).
func (s *Service) checkHealth(ctx context.Context) {
	for pause := time.Second; loop.Sleep(ctx, pause); {
		status := Status{State: "Running", Healthy: true}
		pause = 20 * time.Second
		if err := s.Local(ctx, 15*time.Second, func(ctx context.Context, client *Client) error {
			response, err := client.Get(ctx, "health")
			if err == nil {
				s.memberID.Set(response.Header.MemberId)
			}
			return err
		}); err != nil {
			status, pause = Status{State: "Running", Message: err.Error()}, time.Second
		}
		if status != s.Status.Get() && ctx.Err() == nil {
			log.Printf("etcd: healthy: %t %s", status.Healthy, status.Message)
			s.Status.Set(status)
		}
	}
}

// WritePKI issues etcd's certificates (internal/pkg/etcd/certs.go).
func (s *Service) WritePKI(m spec.Machine) error {
	ca := m.Cluster().Etcd().CA()
	if ca == nil {
		return errors.New("missing cluster.etcdCA secret")
	}
	hostname, _ := m.Hostname()
	names := slices.Concat(m.Hostnames(), pki.Strings(m.Addresses()))
	files := map[string][]byte{constants.EtcdCACert: ca.Crt}
	for file, request := range map[string]pki.Request{
		"server": {CommonName: hostname, Names: slices.Concat(names, []string{"localhost", "127.0.0.1", "::1"}), Server: true, Client: true},
		"peer":   {CommonName: hostname, Names: names, Server: true, Client: true},
		"admin":  {CommonName: "talos", Client: true},
	} {
		pair, err := pki.Issue(ca, request)
		if err != nil {
			return err
		}
		files[constants.EtcdPKIPath+"/"+file+".crt"], files[constants.EtcdPKIPath+"/"+file+".key"] = pair.Crt, pair.Key
	}
	var err error
	for name, content := range files {
		err = errors.Join(err, s.Disk.Write(name, content, 0o400, constants.EtcdUserID))
	}
	return err
}
