// Package bootstrap keeps up to date what Talos calls the bootstrap manifests: its own add-ons, and those of the user.
// Talos only creates their objects. This package asks the machines what they have rendered, so the add-ons follow each
// release of Talos without a copy of its templates, and hands that to package manifests.
package bootstrap

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/kube/manifests"
	"github.com/kubetier/pulumi-kubetier/internal/retry"
	talosconfig "github.com/kubetier/pulumi-kubetier/internal/talos/config"
	"github.com/kubetier/pulumi-kubetier/internal/talos/rollout/plan"
)

const (
	// downloadTimeout is several of Talos's tries at a URL.
	downloadTimeout = 2 * time.Minute
	notDownloaded   = "%s: no control-plane machine can download this as YAML (`talosctl logs controller-runtime` says why)"
)

// Cluster is a control plane, and the configs that it should run.
type Cluster struct {
	Clients  Clients
	Machines []plan.Machine
	// UID is that of kube-system as of the last deployment, or "" for a new cluster.
	UID     string
	Configs []*talosconfig.Config
	// FormerManifests names the user's manifests as of the last deployment.
	FormerManifests []string
	// Secret says that the user's manifests may hold secrets.
	Secret bool
}

// Forecast is what a deployment would do.
type Forecast struct {
	manifests.Report
	// Unknown names the manifests that change in ways that only a machine with the new config can tell.
	Unknown []string
	// Certain says that nothing else in the deployment could make the API server accept what it refuses now.
	Certain bool
}

// Foresee compares the cluster with the configs, which its machines may not have yet. It changes nothing.
func (c Cluster) Foresee(ctx context.Context) (forecast Forecast, err error) {
	now, api, err := c.observe(ctx, false)
	if err != nil {
		return forecast, err
	}
	goal, err := now.goal(c.Configs, c.Secret)
	if err != nil {
		return Forecast{Report: manifests.Report{Refusals: []error{err}}, Certain: true}, nil
	}
	goal.Before = now.objects()
	for i, addon := range c.Configs[0].Addons() {
		if was := now.configs[0].Addons()[i]; addon.Enabled && (!was.Enabled || !reflect.DeepEqual(was.Settings, addon.Settings)) {
			goal.Unread = append(goal.Unread, addon.Name)
			goal.Objects = slices.DeleteFunc(goal.Objects, func(o manifests.Object) bool { return o.Source == addon.Name })
		}
	}
	forecast.Report, err = manifests.Plan(ctx, api, goal)
	forecast.Unknown = goal.Unread
	forecast.Certain = !forecast.Redefines && len(goal.Unread) == 0 && c.Configs[0].DiffersOnlyInManifests(now.configs[0])
	return forecast, err
}

// Track puts the present and the coming objects on record before a rollout, after which no machine knows the present ones.
// It returns those.
func (c Cluster) Track(ctx context.Context) ([]manifests.Object, error) {
	now, api, err := c.observe(ctx, false)
	if err != nil {
		return nil, err
	}
	goal, err := now.goal(c.Configs, c.Secret)
	if err != nil {
		return nil, err
	}
	before := now.objects()
	return before, manifests.Track(ctx, api, before, goal.Objects)
}

// Apply brings the objects up to date, once every machine runs its config. before is what Track has returned.
func (c Cluster) Apply(ctx context.Context, before []manifests.Object, wait retry.Policy) (manifests.Report, error) {
	var goal manifests.Goal
	var api API
	start := time.Now()
	err := wait.Until(ctx, func() error {
		now, answering, err := c.observe(ctx, true)
		if err != nil {
			return retry.Waiting("the machines' manifests: %v", err)
		}
		if goal, err = now.goal(c.Configs, c.Secret); err != nil {
			return err
		}
		api = answering
		missing := strings.Join(slices.DeleteFunc(slices.Clone(goal.Unread), func(name string) bool { return slices.Contains(c.FormerManifests, name) }), ", ")
		switch {
		case missing == "":
			return nil
		case time.Since(start) < min(downloadTimeout, wait.Deadline/2):
			return retry.Waiting("the machines to download %s", missing)
		}
		// Going on would prune the objects of the URL that this one replaces.
		return fmt.Errorf(notDownloaded+", so correct or remove it", missing)
	})
	if err != nil {
		return manifests.Report{}, err
	}
	// If the cluster was down before the rollout, or is a restored one, nothing says that any of its manifests is new.
	if goal.Before = before; before == nil && c.UID != "" {
		goal.Before = goal.Objects
	}
	report, err := manifests.Apply(ctx, api, goal, wait)
	if err != nil {
		return report, err
	}
	for _, source := range goal.Unread {
		report.Warnings = append(report.Warnings, fmt.Sprintf(notDownloaded+", so its objects are left as they are", source))
	}
	return report, report.Err()
}
