package harness

// Measuring is set by `make bench`, which runs one scenario at a time. Only then are failed requests an error, because
// beside other scenarios their number depends on how busy the host is.
var Measuring bool

// Thorough is set by `make test-chaos`. The long scenarios then take every case of each kind, all under load through
// Kubernetes too. CI takes one of each, to stay within its time.
var Thorough bool

// Cases returns all of the cases if Thorough is set, and otherwise only the first.
func Cases(all ...string) []string {
	if Thorough {
		return all
	}
	return all[:1]
}
