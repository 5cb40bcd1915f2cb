{{- if and .Values.train.enabled (not (include "cotangent.stands" .)) }}
{{- if and (or (include "cotangent.isCoordinator" .) .Values.data.claim) (not .Values.train.table) }}
{{- fail "Set train.table to the table's path on the data volume." }}
{{- end }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "cotangent.name" . }}-train-{{ .Values.train.run }}
  labels: {{- include "cotangent.labels" . | nindent 4 }}
spec:
  backoffLimit: {{ .Values.train.retries }}
  # With a failure policy, a pod is replaced only once it has ended, so two never write one folder.
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget, status: "True"}]
      # Bad input and divergence would only come again.
      - action: FailJob
        onExitCodes: {containerName: cotangent, operator: In, values: [2, 3]}
  template:
    metadata:
      labels:
        {{- include "cotangent.selector" . | nindent 8 }}
        app.kubernetes.io/component: train
    spec:
      restartPolicy: Never
      {{- include "cotangent.pod" . | nindent 6 }}
      containers:
        - {{- include "cotangent.container" . | nindent 10 }}
          resources: {{ toJson .Values.train.resources }}
          args:
            {{- include "cotangent.arguments" (list . .Values.train) | nindent 12 }}
            - --out=/state/{{ .Values.train.run }}
            - --resume
            - --diverged-status=3
          {{- if include "cotangent.relay" . }}
          {{- else if include "cotangent.isCoordinator" . }}
            - --address=0.0.0.0:7700
          ports: [{name: train, containerPort: 7700}]
          {{- else if .Values.train.address }}
            - {{ include "cotangent.argument" (print "--address=" .Values.train.address) }}
          {{- end }}
{{- end }}
