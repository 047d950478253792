{{/*
The resources that Chaperone is given, as JSON: the default ones and extraResources, less excludedResources,
each as "plural[.group]".
*/}}
{{- define "chaperone.givenResources" -}}
{{- $known := .Files.Get "files/resources.yaml" | fromYaml }}
{{- range .Values.extraResources }}
  {{- if and (not (contains "." .)) (not (has . $known.core)) }}
    {{- fail (printf "extraResources: %q is not one of the core resources (%s); add its API group, as in ingresses.networking.k8s.io" . (join ", " $known.core)) }}
  {{- end }}
  {{- if eq (include "chaperone.group" .) "chaperone.dev" }}
    {{- fail (printf "extraResources: %q is one of Chaperone's own policies, which it does not edit" .) }}
  {{- end }}
{{- end }}
{{- $given := concat $known.default (.Values.extraResources | default list) | uniq }}
{{- range .Values.excludedResources }}
  {{- if not (has . $known.excludable) }}
    {{- $isDefault := or (has . $known.default) (has (print . ".apps") $known.default) (has (print . ".batch") $known.default) }}
    {{- $why := ternary "is a resource that Chaperone cannot do without" "is not a default resource" $isDefault }}
    {{- fail (printf "excludedResources: %q %s; these can be excluded: %s" . $why (join ", " $known.excludable)) }}
  {{- end }}
  {{- if has . ($.Values.extraResources | default list) }}
    {{- fail (printf "excludedResources: %q is also in extraResources" .) }}
  {{- end }}
  {{- $given = without $given . }}
{{- end }}
{{- toJson $given }}
{{- end }}

{{- define "chaperone.group" -}}
{{ splitList "." . | rest | join "." }}
{{- end }}

{{/*
One rule for each API group among .resources, for RBAC or for admission. Each plural is listed once for each of
.suffixes (default: the resource itself), and each rule also gets .fields.
*/}}
{{- define "chaperone.rules" -}}
{{- $groups := dict }}
{{- range $resource := .resources }}
  {{- $group := include "chaperone.group" $resource }}
  {{- range $.suffixes | default (list "") }}
    {{- $name := print (splitList "." $resource | first) . }}
    {{- $_ := set $groups $group (append (get $groups $group | default list) $name) }}
  {{- end }}
{{- end }}
{{- $rules := list }}
{{- range $group, $names := $groups }}
  {{- $rules = append $rules (merge (dict "apiGroups" (list $group) "resources" (sortAlpha $names)) $.fields) }}
{{- end }}
{{- toYaml $rules }}
{{- end }}
