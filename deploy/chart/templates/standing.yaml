{{- if include "cotangent.stands" . }}
{{- if include "cotangent.isCoordinator" . }}{{ fail "standing.enabled is for a worker." }}{{ end }}
{{- if and .Values.data.claim (not .Values.standing.table) }}
{{- fail "Set standing.table to the table's path on the data volume." }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "cotangent.name" . }}-standing
  labels: {{- include "cotangent.labels" . | nindent 4 }}
spec:
  # One process keeps the folder.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "cotangent.selector" . | nindent 6 }}
      app.kubernetes.io/component: standing
  template:
    metadata:
      labels:
        {{- include "cotangent.selector" . | nindent 8 }}
        app.kubernetes.io/component: standing
      annotations:
        # A file that is mounted by itself does not follow its ConfigMap.
        checksum/job: {{ sha256sum .Values.job }}
    spec:
      # It lets a run go on for 300 s, and then has it write a checkpoint.
      terminationGracePeriodSeconds: 330
      {{- include "cotangent.pod" . | nindent 6 }}
      containers:
        - {{- include "cotangent.container" . | nindent 10 }}
          resources: {{ toJson .Values.standing.resources }}
          args:
            {{- include "cotangent.arguments" (list . .Values.standing) | nindent 12 }}
            - --standing
            - --out=/state/_standing
            - --replicas={{ .Values.serve.replicas }}
            {{- range .Values.standing.addresses }}
            - {{ include "cotangent.argument" (print "--address=" .) }}
            {{- end }}
{{- end }}
