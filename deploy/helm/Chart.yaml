apiVersion: v2
name: moorage
description: A batch scheduler for Kubernetes that can take Apache YuniKorn's place
version: 0.1.0
appVersion: 0.1.0
