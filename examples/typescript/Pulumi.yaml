name: kubetier-typescript
description: A cluster with an etcd tier, and one machine of each tier per zone.
runtime: nodejs
