{{- if and .Values.serve.enabled (not (include "cotangent.stands" .)) }}
{{- $isDirect := not (include "cotangent.relay" .) }}
{{- $isCoordinator := include "cotangent.isCoordinator" . }}
{{- if and (not $isCoordinator) .Values.data.claim (not .Values.serve.table) }}
{{- fail "Set serve.table to the table's path on the data volume." }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "cotangent.name" . }}-serve
  labels: {{- include "cotangent.labels" . | nindent 4 }}
spec:
  {{- if not $isCoordinator }}
  # One process keeps a worker's totals.
  replicas: 1
  strategy: {type: Recreate}
  {{- else }}
  replicas: {{ .Values.serve.replicas }}
  {{- if gt (int .Values.serve.replicas) 1 }}
  # A worker has one link a replica, so an old pod must free its link for the new one.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  {{- end }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "cotangent.selector" . | nindent 6 }}
      app.kubernetes.io/component: serve
  template:
    metadata:
      labels:
        {{- include "cotangent.selector" . | nindent 8 }}
        app.kubernetes.io/component: serve
      annotations:
        # A file that is mounted by itself does not follow its ConfigMap.
        checksum/job: {{ sha256sum .Values.job }}
    spec:
      {{- include "cotangent.pod" . | nindent 6 }}
      {{- if $isCoordinator }}
        - name: token
          secret:
            secretName: {{ required "Set secrets.token to the Secret that holds the callers' token." .Values.secrets.token | quote }}
            defaultMode: 288 # 0440
      {{- end }}
      containers:
        - {{- include "cotangent.container" . | nindent 10 }}
          {{- if $isCoordinator }}
            - {name: token, mountPath: /token, readOnly: true}
          {{- end }}
          resources: {{ toJson .Values.serve.resources }}
          args:
            {{- include "cotangent.arguments" (list . .Values.serve) | nindent 12 }}
            - --serve=/state/{{ .Values.serve.run }}
          {{- if $isCoordinator }}
            {{- if $isDirect }}
            - --address=0.0.0.0:7701
            {{- end }}
            - --listen=0.0.0.0:8080
            - --token-file=/token/token
            - --deadline-ms={{ .Values.serve.deadlineMs }}
          ports:
            - {name: serve, containerPort: 7701}
            - {name: http, containerPort: 8080}
          # A large table may take ten minutes to load.
          startupProbe:
            httpGet: {path: /v2/health/live, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /v2/health/live, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /v2/health/ready, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          # The Service sends requests after a pod is told to stop, until every node and load balancer has heard.
          lifecycle:
            preStop: {sleep: {seconds: 15}}
          {{- else }}
            - --out=/state/_counts
            - --replicas={{ .Values.serve.replicas }}
            {{- if $isDirect }}
            - {{ include "cotangent.argument" (print "--address=" (required "Set serve.address to the coordinator's HOST:PORT for serving." .Values.serve.address)) }}
            {{- end }}
          {{- end }}
{{- end }}
