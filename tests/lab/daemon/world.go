package daemon

import (
	"errors"
	"log"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/kubetier/pulumi-kubetier/tests/lab/balancer"
	"github.com/kubetier/pulumi-kubetier/tests/lab/cgroup"
	"github.com/kubetier/pulumi-kubetier/tests/lab/control"
	"github.com/kubetier/pulumi-kubetier/tests/lab/fabric"
	"github.com/kubetier/pulumi-kubetier/tests/lab/machine"
	"github.com/kubetier/pulumi-kubetier/tests/lab/model"
	"github.com/kubetier/pulumi-kubetier/tests/lab/moto"
	"github.com/kubetier/pulumi-kubetier/tests/lab/registry"
)

// world is everything that stands for the AWS account.
type world struct {
	checkout, dir string
	group         cgroup.Group
	balancers     *balancer.Set
	registry      *registry.Server
	lacks         lacks
	wake          chan struct{}
	routed        atomic.Bool

	// reading keeps an older snapshot from replacing a newer one.
	reading sync.Mutex
	cloud   atomic.Pointer[model.Cloud]

	mu         sync.Mutex
	applied    *model.Cloud
	fabric     *fabric.Fabric
	machines   map[string]*running
	off        map[string]bool
	partitions []control.Partition
}

type running struct {
	*machine.Machine
	reboots int
}

// refresh reads the account again, and has follow act on it.
func (w *world) refresh() error {
	w.reading.Lock()
	defer w.reading.Unlock()
	cloud, err := moto.Snapshot()
	if err != nil {
		return err
	}
	w.cloud.Store(cloud)
	select {
	case w.wake <- struct{}{}:
	default:
	}
	return nil
}

func (w *world) follow() {
	for range w.wake {
		if err := w.change(nil); err != nil {
			log.Printf("lab: %v", err)
		}
	}
}

// change runs edit, if there is one, under the lock, and returns when the world is up to date.
func (w *world) change(edit func() error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if edit != nil {
		if err := edit(); err != nil {
			return err
		}
	} else if w.applied == w.cloud.Load() {
		return nil
	}
	return w.reconcile()
}

func (w *world) reconcile() error {
	cloud := w.cloud.Load()
	hosts := cloud.Interfaces()
	maps.DeleteFunc(w.off, func(id string, _ bool) bool { return cloud.Instances[id].State != "running" })
	maps.DeleteFunc(hosts, func(id string, _ model.Interface) bool { return w.off[id] })

	err := errors.Join(
		// A machine that AWS stops still closes its connections. One that loses power does not.
		w.kill(func(id string, m *running) bool {
			return cloud.Instances[id].State != "running" || cloud.Instances[id].Reboots != m.reboots
		}),
		w.fabric.Apply(fabric.State{Cloud: cloud, Hosts: hosts, Partitions: w.partitions, DeployerRouted: w.routed.Load()}),
		w.kill(func(id string, _ *running) bool { return w.off[id] }),
		w.balancers.Apply(cloud),
		w.start(cloud),
	)
	if w.applied = nil; err == nil {
		w.applied = cloud
	}
	return err
}

func (w *world) kill(doomed func(id string, m *running) bool) (err error) {
	for id, m := range w.machines {
		if doomed(id, m) {
			err = errors.Join(err, m.Kill())
			delete(w.machines, id)
		}
	}
	return err
}

func (w *world) start(cloud *model.Cloud) (err error) {
	for id, instance := range cloud.Instances {
		if instance.State == "terminated" {
			err = errors.Join(err, machine.RemoveDisk(w.dir, id))
		}
		if instance.State != "running" || w.off[id] || w.machines[id] != nil {
			continue
		}
		if version := instance.Image.TalosVersion; version != "" && machine.CheckTalos(version) != nil {
			w.lacks.add(machine.CheckTalos(version))
		}
		m, startErr := machine.Start(machine.Spec{
			Checkout: w.checkout, LabDir: w.dir, Instance: instance, Resolver: cloud.VPCOf(instance.Interface).Resolver(),
			Group: w.group.Child(id), RegistryCA: w.registry.CA,
		}, func() { reportHalt(instance) })
		if err = errors.Join(err, startErr); startErr == nil {
			w.machines[id] = &running{m, instance.Reboots}
		}
	}
	return err
}

// reportHalt does what EC2 does when a guest powers off.
func reportHalt(instance model.Instance) {
	stop := control.Query{Region: instance.Region, Service: "ec2", Action: "StopInstances", Params: map[string]string{"InstanceId.1": instance.ID}}
	if _, err := stop.Do(); err != nil {
		log.Printf("machine: %s powered off: %v", instance.ID, err)
	}
}
