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
            certSans:
                - k8s.example.test
            configPatches: []
            instanceType: m7i.large
            nodes:
                a:
                    zone: eu-west-1a
            podCidr: 10.244.0.0/16
            serviceCidr: 10.96.0.0/12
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
            general:
                configPatches: []
                instanceType: m7i.large
                labels:
                    pool: general
                nodes:
                    a:
                        zone: eu-west-1a
