{{- if include "cotangent.isCoordinator" . }}
{{- $links := .Values.links }}
{{- /* Some balancers judge a whole Service by its first port, and training's is dead once its Job has ended. */}}
{{- $tasks := ternary (list "train") (list "train" "serve") (not $links.combined) }}
{{- $isDirect := not (include "cotangent.relay" .) }}
{{- if $isDirect }}
{{ include "cotangent.links" (list . "links" $links $tasks) }}
{{- end }}
{{- if .Values.serve.enabled }}
{{- if and $isDirect (not $links.combined) }}
{{- $own := deepCopy $links }}
{{- range $key, $value := $links.serve }}{{ $_ := set $own $key $value }}{{ end }}
---
{{ include "cotangent.links" (list . "links-serve" $own (list "serve")) }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "cotangent.serviceName" . | quote }}
  labels: {{- include "cotangent.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "cotangent.selector" . | nindent 4 }}
    app.kubernetes.io/component: serve
  ports: [{name: http, port: 8080, targetPort: http}]
{{- end }}
{{- end }}
