{{/* The container's ports by name, as JSON. After "helm upgrade --reuse-values" the value may be absent. */}}
{{- define "chaperone.ports" -}}
{{- $https := (.Values.ports).https | default 8443 | int }}
{{- $ops := (.Values.ports).ops | default 8080 | int }}
{{- if eq $https $ops }}
  {{- fail (printf "ports.https and ports.ops must differ, but both are %d" $https) }}
{{- end }}
{{- dict "https" $https "ops" $ops | toJson }}
{{- end }}
