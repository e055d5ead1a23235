{{- define "midwatch.name" -}}
{{ contains .Chart.Name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) }}
{{- end }}

{{- define "midwatch.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "midwatch.labels" -}}
{{ include "midwatch.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "midwatch.metadata" -}}
name: {{ include "midwatch.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "midwatch.labels" . | nindent 2 }}
{{- end }}

{{/* The given config, over what a pod needs. All that is written goes under /data. */}}
{{- define "midwatch.config" -}}
{{- $given := deepCopy .Values.config }}
{{- $config := dict
  "ui" (dict "host" "0.0.0.0" "port" 8420)
  "state" (dict "filesystem" (dict "path" "/data/state")) }}
{{- if .Values.postgresql }}
  {{- $_ := set $config "store" (dict "url" "${MIDWATCH_STORE_URL}" "secret_key" "${MIDWATCH_SECRET_KEY}") }}
{{- else if dig "store" "url" "" $given }}
  {{- fail "config.store.url is set. Set postgresql: true, and put the URL in the Secret as MIDWATCH_STORE_URL." }}
{{- else if gt (int .Values.replicas) 1 }}
  {{- fail "Replicas cannot share SQLite. Set postgresql: true, or replicas: 1." }}
{{- else }}
  {{- $agents := dict }}
  {{- range $name, $_ := omit (default dict $given.agents) "default_agent" "default" }}
    {{- $_ := set $agents $name (dict "memory" (dict "path" (printf "/data/agents/%s/memory" $name))) }}
    {{- if not (get $given.agents $name) }}{{ $_ := set $given.agents $name dict }}{{ end }}
  {{- end }}
  {{- if $agents }}{{ $_ := set $config "agents" $agents }}{{ end }}
  {{- if or (not $agents) (hasKey $given.agents "default") }}
    {{- $_ := set $config "learning" (dict "memory" (dict "filesystem" (dict "path" "/data/memory"))) }}
  {{- end }}
{{- end }}
{{- if dig "adapter" "slack_http" "" $given }}
  {{- $_ := set $config "adapter" (dict "slack_http" (dict "host" "0.0.0.0" "port" 3000)) }}
{{- end }}
{{- with .Values.ingress }}
  {{- if .host }}{{ $_ := set $config.ui "url" (printf "%s://%s" (empty .tlsSecret | ternary "http" "https") .host) }}{{ end }}
{{- end }}
{{- mergeOverwrite $config $given | toYaml }}
{{- end }}
