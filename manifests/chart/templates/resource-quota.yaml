{{- /* GKE admits a pod of a system priority class only to a namespace that has a quota for that class. */}}
{{- $isCritical := has .Values.priorityClassName (list "system-cluster-critical" "system-node-critical") }}
{{- if and $isCritical (dig "priorityClassQuota" true .Values.AsMap) -}}
apiVersion: v1
kind: ResourceQuota
metadata:
  {{- include "chaperone.metadata" . | nindent 2 }}
spec:
  hard:
    # It is there to permit, not to limit, and it also counts the namespace's other pods of this class.
    pods: 1G
  scopeSelector:
    matchExpressions:
      - scopeName: PriorityClass
        operator: In
        values: [{{ .Values.priorityClassName }}]
{{- end }}
