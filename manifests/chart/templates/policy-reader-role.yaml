{{- $policies := (.Files.Get "files/resources.yaml" | fromYaml).clusterPolicies }}
# For "chaperone check --cluster" by a namespace's admin. It is bound to nobody, because the status of a
# cluster-scoped policy names objects of every namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: chaperone-policy-reader
  labels:
    {{- include "chaperone.labels" . | nindent 4 }}
rules:
  {{- include "chaperone.rules" (dict "resources" $policies "fields" (dict "verbs" (list "get" "list"))) | nindent 2 }}
