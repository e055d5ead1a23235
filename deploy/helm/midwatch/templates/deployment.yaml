{{- $config := include "midwatch.config" . | fromYaml }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "midwatch.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    {{- if .Values.postgresql }}
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
    {{- else }}
    type: Recreate  # two pods must not have one SQLite file
    {{- end }}
  selector:
    matchLabels: {{- include "midwatch.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "midwatch.labels" . | nindent 8 }}
      annotations:
        checksum/config: {{ toYaml $config | sha256sum | quote }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      serviceAccountName: {{ include "midwatch.name" . }}
      enableServiceLinks: false
      terminationGracePeriodSeconds: 90
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity: {{ toJson .Values.affinity }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch  # or each start would open the private files to the group
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: midwatch
          {{- $repository := required "Set image.repository to where you pushed the image." .Values.image.repository }}
          image: {{ printf "%s:%s" $repository (default .Chart.AppVersion .Values.image.tag) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          envFrom:
            - secretRef: {name: {{ quote .Values.secret }}}
          env: {{ toJson .Values.extraEnv }}
          ports:
            - {name: http, containerPort: {{ $config.ui.port }}}
            {{- with dig "adapter" "slack_http" "port" "" $config }}
            - {name: slack, containerPort: {{ . }}}
            {{- end }}
          startupProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 2
            failureThreshold: 300  # a migration may be running
          livenessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /ready, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            preStop:
              sleep: {seconds: 5}  # until the Service no longer sends to it
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /config/config.yaml, subPath: config.yaml, readOnly: true}
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
            {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: config
          configMap: {name: {{ include "midwatch.name" . }}}
        - name: data
          {{- if .Values.postgresql }}
          emptyDir: {}
          {{- else }}
          persistentVolumeClaim: {claimName: {{ default (include "midwatch.name" .) .Values.persistence.existingClaim }}}
          {{- end }}
        - name: tmp
          emptyDir: {}
        {{- with .Values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
{{- if gt (int .Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "midwatch.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "midwatch.selector" . | nindent 6 }}
{{- end }}
