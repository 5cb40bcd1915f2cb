apiVersion: v2
name: cotangent
description: One party of a Cotangent job, which trains and serves a model with its partners
type: application
version: 0.3.0
appVersion: 0.3.0
# A Job's failure policy is stable from this version.
kubeVersion: ">=1.31.0-0"
