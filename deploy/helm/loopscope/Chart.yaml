apiVersion: v2
name: loopscope
description: Which Kubernetes operator is misbehaving, on which field, since when, and how to fix it.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.21.0-0"
