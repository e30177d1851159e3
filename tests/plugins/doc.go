// Package plugins tests the plugins that `make plugins` installs, as the engine would drive them.
//
// This is a module of its own because pulumi-terraform-bridge needs an older Pulumi
// than the product uses, and a fork of Terraform's plugin SDK.
package plugins
