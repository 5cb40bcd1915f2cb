{{/* What the pods of every task share. They meet the restricted Pod Security level. */}}

{{- define "cotangent.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  # Otherwise each new pod would open the label secret on the state volume to its group.
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
{{- $affinity := deepCopy .Values.affinity }}
{{- if and (eq .Values.state.accessMode "ReadWriteOnce") (not $affinity.podAffinity) }}
{{- $release := dict "matchLabels" (include "cotangent.selector" . | fromYaml) }}
{{- $sameNode := dict "topologyKey" "kubernetes.io/hostname" "labelSelector" $release }}
{{- $_ := set $affinity "podAffinity" (dict "requiredDuringSchedulingIgnoredDuringExecution" (list $sameNode)) }}
# Only one node can mount the state volume.
{{- end }}
affinity: {{ toJson $affinity }}
volumes:
  - name: job
    configMap: {name: {{ include "cotangent.name" . }}-job}
  - name: key
    secret:
      secretName: {{ required "Set secrets.key to the Secret that holds this party's key." .Values.secrets.key | quote }}
      defaultMode: 288 # 0440
  - {{ .Values.spill | default (dict "emptyDir" dict) | merge (dict "name" "spill") | toJson }}
  - name: state
    persistentVolumeClaim:
      claimName: {{ .Values.state.claim | default (printf "%s-state" (include "cotangent.name" .)) | quote }}
  {{- with .Values.data.claim }}
  - name: data
    persistentVolumeClaim: {claimName: {{ quote . }}, readOnly: true}
  {{- end }}
{{- end }}

{{- define "cotangent.container" -}}
name: cotangent
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
env:
  - {name: TMPDIR, value: /spill}
  {{- with .Values.secrets.proxy }}
  - name: COTANGENT_PROXY
    valueFrom:
      secretKeyRef: {name: {{ quote . }}, key: url}
  {{- end }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
volumeMounts:
  - {name: job, mountPath: /job.toml, subPath: job.toml, readOnly: true}
  - {name: key, mountPath: /key, readOnly: true}
  - {name: state, mountPath: /state}
  - {name: spill, mountPath: /spill}
  {{- if .Values.data.claim }}
  - {name: data, mountPath: /data, readOnly: true}
  {{- end }}
{{- end }}

{{/* It takes the chart's context, and the values of its task, such as `train`. */}}
{{- define "cotangent.arguments" -}}
{{- $values := (index . 0).Values }}
{{- $task := index . 1 }}
{{- $party := required "Set party to \"coordinator\", or to a worker's name in the job." $values.party -}}
- node
- --config=/job.toml
- --key=/key/key
- --ledger=/state/_ledger
- {{ include "cotangent.argument" (print "--name=" $party) }}
{{- with $task.table }}
{{- if not $values.data.claim }}{{ fail "Set data.claim to the volume that holds the table." }}{{ end }}
- {{ include "cotangent.argument" (printf "--data=%s=/data/%s" $party .) }}
{{- end }}
{{- end }}
