# Written by `npm run generate` from the behaviours in src. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterinheritancepolicies.chaperone.dev
spec:
  group: chaperone.dev
  scope: Cluster
  names:
    kind: ClusterInheritancePolicy
    listKind: ClusterInheritancePolicyList
    plural: clusterinheritancepolicies
    singular: clusterinheritancepolicy
    shortNames:
      - cinp
    categories:
      - chaperone
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Mode
          type: string
          jsonPath: .spec.mode
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Matched
          type: integer
          jsonPath: .status.matched
        - name: Pending
          type: integer
          jsonPath: .status.pending
        - name: Conflicts
          type: integer
          jsonPath: .status.conflicts
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - name: Priority
          type: integer
          jsonPath: .spec.priority
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          description: Keeps a parent's labels and annotations, such as team and runmode, on its live pods and claims without
            restarting them.
          type: object
          required:
            - spec
          properties:
            apiVersion:
              type: string
              description: The version of the schema that this object follows.
            kind:
              type: string
              description: The kind of this object.
            metadata:
              type: object
            spec:
              description: What the policy asks for.
              type: object
              required:
                - match
              x-kubernetes-preserve-unknown-fields: true
              properties:
                mode:
                  description: Enforce makes the edits. Audit acts as if the policy were absent and reports in status what it would
                    change. Paused makes no new edit and keeps those already made.
                  type: string
                  enum:
                    - Enforce
                    - Audit
                    - Paused
                  default: Enforce
                priority:
                  description: Where policies of the same standing compete, the higher priority wins, then the first name.
                  type: integer
                  default: 0
                match:
                  description: The parents. All parts must hold.
                  type: object
                  required:
                    - kinds
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    kinds:
                      description: Kinds to match. A bare Kind is the built-in one; a custom kind needs its group, as in Widget.example.com.
                      type: array
                      items:
                        type: string
                    names:
                      description: Match only objects with one of these names. * is a wildcard.
                      type: array
                      items:
                        type: string
                    selector:
                      description: "Match only objects with these labels, as their users wrote them: Chaperone's edits do not count."
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        matchLabels:
                          description: Labels that must all be present.
                          type: object
                          additionalProperties:
                            type: string
                        matchExpressions:
                          description: Requirements that must all hold.
                          type: array
                          items:
                            type: object
                            required:
                              - key
                              - operator
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              key:
                                description: The label key.
                                type: string
                              operator:
                                description: How the key relates to the values.
                                type: string
                                enum:
                                  - In
                                  - NotIn
                                  - Exists
                                  - DoesNotExist
                              values:
                                description: One or more values for In and NotIn, and none otherwise.
                                type: array
                                items:
                                  type: string
                    exclude:
                      description: Leave these objects out. Any one part excludes, and an empty part excludes nothing.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        names:
                          description: Objects with one of these names, and the pods of such workloads. * is a wildcard.
                          type: array
                          items:
                            type: string
                        selector:
                          description: Objects with these labels, as their users wrote them.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            matchLabels:
                              description: Labels that must all be present.
                              type: object
                              additionalProperties:
                                type: string
                            matchExpressions:
                              description: Requirements that must all hold.
                              type: array
                              items:
                                type: object
                                required:
                                  - key
                                  - operator
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  key:
                                    description: The label key.
                                    type: string
                                  operator:
                                    description: How the key relates to the values.
                                    type: string
                                    enum:
                                      - In
                                      - NotIn
                                      - Exists
                                      - DoesNotExist
                                  values:
                                    description: One or more values for In and NotIn, and none otherwise.
                                    type: array
                                    items:
                                      type: string
                        namespaces:
                          description: Objects in these namespaces. * is a wildcard.
                          type: array
                          items:
                            type: string
                        namespaceSelector:
                          description: Objects whose namespace has these labels.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            matchLabels:
                              description: Labels that must all be present.
                              type: object
                              additionalProperties:
                                type: string
                            matchExpressions:
                              description: Requirements that must all hold.
                              type: array
                              items:
                                type: object
                                required:
                                  - key
                                  - operator
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  key:
                                    description: The label key.
                                    type: string
                                  operator:
                                    description: How the key relates to the values.
                                    type: string
                                    enum:
                                      - In
                                      - NotIn
                                      - Exists
                                      - DoesNotExist
                                  values:
                                    description: One or more values for In and NotIn, and none otherwise.
                                    type: array
                                    items:
                                      type: string
                    namespaces:
                      description: Match only objects in these namespaces. * is a wildcard.
                      type: array
                      items:
                        type: string
                    namespaceSelector:
                      description: Match only objects whose namespace has these labels.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        matchLabels:
                          description: Labels that must all be present.
                          type: object
                          additionalProperties:
                            type: string
                        matchExpressions:
                          description: Requirements that must all hold.
                          type: array
                          items:
                            type: object
                            required:
                              - key
                              - operator
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              key:
                                description: The label key.
                                type: string
                              operator:
                                description: How the key relates to the values.
                                type: string
                                enum:
                                  - In
                                  - NotIn
                                  - Exists
                                  - DoesNotExist
                              values:
                                description: One or more values for In and NotIn, and none otherwise.
                                type: array
                                items:
                                  type: string
                to:
                  description: "What inherits: Pod, PersistentVolumeClaim (a StatefulSet's claims), or both. Only pods, unless set."
                  type: array
                  items:
                    type: string
                    enum:
                      - Pod
                      - PersistentVolumeClaim
                annotations:
                  description: The annotations that are inherited. Give these, labels, or both.
                  type: array
                  items:
                    type: object
                    required:
                      - key
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      key:
                        description: The annotation key, such as runmode.
                        type: string
                      default:
                        description: The value for pods whose parent does not set the key.
                        type: string
                      allowed:
                        description: The only values that a parent may be given.
                        type: array
                        items:
                          type: string
                labels:
                  description: The labels that are inherited. One that a controller selects on is never changed.
                  type: array
                  items:
                    type: object
                    required:
                      - key
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      key:
                        description: The label key, such as team.
                        type: string
                      default:
                        description: The value for pods whose parent does not set the key.
                        type: string
                      allowed:
                        description: The only values that a parent may be given.
                        type: array
                        items:
                          type: string
                parentLabel:
                  description: Find a pod's parent by this label, whose value is the parent's name, in place of ownership.
                  type: string
                onConflict:
                  description: What to do where the user has another value. KeepExisting keeps the user's value and reports it. Overwrite
                    writes ours and records the user's, which comes back when the policy goes.
                  type: string
                  enum:
                    - KeepExisting
                    - Overwrite
                  default: Overwrite
            status:
              description: What Chaperone has done with the policy.
              type: object
              properties:
                observedGeneration:
                  description: The generation that this status describes.
                  type: integer
                matched:
                  description: Objects that the policy matches.
                  type: integer
                judged:
                  description: Objects that its requirements judge. A workload counts for its pods. Absent when there are none.
                  type: integer
                exempt:
                  description: Those of them that fall short and are exempt. Absent when there are none.
                  type: integer
                pending:
                  description: Objects still to be changed. Under Audit or Paused, those that Enforce would change.
                  type: integer
                inProgress:
                  description: Pods that are being replaced by a surge. Absent when there are none.
                  type: integer
                surges:
                  description: Up to ten of those pods. Absent when there are none.
                  type: array
                  items:
                    type: object
                    required:
                      - pod
                      - since
                      - waitsFor
                    properties:
                      pod:
                        description: The pod whose eviction waits, as namespace/name.
                        type: string
                      node:
                        description: The pod's node.
                        type: string
                      since:
                        description: When its eviction was first held.
                        type: string
                        format: date-time
                      waitsFor:
                        description: Why the pod cannot go yet.
                        type: string
                podsWithoutShutdownDelay:
                  description: Running pods that do not have the shutdown delay yet. Absent if the policy has none.
                  type: integer
                conflicts:
                  description: Objects on which the policy cannot have its way.
                  type: integer
                problems:
                  description: Up to ten of the problems found.
                  type: array
                  items:
                    type: object
                    required:
                      - object
                      - reason
                      - message
                    properties:
                      object:
                        description: The object, as Kind/name or Kind/namespace/name.
                        type: string
                      reason:
                        description: The cause, in one word.
                        type: string
                      message:
                        description: What happened, and what to do.
                        type: string
                problemHashes:
                  description: By these a new leader knows which problems have had their Event. Present with 10 to 2,500 problems.
                  type: string
                conditions:
                  description: The Ready condition.
                  type: array
                  items:
                    type: object
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - observedGeneration
                      - lastTransitionTime
                    properties:
                      type:
                        description: "Ready: this generation has reached every existing object."
                        type: string
                      status:
                        description: Whether the condition holds.
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                      reason:
                        description: The cause, in one word.
                        type: string
                      message:
                        description: The cause, in a sentence.
                        type: string
                      observedGeneration:
                        description: The generation that the condition describes.
                        type: integer
                      lastTransitionTime:
                        description: When the status last changed.
                        type: string
                        format: date-time
