package compat

import (
	"strings"

	"github.com/blang/semver"
)

// Bare returns a version without its leading "v".
func Bare(version string) string { return strings.TrimPrefix(version, "v") }

// Tag returns a version with a leading "v", as in image tags and AMI names.
func Tag(version string) string { return "v" + Bare(version) }

// Newer reports whether version a comes after version b. A version that cannot be read counts as 0.0.0.
func Newer(a, b string) bool {
	x, _ := parse(a)
	y, _ := parse(b)
	return x.GT(y)
}

func parse(version string) (semver.Version, error) { return semver.Parse(Bare(version)) }

// find returns the first row that matches.
func find[Row any](rows []Row, matches func(Row) bool) (row Row, ok bool) {
	for _, candidate := range rows {
		if matches(candidate) {
			return candidate, true
		}
	}
	return row, false
}
