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

{{/* The ports that this party dials, with spaces between. */}}
{{- define "cotangent.dialled" -}}
{{- $relay := include "cotangent.relay" . }}
{{- if .Values.secrets.proxy }}
{{- .Values.networkPolicy.proxyPort | default 3128 | int }}
{{- else if $relay }}
{{- $host := regexReplaceAll "^wss?://|/.*$" $relay "" }}
{{- regexFind ":[0-9]+$" $host | trimPrefix ":" | default (ternary 443 80 (hasPrefix "wss:" $relay)) }}
{{- else }}
{{- $trainAt := .Values.train.address }}
{{- if not $trainAt }}
{{- $job := fromToml .Values.job }}
{{- with $job.Error }}{{ fail (print "Helm cannot read the job, to find its `address`. Correct it, or set train.address: " .) }}{{ end }}
{{- $trainAt = dig "coordinator" "address" "" $job }}
{{- end }}
{{- $addresses := concat (list $trainAt .Values.serve.address ((.Values.predict).address | default "")) ((.Values.standing).addresses | default list) | join "," | splitList "," }}
{{- /* Within one cluster a policy sees the pods' own ports, and not the Service's. */ -}}
7700 7701{{ if or (.Values.predict).enabled (include "cotangent.stands" .) }} 7702{{ end }}
{{- range $addresses }}{{ regexFind ":[0-9]+$" . | replace ":" " " }}{{ end }}
{{- end }}
{{- end }}
