package daemon

import (
	"github.com/kubetier/pulumi-kubetier/tests/lab/control"
	"github.com/kubetier/pulumi-kubetier/tests/lab/model"
)

// SetDeployerPolicy sets what the deployer's calls are checked against.
func (s *Service) SetDeployerPolicy(policy model.DeployerPolicy, _ *control.None) error {
	s.api.SetDeployerPolicy(policy)
	return nil
}

// FailDeployer sets the one action that is refused to the deployer whatever its policy says.
func (s *Service) FailDeployer(action string, _ *control.None) error {
	s.api.FailDeployer(action)
	return nil
}

// DeployerDenials returns the rights that the deployer needed and its policy lacked.
func (s *Service) DeployerDenials(_ control.None, denials *[]string) error {
	*denials = s.api.DeployerDenials()
	return nil
}
