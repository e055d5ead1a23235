apiVersion: v1
kind: ConfigMap
metadata: {{- include "midwatch.metadata" . | nindent 2 }}
data:
  config.yaml: | {{- include "midwatch.config" . | nindent 4 }}
