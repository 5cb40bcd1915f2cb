{{- if include "cotangent.predicts" . }}
{{- $predict := .Values.predict }}
{{- $isCoordinator := include "cotangent.isCoordinator" . }}
{{- if and (or $isCoordinator .Values.data.claim) (not $predict.table) }}
{{- fail "Set predict.table to the table's path on the data volume." }}
{{- end }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "cotangent.name" . }}-predict-{{ $predict.name }}
  labels: {{- include "cotangent.labels" . | nindent 4 }}
spec:
  completionMode: Indexed
  completions: {{ $predict.parts }}
  parallelism: {{ $predict.parallel | default $predict.parts }}
  backoffLimitPerIndex: {{ $predict.retries }}
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget, status: "True"}]
      # Bad input would only come again.
      - action: FailIndex
        onExitCodes: {containerName: cotangent, operator: In, values: [2]}
  template:
    metadata:
      labels:
        {{- include "cotangent.selector" . | nindent 8 }}
        app.kubernetes.io/component: predict
    spec:
      restartPolicy: Never
      {{- include "cotangent.pod" . | nindent 6 }}
      containers:
        - {{- include "cotangent.container" . | nindent 10 }}
          resources: {{ toJson $predict.resources }}
          args:
            {{- include "cotangent.arguments" (list . $predict) | nindent 12 }}
            - --predict=/state/{{ $predict.run }}
            - --part=$(JOB_COMPLETION_INDEX)/{{ $predict.parts }}
            - --out=/state/_scores/{{ $predict.name }}/$(JOB_COMPLETION_INDEX)
          {{- if include "cotangent.relay" . }}
          {{- else if $isCoordinator }}
            - --address=0.0.0.0:7702
          ports: [{name: predict, containerPort: 7702}]
          {{- else }}
            - {{ include "cotangent.argument" (print "--address=" (required "Set predict.address to the coordinator's HOST:PORT for scoring." $predict.address)) }}
          {{- end }}
{{- end }}
