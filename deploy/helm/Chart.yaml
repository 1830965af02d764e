apiVersion: v2
name: moorage
description: A batch scheduler for Kubernetes that can take Apache YuniKorn's place
version: 0.1.0
appVersion: 0.1.0
# No upper bound: it would block `helm upgrade` and `helm rollback` once a provider has upgraded the cluster.
kubeVersion: ">=1.29.0-0"
