package awsapi

import (
	"fmt"
	"log"
	"maps"
	"slices"

	"github.com/kubetier/pulumi-kubetier/tests/lab/model"
)

// SetDeployerPolicy sets what the deployer's calls are checked against from now on.
func (s *Server) SetDeployerPolicy(policy model.DeployerPolicy) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.deployerPolicy = policy
}

// FailDeployer refuses the deployer's calls of one action, as a rule of its organization could. An empty action ends that.
func (s *Server) FailDeployer(action string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failingAction = action
}

// DeployerDenials describes each right that the deployer needed and its policy lacked, whether or not that was enforced.
func (s *Server) DeployerDenials() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.deployerDenials))
}

func (s *Server) authorizeDeployer(r *request) *refusal {
	s.mu.Lock()
	policy, failing := s.deployerPolicy, s.failingAction
	s.mu.Unlock()
	if r.permission() == failing {
		return deny(deniedCode(r), "%s has an explicit deny in a service control policy", failing)
	}
	if policy.Documents == nil || r.permission() == "sts:GetCallerIdentity" {
		return nil
	}
	account := inspector{s.backend, r, s.cloud()}
	var refused *refusal
	for _, need := range needs(r, account) {
		keys := r.conditionKeys()
		maps.Copy(keys, need.keys)
		maps.Copy(keys, account.keysOf(need.resource))
		if allowed(policy.Documents, need.action, need.resource, keys) {
			continue
		}
		what := need.action + " on resource: " + need.resource
		if need.action != r.permission() {
			what += fmt.Sprintf(" (for %s)", r.permission())
		}
		if !need.optional {
			s.noteDenial(what)
		}
		if policy.Enforced && refused == nil {
			refused = deny(deniedCode(r), "User: arn:aws:iam::%s:user/deployer is not authorized to perform: %s", model.Account, what)
		}
	}
	return refused
}

func (s *Server) noteDenial(what string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.deployerDenials[what] {
		s.deployerDenials[what] = true
		log.Printf("aws: the deployer's policy lacks %s", what)
	}
}
