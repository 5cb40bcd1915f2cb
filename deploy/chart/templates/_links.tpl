{{/*
A Service for the partners' links. It takes the chart's context, a suffix for its name, values like those of `links`,
and the tasks whose ports it opens.
*/}}
{{- define "cotangent.links" -}}
{{- $chart := index . 0 }}
{{- $links := index . 2 }}
{{- $tasks := index . 3 -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "cotangent.serviceName" $chart }}-{{ index . 1 }}
  labels: {{- include "cotangent.labels" $chart | nindent 4 }}
  annotations: {{ toJson $links.annotations }}
spec:
  type: {{ $links.type }}
  {{- range $key, $value := pick $links "loadBalancerIP" "loadBalancerSourceRanges" "externalTrafficPolicy" }}
  {{- with $value }}
  {{ $key }}: {{ toJson . }}
  {{- end }}
  {{- end }}
  # A new replica waits for its workers before it is ready.
  publishNotReadyAddresses: true
  selector: {{- include "cotangent.selector" $chart | nindent 4 }}
  # Each port leads only to the pods that have one of its name.
  ports:
    {{- range $tasks }}
    - {name: {{ . }}, port: {{ (index $chart.Values .).port }}, targetPort: {{ . }}}
    {{- end }}
{{- end }}
