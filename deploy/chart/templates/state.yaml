{{- if not .Values.state.claim }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "cotangent.name" . }}-state
  labels: {{- include "cotangent.labels" . | nindent 4 }}
  annotations:
    # It holds the only copy of this party's shard and of its ledger.
    helm.sh/resource-policy: keep
spec:
  accessModes: [{{ .Values.state.accessMode }}]
  {{- with .Values.state.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ .Values.state.size }}}
{{- end }}
