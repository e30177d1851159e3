//go:build chaos

package harness

func init() { Thorough = true }
