config:
    aws:region: eu-west-1
    kubetier-example:cluster:
        access: public
        adminCidrs:
            - 203.0.113.0/24
        controlPlane:
            admissionPlugins:
                disable: []
                enable:
                    - AlwaysPullImages
            aws:
                cloudController: true
                volumes: true
            certSans:
                - k8s.example.test
            configPatches: []
            instanceType: m7i.large
            nodes:
                a:
                    zone: eu-west-1a
            podCidr: 10.244.0.0/16
            serviceCidr: 10.96.0.0/12
        etcd:
            alarms: {}
            archive:
                sha256:
                    amd64: 4c93f943a5afe5f6cf95f0b7dc4ab7a1a072bffb8ec49db77801505e77121771
                    arm64: bcfc8fc0172eab48c9908e3b45245e3bb393efa0f2a466dbf728aa28bb057f17
                url: http://198.51.100.2/etcd-v{version}-linux-{arch}.tar.gz
            instanceType: m7i.large
            loadBalancer: true
            nodes:
                a:
                    zone: eu-west-1a
            version: 3.6.14
        kubernetesVersion: 1.34.3
        name: demo
        network:
            cidr: 10.0.0.0/16
            zones:
                - eu-west-1a
        tags:
            team: platform
        talosVersion: v1.12.6
        workerGroups:
            batch:
                configPatches:
                    - machine:
                        sysctls:
                            vm.swappiness: "7"
                pool:
                    maxSize: 2
                    minSize: 1
            general:
                configPatches: []
                instanceType: m7i.large
                labels:
                    pool: general
                nodes:
                    a:
                        zone: eu-west-1a
