//go:build bench

package harness

func init() { Measuring, Thorough = true, true }
