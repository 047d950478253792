# Written by `npm run generate` from the behaviours in src. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterdisruptionpolicies.chaperone.dev
spec:
  group: chaperone.dev
  scope: Cluster
  names:
    kind: ClusterDisruptionPolicy
    listKind: ClusterDisruptionPolicyList
    plural: clusterdisruptionpolicies
    singular: clusterdisruptionpolicy
    shortNames:
      - cdp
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
          description: Gives each matching workload a companion PodDisruptionBudget.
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
                  description: "The workloads: Deployments, StatefulSets, or custom kinds with a scale subresource."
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
                minAvailable:
                  description: Pods that must stay available, as a number or a percentage. The default is 50%.
                  x-kubernetes-int-or-string: true
                maxUnavailable:
                  description: Pods that may be unavailable, as a number or a percentage, in place of minAvailable.
                  x-kubernetes-int-or-string: true
                minReplicas:
                  description: A workload with fewer replicas gets no PodDisruptionBudget.
                  type: integer
                  default: 2
                unhealthyPodEvictionPolicy:
                  description: Whether pods that are not ready may always be evicted.
                  type: string
                  enum:
                    - AlwaysAllow
                    - IfHealthyBudget
                  default: AlwaysAllow
                copyLabels:
                  description: Label keys to copy from the workload to its PodDisruptionBudget.
                  type: array
                  items:
                    type: string
                labels:
                  description: Labels for each PodDisruptionBudget. They win over copyLabels.
                  type: object
                  additionalProperties:
                    type: string
                annotations:
                  description: Annotations for each PodDisruptionBudget.
                  type: object
                  additionalProperties:
                    type: string
                surge:
                  description: Start a replacement before a drain evicts a Deployment's pod, if it is the only Ready one or its budget
                    allows no eviction. Absent is off, and {} is on.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    timeout:
                      description: How long an eviction may wait for the replacement, such as 90s or 10m. The default is below the 15 minutes
                        after which EKS fails an upgrade.
                      type: string
                      default: 10m
                shutdownDelay:
                  description: How long each new pod goes on serving after it is told to stop, from 1s to 5m, so that Services and load
                    balancers can drop it first. Absent is off.
                  type: string
                allowBlocking:
                  description: Keep a budget that allows no eviction. Otherwise it is loosened to allow one, and reported.
                  type: boolean
                  default: false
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
