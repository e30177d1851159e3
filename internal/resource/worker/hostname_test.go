package worker

import "testing"

func TestOnlyANewMachineIsChecked(t *testing.T) {
	for _, test := range []struct {
		what            string
		was             *HostnameInputs
		keeps, mayBeOwn bool
	}{
		{"a worker that may be older than the resource", nil, false, true},
		{"a replacement", &HostnameInputs{Machine: "old"}, false, false},
		{"the same machine", &HostnameInputs{Machine: "new"}, true, false},
	} {
		call := &hostnameCall{In: HostnameInputs{Name: "box1", Machine: "new"}, OldIn: test.was}
		if name := fixedName(call); keepsMachine(call) != test.keeps || name.MayBeOwn != test.mayBeOwn {
			t.Errorf("%s: keepsMachine is %t, and the name is %+v", test.what, keepsMachine(call), name)
		}
	}
}
