apiVersion: v2
name: midwatch
description: A self-hosted AI agent that an on-call team can trust with production
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
