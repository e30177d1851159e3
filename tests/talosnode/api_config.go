package talosnode

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/config/configdiff"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	configresource "github.com/siderolabs/talos/pkg/machinery/resources/config"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kubetier/pulumi-kubetier/tests/talosnode/spec"
)

const (
	modeAuto     = machine.ApplyConfigurationRequest_AUTO
	modeReboot   = machine.ApplyConfigurationRequest_REBOOT
	modeNoReboot = machine.ApplyConfigurationRequest_NO_REBOOT
	modeStaged   = machine.ApplyConfigurationRequest_STAGED
	modeTry      = machine.ApplyConfigurationRequest_TRY
)

// ApplyConfiguration compares with the running config, not with a staged one.
func (a *machineAPI) ApplyConfiguration(ctx context.Context, in *machine.ApplyConfigurationRequest) (*machine.ApplyConfigurationResponse, error) {
	a.applying.Lock()
	defer a.applying.Unlock()
	if a.rollback != nil && in.Mode != modeTry {
		a.rollback.Stop()
	}
	next, warnings, err := spec.Load(ctx, in.Data, a.resources)
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	current := a.machine.Get().Provider
	reply, err := chooseMode(in.Mode, spec.NeedsReboot(current, next))
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	response := &machine.ApplyConfigurationResponse{Messages: []*machine.ApplyConfiguration{reply}}
	if in.DryRun {
		diff, err := configdiff.DiffConfigs(current, next)
		reply.ModeDetails = fmt.Sprintf("Dry run summary:\n%s (skipped in dry-run).\nConfig diff:\n\n%s", reply.ModeDetails, cmp.Or(diff, "No changes."))
		return response, err
	}
	log.Printf("apply config request: mode %s(%s)", in.Mode, reply.Mode)
	reply.Warnings = warnings
	if reply.Mode == modeTry {
		a.rollback = time.AfterFunc(cmp.Or(in.TryModeTimeout.AsDuration(), constants.ConfigTryTimeout), func() {
			a.applying.Lock()
			defer a.applying.Unlock()
			a.activate(current)
		})
	} else if err := a.persist(next); err != nil {
		return nil, err
	}
	switch reply.Mode {
	case modeTry, modeNoReboot:
		a.activate(next)
	case modeReboot:
		a.request(sequence{stage: runtime.MachineStageRebooting, reboot: true})
	}
	return response, nil
}

func chooseMode(asked machine.ApplyConfigurationRequest_Mode, needsReboot error) (*machine.ApplyConfiguration, error) {
	switch {
	case asked == modeStaged:
		return &machine.ApplyConfiguration{Mode: asked, ModeDetails: "Staged configuration to be applied after the next reboot"}, nil
	case asked == modeReboot:
		return &machine.ApplyConfiguration{Mode: asked, ModeDetails: "Applied configuration with a reboot"}, nil
	case asked == modeAuto && needsReboot != nil:
		return &machine.ApplyConfiguration{Mode: modeReboot, ModeDetails: "Applied configuration with a reboot: " + needsReboot.Error()}, nil
	case asked == modeAuto:
		return chooseMode(modeNoReboot, nil)
	case asked == modeNoReboot, asked == modeTry:
		return &machine.ApplyConfiguration{Mode: asked, ModeDetails: "Applied configuration without a reboot"}, needsReboot
	}
	return nil, fmt.Errorf("incorrect mode '%s' specified for the apply config call", asked)
}

// persist stores cfg for the next boot.
func (n *node) persist(cfg config.Provider) error {
	data, err := cfg.Bytes()
	if err != nil {
		return err
	}
	n.resources.Put(configresource.NewMachineConfigWithID(cfg, configresource.PersistentID))
	return n.disk.SaveConfig(data)
}
