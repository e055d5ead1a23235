{{- $config := include "midwatch.config" . | fromYaml }}
apiVersion: v1
kind: Service
metadata: {{- include "midwatch.metadata" . | nindent 2 }}
spec:
  selector: {{- include "midwatch.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 8420, targetPort: http}
    {{- if dig "adapter" "slack_http" "" $config }}
    - {name: slack, port: 3000, targetPort: slack}
    {{- end }}
{{- if .Values.ingress.host }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {{- include "midwatch.metadata" . | nindent 2 }}
  annotations: {{ toJson .Values.ingress.annotations }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .Values.ingress.tlsSecret }}
  tls:
    - {hosts: [{{ quote $.Values.ingress.host }}], secretName: {{ quote . }}}
  {{- end }}
  rules:
    - host: {{ quote .Values.ingress.host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ include "midwatch.name" . }}, port: {name: http}}
{{- end }}
