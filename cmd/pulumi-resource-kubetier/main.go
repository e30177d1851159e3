// The kubetier plugin serves the components to every language, and runs their custom resources.
package main

import "github.com/kubetier/pulumi-kubetier/internal/plugin"

func main() { plugin.Main() }
