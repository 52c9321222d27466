apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "loopscope.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "loopscope.labels" . | nindent 4 }}
data:
  loopscope.yaml: |
    {{- include "loopscope.config" . | nindent 4 }}
