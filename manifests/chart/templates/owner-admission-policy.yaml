{{- /*
An owner reference lets the garbage collector delete an object, so asking Chaperone for one takes the right to delete
it. The note of a surge gets a pod evicted, so writing one takes the right to evict. The API server checks both itself, because the webhooks fail open.
*/ -}}
{{- $given := include "chaperone.givenResources" . | fromJsonArray -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: chaperone-owner
  labels:
    {{- include "chaperone.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    objectSelector: {}
    namespaceSelector:
      {{- include "chaperone.namespaceSelector" . | nindent 6 }}
    resourceRules:
      {{- include "chaperone.admissionRules" (dict "resources" $given "suffixes" (list "" "/status") "operations" (list "UPDATE")) | nindent 6 }}
      {{- /* The API server copies a Binding's annotations onto its pod. */}}
      - apiGroups: ['']
        apiVersions: ['*']
        operations: [CREATE]
        resources: [bindings, pods/binding]
        scope: '*'
  matchConditions:
    - name: owner-or-ledger-changed
      expression: |-
        ['chaperone.dev/owner', 'chaperone.dev/ledger', 'chaperone.dev/replacing'].exists(key, oldObject == null
          ? object.metadata.?annotations[?key].hasValue()
          : object.metadata.?annotations[?key] != oldObject.metadata.?annotations[?key] &&
            !has(oldObject.metadata.deletionTimestamp))
  {{- /* Variables are evaluated on first use, so the authorizer is asked only when ownership changes. */}}
  variables:
    - name: mayDelete
      expression: |-
        authorizer.group(request.resource.group).resource(request.resource.resource)
          .namespace(request.?namespace.orValue('')).name(request.name).check('delete').allowed()
    - name: entries
      expression: |-
        object.metadata.?annotations[?'chaperone.dev/ledger'].orValue('').findAll(r'\{"at":"owner"[^}]*\}')
    - name: oldEntries
      expression: |-
        oldObject.metadata.?annotations[?'chaperone.dev/ledger'].orValue('').findAll(r'\{"at":"owner"[^}]*\}')
  validations:
    - expression: oldObject != null
      reason: Forbidden
      message: a Binding may not carry the annotation chaperone.dev/owner or chaperone.dev/ledger, nor chaperone.dev/replacing
    - expression: |-
        oldObject == null || request.kind.kind != 'Pod' || request.kind.group != '' ||
        object.metadata.?annotations[?'chaperone.dev/replacing'] ==
        oldObject.metadata.?annotations[?'chaperone.dev/replacing'] ||
        authorizer.group('').resource('pods').subresource('eviction')
          .namespace(request.namespace).name(request.name).check('create').allowed()
      reason: Forbidden
      message: >-
        setting, changing or removing the annotation chaperone.dev/replacing needs permission to evict this pod
    - expression: |-
        oldObject == null ||
        object.metadata.?annotations[?'chaperone.dev/owner'] ==
        oldObject.metadata.?annotations[?'chaperone.dev/owner'] || variables.mayDelete
      reason: Forbidden
      message: >-
        setting, changing or removing the annotation chaperone.dev/owner needs permission to delete this object,
        because an object is deleted with its owner
    {{- /* The quadratic comparison comes last, so an oversized ledger cannot lock out those who may delete. */}}
    - expression: |-
        oldObject == null || variables.entries == variables.oldEntries || variables.mayDelete ||
        variables.entries.all(entry, entry in variables.oldEntries)
      reason: Forbidden
      message: >-
        adding an owner entry to the annotation chaperone.dev/ledger needs permission to delete this object;
        leave that annotation as Chaperone wrote it
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: chaperone-owner
  labels:
    {{- include "chaperone.labels" . | nindent 4 }}
spec:
  policyName: chaperone-owner
  validationActions: [Deny]
