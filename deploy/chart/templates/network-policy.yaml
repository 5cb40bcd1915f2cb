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
  {{- $isCoordinator := include "cotangent.isCoordinator" . }}
  {{- $relay := include "cotangent.relay" . }}
  {{- if $isCoordinator }}
  ingress:
    {{- if not $relay }}
    - ports: [{port: 7700}, {port: 7701}, {port: 7702}]
      from: {{ toJson $policy.partners }}
    {{- end }}
    {{- with $policy.callers }}
    - ports: [{port: 8080}]
      from: {{ toJson . }}
    {{- end }}
  {{- end }}
  {{- if or $relay (not $isCoordinator) }}
  # It looks up its proxy, its relay or its coordinator, and dials that.
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - ports:
        {{- range include "cotangent.dialled" . | splitList " " | uniq }}
        - port: {{ . }}
        {{- end }}
      to: {{ toJson $policy.partners }}
  {{- end }}
{{- end }}
