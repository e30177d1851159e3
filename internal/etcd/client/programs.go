package client

// Program is a build of the agent.
type Program struct {
	// Build is the SHA-256 of Data, in hexadecimal.
	Build string
	Data  []byte
}

// Programs returns the build of the agent that the deployer carries for a GOARCH.
type Programs func(architecture string) (Program, error)
