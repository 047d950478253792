{{/* Admission rules for .operations on .resources; .suffixes as in chaperone.rules. */}}
{{- define "chaperone.admissionRules" -}}
{{- $fields := dict "operations" .operations "apiVersions" (list "*") "scope" "*" }}
{{- include "chaperone.rules" (dict "resources" .resources "suffixes" .suffixes "fields" $fields) }}
{{- end }}

{{/* Our own namespace is left out so that a dead Chaperone can always be restarted. */}}
{{- define "chaperone.namespaceSelector" -}}
{{- $excluded := concat (list "kube-system" "kube-node-lease" .Release.Namespace) (.Values.excludedNamespaces | default list) -}}
matchExpressions:
  - key: kubernetes.io/metadata.name
    operator: NotIn
    values: {{ $excluded | uniq | sortAlpha | toJson }}
{{- end }}

{{/* The given resources by failure policy, as JSON. Nodes fail open, or a cluster could not get a node to run us on. */}}
{{- define "chaperone.failureClasses" -}}
{{- $given := include "chaperone.givenResources" . | fromJsonArray }}
{{- $objects := dict "name" "objects" "resources" (without $given "nodes") "failurePolicy" .Values.webhook.failurePolicy }}
{{- $nodes := dict "name" "nodes" "resources" (list "nodes") "failurePolicy" "Ignore" }}
{{- ternary (list $objects $nodes) (list $objects) (has "nodes" $given) | toJson }}
{{- end }}

{{/* How the API server calls .path. There is no caBundle: Chaperone or cert-manager owns that field. */}}
{{- define "chaperone.webhookCall" -}}
admissionReviewVersions: [v1]
sideEffects: {{ .sideEffects | default "None" }}
matchPolicy: Equivalent
clientConfig:
  service:
    name: chaperone
    namespace: {{ .root.Release.Namespace | quote }}
    path: {{ .path }}
    port: 443
{{- end }}

{{- define "chaperone.webhookMetadata" -}}
name: chaperone
labels:
  {{- include "chaperone.labels" . | nindent 2 }}
{{- $annotations := deepCopy (.Values.webhook.annotations | default dict) }}
{{- /*
AKS adds terms to every webhook's namespaceSelector unless it is told not to. They would conflict with the next
server-side apply, and let the policies of some namespaces skip the check of their author.
*/}}
{{- $annotations = merge $annotations (dict "admissions.enforcer/disabled" "true") }}
{{- if .Values.certManager.enabled }}
  {{- $_ := set $annotations "cert-manager.io/inject-ca-from" (print .Release.Namespace "/chaperone") }}
{{- end }}
annotations:
  {{- toYaml $annotations | nindent 2 }}
{{- end }}
