package plan

import "fmt"

// FitsQuota reports whether a database of a size in bytes leaves a tenth of a quota free.
func FitsQuota(size int64, quotaMib int) bool { return size <= int64(quotaMib)<<20/10*9 }

// quotaFor returns the smallest quota in MiB that a database fits.
func quotaFor(size int64) int { return int(size*10/9>>20) + 1 }

// DiskFor returns the size in GiB of the smallest disk for a database of a size in MiB. The disk can hold four copies at
// once: the database, a snapshot of it, a restored one, and the data that a restore set aside.
func DiskFor(mib int) int { return 4*mib/1024 + 2 }

// CheckRoom refuses a quota or a disk that is too small for a database of a size in bytes. A limit of 0 is not checked.
func CheckRoom(size int64, quotaMib, diskGib int) error {
	mib := int(size >> 20)
	switch {
	case quotaMib > 0 && !FitsQuota(size, quotaMib):
		return fmt.Errorf("quotaMib: %d is too low for the database, which takes %d MiB and would soon or at once refuse every write; "+
			"use at least %d, or first delete data and let the members defragment", quotaMib, mib, quotaFor(size))
	case diskGib > 0 && diskGib < DiskFor(mib):
		return fmt.Errorf("disk.size: %d is too small for the database, which takes %d MiB; use at least %d", diskGib, mib, DiskFor(mib))
	}
	return nil
}
