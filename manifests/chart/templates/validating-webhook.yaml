{{- $known := .Files.Get "files/resources.yaml" | fromYaml -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "chaperone.webhookMetadata" . | nindent 2 }}
webhooks:
  {{- /* No namespace is left out: a policy must never be stored without its author's rights being checked. */}}
  - name: policies.validate.chaperone.dev
    {{- include "chaperone.webhookCall" (dict "root" . "path" "/validate") | nindent 4 }}
    failurePolicy: Fail
    timeoutSeconds: 10
    rules:
      {{- include "chaperone.admissionRules" (dict "resources" $known.policies "operations" (list "CREATE" "UPDATE")) | nindent 6 }}
    matchConditions:
      - name: spec-set-or-changed
        expression: oldObject == null || object.?spec != oldObject.?spec
  {{- range include "chaperone.failureClasses" . | fromJsonArray }}
  - name: {{ .name }}.validate.chaperone.dev
    {{- include "chaperone.webhookCall" (dict "root" $ "path" "/validate") | nindent 4 }}
    failurePolicy: {{ .failurePolicy }}
    timeoutSeconds: {{ $.Values.webhook.timeoutSeconds }}
    namespaceSelector:
      {{- include "chaperone.namespaceSelector" $ | nindent 6 }}
    rules:
      {{- include "chaperone.admissionRules" (dict "resources" .resources "operations" (list "CREATE" "UPDATE")) | nindent 6 }}
    {{- /*
    On a pod only our own keys can be wrong. Any other kind can be a parent, where a policy may limit the values of
    any key. The keys that Chaperone writes itself need no check.
    */}}
    matchConditions:
      - name: annotation-set-or-changed
        expression: |-
          has(object.metadata.annotations) && object.metadata.annotations.exists(key,
            (key.startsWith('chaperone.dev/') || request.kind.kind != 'Pod' || request.kind.group != '') &&
            !(key in ['chaperone.dev/ledger', 'chaperone.dev/disruption-policy', 'chaperone.dev/replacing']) &&
            (oldObject == null || oldObject.metadata.?annotations[?key] != object.metadata.annotations[?key]))
  {{- end }}
  {{- /* Always open: it only warns of a budget that would block a drain. */}}
  - name: budgets.validate.chaperone.dev
    {{- include "chaperone.webhookCall" (dict "root" . "path" "/validate") | nindent 4 }}
    failurePolicy: Ignore
    timeoutSeconds: {{ .Values.webhook.timeoutSeconds }}
    namespaceSelector:
      {{- include "chaperone.namespaceSelector" . | nindent 6 }}
    rules:
      {{- include "chaperone.admissionRules" (dict "resources" (list "poddisruptionbudgets.policy") "operations" (list "CREATE" "UPDATE")) | nindent 6 }}
    matchConditions:
      - name: spec-set-or-changed
        expression: oldObject == null || object.?spec != oldObject.?spec
      - name: not-chaperone
        expression: request.userInfo.username != 'system:serviceaccount:{{ .Release.Namespace }}:chaperone'
  {{- if dig "evictions" true .Values.webhook }}
  {{- /* Always open: while Chaperone is down, a drain goes on as it would without it. */}}
  - name: evictions.validate.chaperone.dev
    {{- include "chaperone.webhookCall" (dict "root" . "path" "/evict" "sideEffects" "NoneOnDryRun") | nindent 4 }}
    failurePolicy: Ignore
    timeoutSeconds: 10
    namespaceSelector:
      {{- include "chaperone.namespaceSelector" . | nindent 6 }}
    rules:
      {{- include "chaperone.admissionRules" (dict "resources" (list "pods") "suffixes" (list "/eviction") "operations" (list "CREATE")) | nindent 6 }}
  {{- end }}
