// Package policy writes the IAM policies of the machines.
package policy

import "encoding/json"

// Statement is one statement of a policy.
type Statement struct {
	Effect    string
	Principal any `json:",omitempty"`
	Action    []string
	Resource  []string                  `json:",omitempty"`
	Condition map[string]map[string]any `json:",omitempty"`
}

// Document returns a policy as JSON.
func Document(statements ...Statement) string {
	text, _ := json.Marshal(map[string]any{"Version": "2012-10-17", "Statement": statements}) // Plain values always encode.
	return string(text)
}

// Allow returns a statement that allows the actions on one resource.
func Allow(resource string, actions ...string) Statement {
	return Statement{Effect: "Allow", Action: actions, Resource: []string{resource}}
}

// When returns the statement with the given condition as its only one.
func (s Statement) When(operator, key string, value any) Statement {
	s.Condition = map[string]map[string]any{operator: {key: value}}
	return s
}

// EC2Trust is the trust policy that lets EC2 instances assume a role.
var EC2Trust = Document(Statement{Effect: "Allow", Principal: map[string]string{"Service": "ec2.amazonaws.com"}, Action: []string{"sts:AssumeRole"}})
