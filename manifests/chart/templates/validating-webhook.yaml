{{- $known := .Files.Get "files/resources.yaml" | fromYaml -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "chaperone.webhookMetadata" . | nindent 2 }}
webhooks:
  {{- /* No namespace is left out: a policy must never be stored without its author's rights being checked. */}}
  - name: policies.validate.chaperone.dev
    {{- include "chaperone.webhookCall" (dict "root" . "route" "/validate") | nindent 4 }}
    failurePolicy: Fail
    timeoutSeconds: 10
    rules:
      {{- include "chaperone.admissionRules" (dict "resources" $known.policies "operations" (list "CREATE" "UPDATE")) | nindent 6 }}
    matchConditions:
      - name: spec-set-or-changed
        expression: oldObject == null || object.?spec != oldObject.?spec
  {{- range include "chaperone.failureClasses" . | fromJsonArray }}
  - name: {{ .name }}.validate.chaperone.dev
    {{- include "chaperone.webhookCall" (dict "root" $ "route" "/validate") | nindent 4 }}
    failurePolicy: {{ .failurePolicy }}
    timeoutSeconds: {{ $.Values.webhook.timeoutSeconds }}
    namespaceSelector:
      {{- include "chaperone.namespaceSelector" $ | nindent 6 }}
    rules:
      {{- include "chaperone.admissionRules" (dict "resources" .resources "operations" (list "CREATE" "UPDATE")) | nindent 6 }}
    {{- /*
    On a controller's pod only our own keys can be wrong, so it is sent only when one of those changes. Any other object
    is sent when it is new or its metadata changes, or that of a template: a policy may require keys there, or limit their
    values. Chaperone's own writes need no check, and nor do the keys that it writes.
    */}}
    matchConditions:
      - name: metadata-set-or-changed
        expression: |-
          request.userInfo.username != 'system:serviceaccount:{{ $.Release.Namespace }}:chaperone' && (
            request.kind.kind in ['Pod', 'ReplicaSet'] && request.kind.group in ['', 'apps'] &&
            object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false))
            ? object.metadata.?annotations.orValue({}).exists(key, key.startsWith('chaperone.dev/') &&
                !(key in ['chaperone.dev/ledger', 'chaperone.dev/disruption-policy', 'chaperone.dev/replacing', 'chaperone.dev/added',
                  'chaperone.dev/shutdown-delayed']) &&
                (oldObject == null || oldObject.metadata.?annotations[?key] != object.metadata.annotations[?key]))
            : oldObject == null ||
              object.metadata.?labels != oldObject.metadata.?labels ||
              object.metadata.?annotations != oldObject.metadata.?annotations ||
              object.?spec.?template.?metadata != oldObject.?spec.?template.?metadata ||
              object.?spec.?volumeClaimTemplates != oldObject.?spec.?volumeClaimTemplates ||
              object.?spec.?jobTemplate != oldObject.?spec.?jobTemplate)
  {{- end }}
  {{- /* Always open: it only warns of a budget that would block a drain. */}}
  - name: budgets.validate.chaperone.dev
    {{- include "chaperone.webhookCall" (dict "root" . "route" "/validate") | nindent 4 }}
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
  {{- /* Always open: while Chaperone is down, evictions pass as they would without it. */}}
  - name: evictions.validate.chaperone.dev
    {{- include "chaperone.webhookCall" (dict "root" . "route" "/evict" "sideEffects" "NoneOnDryRun") | nindent 4 }}
    failurePolicy: Ignore
    timeoutSeconds: 10
    namespaceSelector:
      {{- include "chaperone.namespaceSelector" . | nindent 6 }}
    rules:
      {{- include "chaperone.admissionRules" (dict "resources" (list "pods") "suffixes" (list "/eviction") "operations" (list "CREATE")) | nindent 6 }}
  {{- end }}
