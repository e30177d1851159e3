# Lets `pulumi package add` take this repository, by its URL or its path.
runtime: go
