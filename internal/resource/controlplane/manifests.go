package controlplane

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/kube/manifests"
	"github.com/kubetier/pulumi-kubetier/internal/resource/announce"
	"github.com/kubetier/pulumi-kubetier/internal/retry"
	talosconfig "github.com/kubetier/pulumi-kubetier/internal/talos/config"
	"github.com/kubetier/pulumi-kubetier/internal/talos/rollout"
	"github.com/kubetier/pulumi-kubetier/internal/talos/rollout/bootstrap"
	"github.com/kubetier/pulumi-kubetier/internal/talos/rollout/plan"
)

// forecastTimeout bounds the comparison of all objects in a preview or a refresh.
const forecastTimeout = 2 * time.Minute

// manifestsOf returns the control plane as the last deployment left it, with the configs that it should run.
func manifestsOf(call *machinesCall, dialer *rollout.Dialer) (cluster bootstrap.Cluster, _ error) {
	state := stateOf(call.Old)
	cluster = bootstrap.Cluster{
		Clients: bootstrap.Dialer{Dialer: dialer}, Machines: state.Machines, UID: state.ClusterUID, Secret: call.Secret(&call.In.Readable),
	}
	// A machine that EC2 no longer lists would only cost a timeout.
	if !call.Stored && call.Known(&call.In.Running) {
		cluster.Machines = slices.DeleteFunc(cluster.Machines, func(m plan.Machine) bool { return !slices.Contains(call.In.Running, m.Address) })
	}
	for _, key := range slices.Sorted(maps.Keys(call.In.Configs)) {
		config, err := talosconfig.Parse(call.In.Configs[key])
		if err != nil {
			return cluster, err
		}
		cluster.Configs = append(cluster.Configs, config)
	}
	return cluster, nil
}

func foreseeManifests(ctx context.Context, call *machinesCall) (bootstrap.Forecast, error) {
	dialer, err := rollout.NewDialer(call.In.Secrets)
	if err != nil {
		return bootstrap.Forecast{}, err
	}
	cluster, err := manifestsOf(call, dialer)
	if err != nil {
		return bootstrap.Forecast{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, forecastTimeout)
	defer cancel()
	return cluster.Foresee(ctx)
}

// checkManifests says what an update will do to the cluster's objects, and refuses an edit that the API server would.
func checkManifests(ctx context.Context, call *machinesCall) error {
	if call.Stored || call.Old.ClusterUID == "" || !call.Differs && staleMachines(ctx, call) == "" {
		return nil
	}
	if !call.Known(&call.In.Configs, &call.In.Secrets) {
		call.Info("What changes in the add-ons and manifests cannot be shown, because the config is not known yet.")
		return nil
	}
	forecast, err := foreseeManifests(ctx, call)
	if err != nil {
		call.Info("What changes in the add-ons and manifests cannot be shown: " + err.Error())
		return nil
	}
	// New machines may run another Talos, and a restore brings other objects.
	replacing := slices.ContainsFunc(slices.Collect(maps.Values(call.In.Machines)), func(m Machine) bool {
		return !slices.ContainsFunc(call.Old.Machines, func(old Machine) bool { return old.InstanceID == m.InstanceID })
	})
	if forecast.Certain && !replacing && !restored(call) && call.Known(&call.In.EtcdClusterID) && len(forecast.Refusals) > 0 {
		return forecast.Err()
	}
	changes := forecast.Changes
	if len(forecast.Unknown) > 0 {
		changes = append(changes, "apply "+announce.List(forecast.Unknown)+", which a preview cannot see into; an object that moves there is not deleted")
	}
	if replacing {
		changes = append(changes, "update CoreDNS, Flannel and kube-proxy, if the new machines' Talos has other versions of them")
	}
	showChanges(call, "Once the machines are up to date, these objects change:", changes)
	for _, refusal := range forecast.Refusals {
		call.Warn("unless the rest of this update changes that, %v", refusal)
	}
	showWarnings(call, forecast.Report)
	return nil
}

// trackManifests returns the objects from before the rollout. It returns nil if the cluster is down, which must not
// keep the rollout from repairing it.
func trackManifests(ctx context.Context, cluster bootstrap.Cluster) []manifests.Object {
	if cluster.UID == "" {
		return nil
	}
	before, _ := cluster.Track(ctx)
	return before
}

// applyManifests follows a rollout that has succeeded, and reports whether every edit has taken effect.
func applyManifests(ctx context.Context, call *machinesCall, cluster bootstrap.Cluster, after rollout.State, before []manifests.Object) (bool, error) {
	deadline, err := time.ParseDuration(call.In.Deadline)
	if err != nil {
		return false, err
	}
	cluster.Machines, cluster.FormerManifests = after.Machines, formerManifests(call)
	report, err := cluster.Apply(ctx, before, retry.Policy{Deadline: deadline, Spread: pollSpread, Status: call.Status})
	if cluster.UID != "" {
		showChanges(call, "These objects have changed:", report.Changes)
	}
	showWarnings(call, report)
	return err == nil && !report.Waiting, err
}

func formerManifests(call *machinesCall) (names []string) {
	if call.OldIn == nil {
		return nil
	}
	for _, text := range call.OldIn.Configs {
		if config, err := talosconfig.Parse(text); err == nil {
			for _, manifest := range config.UserManifests() {
				names = append(names, manifest.Name)
			}
		}
	}
	return names
}

// driftOfManifests never fails, since the refresh has already warned of machines that are down.
func driftOfManifests(ctx context.Context, call *machinesCall) []string {
	forecast, err := foreseeManifests(ctx, call)
	if err != nil {
		return nil
	}
	showWarnings(call, forecast.Report)
	return forecast.Changes
}

func showChanges(call *machinesCall, heading string, changes []string) {
	if len(changes) > 0 {
		call.Info(heading + "\n  " + strings.Join(changes, "\n  "))
	}
}

func showWarnings(call *machinesCall, report manifests.Report) {
	for _, warning := range report.Warnings {
		call.Warn("%s", warning)
	}
}
