{{- if include "cotangent.isCoordinator" . }}
{{- $links := .Values.links }}
{{- $scoring := ternary (list "predict") list (include "cotangent.predicts" . | empty | not) }}
{{- if include "cotangent.relay" . }}
{{- else if $links.combined }}
{{ include "cotangent.links" (list . "links" $links (concat (list "train" "serve") $scoring)) }}
{{- else }}
{{- /* Some balancers judge a whole Service by its first port, and training's is dead once its Job has ended. */}}
{{ include "cotangent.links" (list . "links" $links (list "train")) }}
{{- range $task := concat $scoring (ternary (list "serve") list .Values.serve.enabled) }}
{{- $own := deepCopy $links }}
{{- range $key, $value := index $links $task }}{{ $_ := set $own $key $value }}{{ end }}
---
{{ include "cotangent.links" (list $ (print "links-" $task) $own (list $task)) }}
{{- end }}
{{- end }}
{{- if .Values.serve.enabled }}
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
