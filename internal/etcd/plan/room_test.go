package plan

import (
	"strings"
	"testing"
)

func TestCheckRoom(t *testing.T) {
	const size = 2700 << 20
	for _, c := range []struct {
		quotaMib, diskGib int
		want              string
	}{
		{0, 0, ""}, {3001, 12, ""},
		{2999, 0, "quotaMib: 2999 is too low for the database, which takes 2700 MiB"}, {2999, 0, "use at least 3001"},
		{0, 11, "disk.size: 11 is too small for the database, which takes 2700 MiB; use at least 12"},
	} {
		if err := CheckRoom(size, c.quotaMib, c.diskGib); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("a quota of %d and a disk of %d: got %v, want %q", c.quotaMib, c.diskGib, err, c.want)
		}
	}
}
