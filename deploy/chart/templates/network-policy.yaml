{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "cotangent.name" . | quote }}
  labels: {{- include "cotangent.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "cotangent.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  {{- if include "cotangent.isCoordinator" . }}
  # A coordinator dials nobody.
  ingress:
    - ports: [{port: 7700}, {port: 7701}]
      from: {{ toJson $policy.partners }}
    {{- with $policy.callers }}
    - ports: [{port: 8080}]
      from: {{ toJson . }}
    {{- end }}
  {{- else }}
  # Nobody dials a worker. It looks its coordinator up, and dials that.
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- $trainAt := .Values.train.address }}
    {{- if not $trainAt }}
    {{- $job := fromToml .Values.job }}
    {{- with $job.Error }}{{ fail (print "Helm cannot read the job, to find its `address`. Correct it, or set train.address: " .) }}{{ end }}
    {{- $trainAt = dig "coordinator" "address" "" $job }}
    {{- end }}
    {{- $addresses := printf "%s,%s," $trainAt .Values.serve.address }}
    # Within one cluster a policy sees the pods' own ports, and not the Service's.
    - ports:
        {{- range concat (list ":7700," ":7701,") (regexFindAll ":[0-9]+," $addresses -1) | uniq }}
        - port: {{ trimAll ":," . }}
        {{- end }}
      to: {{ toJson $policy.partners }}
  {{- end }}
{{- end }}
