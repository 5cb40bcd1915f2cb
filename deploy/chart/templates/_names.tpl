{{/* The start of a name, and a hash of the release's name that keeps it apart from others. */}}
{{- define "cotangent.shortened" -}}
{{ regexReplaceAll "[-.]+$" (index . 1 | trunc 27) "" }}-{{ (index . 0).Release.Name | sha256sum | trunc 8 }}
{{- end }}

{{/* At most 36 characters, which leaves room for the longest suffix, a Job's. */}}
{{- define "cotangent.name" -}}
{{- if gt (len .Release.Name) 36 }}{{ include "cotangent.shortened" (list . .Release.Name) }}
{{- else }}{{ .Release.Name }}{{ end }}
{{- end }}

{{/* A Service's name must also start with a letter, and have no dot. */}}
{{- define "cotangent.serviceName" -}}
{{- $name := include "cotangent.name" . }}
{{- if regexMatch "^[a-z][^.]*$" $name }}{{ $name }}
{{- else }}{{ include "cotangent.shortened" (list . (print "cotangent-" .Release.Name | replace "." "-")) }}{{ end }}
{{- end }}

{{- define "cotangent.selector" -}}
app.kubernetes.io/name: cotangent
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "cotangent.labels" -}}
{{ include "cotangent.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Empty for a worker. */}}
{{- define "cotangent.isCoordinator" -}}
{{ if eq .Values.party "coordinator" }}true{{ end }}
{{- end }}

{{/* Empty unless this is a standing worker. An upgrade with --reuse-values may lack the value. */}}
{{- define "cotangent.stands" -}}
{{ if (.Values.standing).enabled }}true{{ end }}
{{- end }}

{{/* Empty unless it scores in parts. A standing worker takes those as they come. */}}
{{- define "cotangent.predicts" -}}
{{ if and (.Values.predict).enabled (not (include "cotangent.stands" .)) }}true{{ end }}
{{- end }}

{{/* The job's relay, if it has one. */}}
{{- define "cotangent.relay" -}}
{{- $job := fromToml .Values.job }}
{{- $job.relay | default (dig "coordinator" "relay" "" $job) }}
{{- end }}

{{/* An argument. Kubernetes would expand $(NAME) in it. */}}
{{- define "cotangent.argument" -}}
{{ . | replace "$" "$$" | quote }}
{{- end }}
