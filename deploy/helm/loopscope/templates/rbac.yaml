apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "loopscope.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "loopscope.labels" . | nindent 4 }}
{{- if .Values.rbac.create }}
{{- range $namespace := .Values.rbac.namespaces | default (list "") }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ include "loopscope.globalName" $ }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "loopscope.labels" $ | nindent 4 }}
rules: {{- include "loopscope.rules" $.Values.rbac | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ include "loopscope.globalName" $ }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "loopscope.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ include "loopscope.globalName" $ }}
subjects:
  - kind: ServiceAccount
    name: {{ include "loopscope.name" $ }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
{{- end }}
