name: base
runtime: go
