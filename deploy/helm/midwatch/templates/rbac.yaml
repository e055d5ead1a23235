apiVersion: v1
kind: ServiceAccount
metadata: {{- include "midwatch.metadata" . | nindent 2 }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
{{- if .Values.rbac.create }}
{{- $role := printf "%s.%s" (include "midwatch.name" .) .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role }}
  labels: {{- include "midwatch.labels" . | nindent 4 }}
# Each kind is named: a wildcard would take in Secrets, exec and the kubelet's proxy.
rules:
  - apiGroups: [""]
    resources:
      - configmaps
      - endpoints
      - events
      - limitranges
      - namespaces
      - nodes
      - persistentvolumeclaims
      - persistentvolumes
      - pods
      - pods/log
      - resourcequotas
      - services
    verbs: &read [get, list, watch]
  - {apiGroups: [apps], resources: [controllerrevisions, daemonsets, deployments, replicasets, statefulsets], verbs: *read}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: *read}
  - {apiGroups: [batch], resources: [cronjobs, jobs], verbs: *read}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: *read}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: *read}
  - {apiGroups: [metrics.k8s.io], resources: [nodes, pods], verbs: *read}
  - {apiGroups: [networking.k8s.io], resources: [ingresses, networkpolicies], verbs: *read}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: *read}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: *read}
  {{- if .Values.rbac.write }}
  - apiGroups: [apps]
    resources: [daemonsets, deployments, deployments/scale, replicasets/scale, statefulsets, statefulsets/scale]
    verbs: [get, patch, update]
  - {apiGroups: [""], resources: [pods], verbs: [delete]}
  - {apiGroups: [""], resources: [nodes], verbs: [patch]}
  {{- end }}
  {{- with .Values.rbac.extraRules }}{{ toYaml . | nindent 2 }}{{ end }}
{{- range default (list "") .Values.rbac.namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ empty . | ternary "ClusterRoleBinding" "RoleBinding" }}
metadata:
  name: {{ $role }}
  {{- with . }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "midwatch.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $role }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "midwatch.name" $ }}, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
{{- end }}
