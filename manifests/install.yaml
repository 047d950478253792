# Written by `npm run generate` from manifests/chart. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  name: chaperone-system
  labels:
    app.kubernetes.io/name: chaperone
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: chaperone
    app.kubernetes.io/version: 0.2.0
  name: clusterdisruptionpolicies.chaperone.dev
spec:
  group: chaperone.dev
  names:
    categories:
      - chaperone
    kind: ClusterDisruptionPolicy
    listKind: ClusterDisruptionPolicyList
    plural: clusterdisruptionpolicies
    shortNames:
      - cdp
    singular: clusterdisruptionpolicy
  scope: Cluster
  versions:
    - additionalPrinterColumns:
        - jsonPath: .spec.mode
          name: Mode
          type: string
        - jsonPath: .status.conditions[?(@.type=="Ready")].status
          name: Ready
          type: string
        - jsonPath: .status.matched
          name: Matched
          type: integer
        - jsonPath: .status.pending
          name: Pending
          type: integer
        - jsonPath: .status.conflicts
          name: Conflicts
          type: integer
        - jsonPath: .status.conditions[?(@.type=="Ready")].reason
          name: Reason
          type: string
        - jsonPath: .spec.priority
          name: Priority
          priority: 1
          type: integer
        - jsonPath: .metadata.creationTimestamp
          name: Age
          type: date
      name: v1alpha1
      schema:
        openAPIV3Schema:
          description: Gives each matching workload a companion PodDisruptionBudget.
          properties:
            apiVersion:
              description: The version of the schema that this object follows.
              type: string
            kind:
              description: The kind of this object.
              type: string
            metadata:
              type: object
            spec:
              description: What the policy asks for.
              properties:
                allowBlocking:
                  default: false
                  description: Keep a budget that allows no eviction. Otherwise it is loosened to allow one, and reported.
                  type: boolean
                annotations:
                  additionalProperties:
                    type: string
                  description: Annotations for each PodDisruptionBudget.
                  type: object
                copyLabels:
                  description: Label keys to copy from the workload to its PodDisruptionBudget.
                  items:
                    type: string
                  type: array
                labels:
                  additionalProperties:
                    type: string
                  description: Labels for each PodDisruptionBudget. They win over copyLabels.
                  type: object
                match:
                  description: "The workloads: Deployments, StatefulSets, or custom kinds with a scale subresource."
                  properties:
                    exclude:
                      description: Leave these objects out. Any one part excludes, and an empty part excludes nothing.
                      properties:
                        names:
                          description: Objects with one of these names, and the pods of such workloads. * is a wildcard.
                          items:
                            type: string
                          type: array
                        namespaceSelector:
                          description: Objects whose namespace has these labels.
                          properties:
                            matchExpressions:
                              description: Requirements that must all hold.
                              items:
                                properties:
                                  key:
                                    description: The label key.
                                    type: string
                                  operator:
                                    description: How the key relates to the values.
                                    enum:
                                      - In
                                      - NotIn
                                      - Exists
                                      - DoesNotExist
                                    type: string
                                  values:
                                    description: One or more values for In and NotIn, and none otherwise.
                                    items:
                                      type: string
                                    type: array
                                required:
                                  - key
                                  - operator
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: Labels that must all be present.
                              type: object
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        namespaces:
                          description: Objects in these namespaces. * is a wildcard.
                          items:
                            type: string
                          type: array
                        selector:
                          description: Objects with these labels, as their users wrote them.
                          properties:
                            matchExpressions:
                              description: Requirements that must all hold.
                              items:
                                properties:
                                  key:
                                    description: The label key.
                                    type: string
                                  operator:
                                    description: How the key relates to the values.
                                    enum:
                                      - In
                                      - NotIn
                                      - Exists
                                      - DoesNotExist
                                    type: string
                                  values:
                                    description: One or more values for In and NotIn, and none otherwise.
                                    items:
                                      type: string
                                    type: array
                                required:
                                  - key
                                  - operator
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: Labels that must all be present.
                              type: object
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    kinds:
                      description: Kinds to match. A bare Kind is the built-in one; a custom kind needs its group, as in Widget.example.com.
                      items:
                        type: string
                      type: array
                    names:
                      description: Match only objects with one of these names. * is a wildcard.
                      items:
                        type: string
                      type: array
                    namespaceSelector:
                      description: Match only objects whose namespace has these labels.
                      properties:
                        matchExpressions:
                          description: Requirements that must all hold.
                          items:
                            properties:
                              key:
                                description: The label key.
                                type: string
                              operator:
                                description: How the key relates to the values.
                                enum:
                                  - In
                                  - NotIn
                                  - Exists
                                  - DoesNotExist
                                type: string
                              values:
                                description: One or more values for In and NotIn, and none otherwise.
                                items:
                                  type: string
                                type: array
                            required:
                              - key
                              - operator
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: Labels that must all be present.
                          type: object
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    namespaces:
                      description: Match only objects in these namespaces. * is a wildcard.
                      items:
                        type: string
                      type: array
                    selector:
                      description: "Match only objects with these labels, as their users wrote them: Chaperone's edits do not count."
                      properties:
                        matchExpressions:
                          description: Requirements that must all hold.
                          items:
                            properties:
                              key:
                                description: The label key.
                                type: string
                              operator:
                                description: How the key relates to the values.
                                enum:
                                  - In
                                  - NotIn
                                  - Exists
                                  - DoesNotExist
                                type: string
                              values:
                                description: One or more values for In and NotIn, and none otherwise.
                                items:
                                  type: string
                                type: array
                            required:
                              - key
                              - operator
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: Labels that must all be present.
                          type: object
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                    - kinds
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                maxUnavailable:
                  description: Pods that may be unavailable, as a number or a percentage, in place of minAvailable.
                  x-kubernetes-int-or-string: true
                minAvailable:
                  description: Pods that must stay available, as a number or a percentage. The default is 50%.
                  x-kubernetes-int-or-string: true
                minReplicas:
                  default: 2
                  description: A workload with fewer replicas gets no PodDisruptionBudget.
                  type: integer
                mode:
                  default: Enforce
                  description: Enforce makes the edits. Audit acts as if the policy were absent and reports in status what it would
                    change. Paused makes no new edit and keeps those already made.
                  enum:
                    - Enforce
                    - Audit
                    - Paused
                  type: string
                priority:
                  default: 0
                  description: Where policies of the same standing compete, the higher priority wins, then the first name.
                  type: integer
                shutdownDelay:
                  description: How long each new pod goes on serving after it is told to stop, from 1s to 5m, so that Services and load
                    balancers can drop it first. Absent is off.
                  type: string
                surge:
                  description: Start a replacement before a drain evicts a Deployment's pod, if it is the only Ready one or its budget
                    allows no eviction. Absent is off, and {} is on.
                  properties:
                    timeout:
                      default: 10m
                      description: How long an eviction may wait for the replacement, such as 90s or 10m. The default is below the 15 minutes
                        after which EKS fails an upgrade.
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                unhealthyPodEvictionPolicy:
                  default: AlwaysAllow
                  description: Whether pods that are not ready may always be evicted.
                  enum:
                    - AlwaysAllow
                    - IfHealthyBudget
                  type: string
              required:
                - match
              type: object
              x-kubernetes-preserve-unknown-fields: true
            status:
              description: What Chaperone has done with the policy.
              properties:
                conditions:
                  description: The Ready condition.
                  items:
                    properties:
                      lastTransitionTime:
                        description: When the status last changed.
                        format: date-time
                        type: string
                      message:
                        description: The cause, in a sentence.
                        type: string
                      observedGeneration:
                        description: The generation that the condition describes.
                        type: integer
                      reason:
                        description: The cause, in one word.
                        type: string
                      status:
                        description: Whether the condition holds.
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                        type: string
                      type:
                        description: "Ready: this generation has reached every existing object."
                        type: string
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - observedGeneration
                      - lastTransitionTime
                    type: object
                  type: array
                conflicts:
                  description: Objects on which the policy cannot have its way.
                  type: integer
                exempt:
                  description: Those of them that fall short and are exempt. Absent when there are none.
                  type: integer
                inProgress:
                  description: Pods that are being replaced by a surge. Absent when there are none.
                  type: integer
                judged:
                  description: Objects that its requirements judge. A workload counts for its pods. Absent when there are none.
                  type: integer
                matched:
                  description: Objects that the policy matches.
                  type: integer
                observedGeneration:
                  description: The generation that this status describes.
                  type: integer
                pending:
                  description: Objects still to be changed. Under Audit or Paused, those that Enforce would change.
                  type: integer
                podsWithoutShutdownDelay:
                  description: Running pods that do not have the shutdown delay yet. Absent if the policy has none.
                  type: integer
                problemHashes:
                  description: By these a new leader knows which problems have had their Event. Present with 10 to 2,500 problems.
                  type: string
                problems:
                  description: Up to ten of the problems found.
                  items:
                    properties:
                      message:
                        description: What happened, and what to do.
                        type: string
                      object:
                        description: The object, as Kind/name or Kind/namespace/name.
                        type: string
                      reason:
                        description: The cause, in one word.
                        type: string
                    required:
                      - object
                      - reason
                      - message
                    type: object
                  type: array
                surges:
                  description: Up to ten of those pods. Absent when there are none.
                  items:
                    properties:
                      node:
                        description: The pod's node.
                        type: string
                      pod:
                        description: The pod whose eviction waits, as namespace/name.
                        type: string
                      since:
                        description: When its eviction was first held.
                        format: date-time
                        type: string
                      waitsFor:
                        description: Why the pod cannot go yet.
                        type: string
                    required:
                      - pod
                      - since
                      - waitsFor
                    type: object
                  type: array
              type: object
          required:
            - spec
          type: object
      served: true
      storage: true
      subresources:
        status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: chaperone
    app.kubernetes.io/version: 0.2.0
  name: clusterinheritancepolicies.chaperone.dev
spec:
  group: chaperone.dev
  names:
    categories:
      - chaperone
    kind: ClusterInheritancePolicy
    listKind: ClusterInheritancePolicyList
    plural: clusterinheritancepolicies
    shortNames:
      - cinp
    singular: clusterinheritancepolicy
  scope: Cluster
  versions:
    - additionalPrinterColumns:
        - jsonPath: .spec.mode
          name: Mode
          type: string
        - jsonPath: .status.conditions[?(@.type=="Ready")].status
          name: Ready
          type: string
        - jsonPath: .status.matched
          name: Matched
          type: integer
        - jsonPath: .status.pending
          name: Pending
          type: integer
        - jsonPath: .status.conflicts
          name: Conflicts
          type: integer
        - jsonPath: .status.conditions[?(@.type=="Ready")].reason
          name: Reason
          type: string
        - jsonPath: .spec.priority
          name: Priority
          priority: 1
          type: integer
        - jsonPath: .metadata.creationTimestamp
          name: Age
          type: date
      name: v1alpha1
      schema:
        openAPIV3Schema:
          description: Keeps a parent's labels and annotations, such as team and runmode, on its live pods and claims without
            restarting them.
          properties:
            apiVersion:
              description: The version of the schema that this object follows.
              type: string
            kind:
              description: The kind of this object.
              type: string
            metadata:
              type: object
            spec:
              description: What the policy asks for.
              properties:
                annotations:
                  description: The annotations that are inherited. Give these, labels, or both.
                  items:
                    properties:
                      allowed:
                        description: The only values that a parent may be given.
                        items:
                          type: string
                        type: array
                      default:
                        description: The value for pods whose parent does not set the key.
                        type: string
                      key:
                        description: The annotation key, such as runmode.
                        type: string
                    required:
                      - key
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  type: array
                labels:
                  description: The labels that are inherited. One that a controller selects on is never changed.
                  items:
                    properties:
                      allowed:
                        description: The only values that a parent may be given.
                        items:
                          type: string
                        type: array
                      default:
                        description: The value for pods whose parent does not set the key.
                        type: string
                      key:
                        description: The label key, such as team.
                        type: string
                    required:
                      - key
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  type: array
                match:
                  description: The parents. All parts must hold.
                  properties:
                    exclude:
                      description: Leave these objects out. Any one part excludes, and an empty part excludes nothing.
                      properties:
                        names:
                          description: Objects with one of these names, and the pods of such workloads. * is a wildcard.
                          items:
                            type: string
                          type: array
                        namespaceSelector:
                          description: Objects whose namespace has these labels.
                          properties:
                            matchExpressions:
                              description: Requirements that must all hold.
                              items:
                                properties:
                                  key:
                                    description: The label key.
                                    type: string
                                  operator:
                                    description: How the key relates to the values.
                                    enum:
                                      - In
                                      - NotIn
                                      - Exists
                                      - DoesNotExist
                                    type: string
                                  values:
                                    description: One or more values for In and NotIn, and none otherwise.
                                    items:
                                      type: string
                                    type: array
                                required:
                                  - key
                                  - operator
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: Labels that must all be present.
                              type: object
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        namespaces:
                          description: Objects in these namespaces. * is a wildcard.
                          items:
                            type: string
                          type: array
                        selector:
                          description: Objects with these labels, as their users wrote them.
                          properties:
                            matchExpressions:
                              description: Requirements that must all hold.
                              items:
                                properties:
                                  key:
                                    description: The label key.
                                    type: string
                                  operator:
                                    description: How the key relates to the values.
                                    enum:
                                      - In
                                      - NotIn
                                      - Exists
                                      - DoesNotExist
                                    type: string
                                  values:
                                    description: One or more values for In and NotIn, and none otherwise.
                                    items:
                                      type: string
                                    type: array
                                required:
                                  - key
                                  - operator
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: Labels that must all be present.
                              type: object
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    kinds:
                      description: Kinds to match. A bare Kind is the built-in one; a custom kind needs its group, as in Widget.example.com.
                      items:
                        type: string
                      type: array
                    names:
                      description: Match only objects with one of these names. * is a wildcard.
                      items:
                        type: string
                      type: array
                    namespaceSelector:
                      description: Match only objects whose namespace has these labels.
                      properties:
                        matchExpressions:
                          description: Requirements that must all hold.
                          items:
                            properties:
                              key:
                                description: The label key.
                                type: string
                              operator:
                                description: How the key relates to the values.
                                enum:
                                  - In
                                  - NotIn
                                  - Exists
                                  - DoesNotExist
                                type: string
                              values:
                                description: One or more values for In and NotIn, and none otherwise.
                                items:
                                  type: string
                                type: array
                            required:
                              - key
                              - operator
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: Labels that must all be present.
                          type: object
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    namespaces:
                      description: Match only objects in these namespaces. * is a wildcard.
                      items:
                        type: string
                      type: array
                    selector:
                      description: "Match only objects with these labels, as their users wrote them: Chaperone's edits do not count."
                      properties:
                        matchExpressions:
                          description: Requirements that must all hold.
                          items:
                            properties:
                              key:
                                description: The label key.
                                type: string
                              operator:
                                description: How the key relates to the values.
                                enum:
                                  - In
                                  - NotIn
                                  - Exists
                                  - DoesNotExist
                                type: string
                              values:
                                description: One or more values for In and NotIn, and none otherwise.
                                items:
                                  type: string
                                type: array
                            required:
                              - key
                              - operator
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: Labels that must all be present.
                          type: object
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                    - kinds
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                mode:
                  default: Enforce
                  description: Enforce makes the edits. Audit acts as if the policy were absent and reports in status what it would
                    change. Paused makes no new edit and keeps those already made.
                  enum:
                    - Enforce
                    - Audit
                    - Paused
                  type: string
                onConflict:
                  default: Overwrite
                  description: What to do where the user has another value. KeepExisting keeps the user's value and reports it. Overwrite
                    writes ours and records the user's, which comes back when the policy goes.
                  enum:
                    - KeepExisting
                    - Overwrite
                  type: string
                parentLabel:
                  description: Find a pod's parent by this label, whose value is the parent's name, in place of ownership.
                  type: string
                priority:
                  default: 0
                  description: Where policies of the same standing compete, the higher priority wins, then the first name.
                  type: integer
                to:
                  description: "What inherits: Pod, PersistentVolumeClaim (a StatefulSet's claims), or both. Only pods, unless set."
                  items:
                    enum:
                      - Pod
                      - PersistentVolumeClaim
                    type: string
                  type: array
              required:
                - match
              type: object
              x-kubernetes-preserve-unknown-fields: true
            status:
              description: What Chaperone has done with the policy.
              properties:
                conditions:
                  description: The Ready condition.
                  items:
                    properties:
                      lastTransitionTime:
                        description: When the status last changed.
                        format: date-time
                        type: string
                      message:
                        description: The cause, in a sentence.
                        type: string
                      observedGeneration:
                        description: The generation that the condition describes.
                        type: integer
                      reason:
                        description: The cause, in one word.
                        type: string
                      status:
                        description: Whether the condition holds.
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                        type: string
                      type:
                        description: "Ready: this generation has reached every existing object."
                        type: string
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - observedGeneration
                      - lastTransitionTime
                    type: object
                  type: array
                conflicts:
                  description: Objects on which the policy cannot have its way.
                  type: integer
                exempt:
                  description: Those of them that fall short and are exempt. Absent when there are none.
                  type: integer
                inProgress:
                  description: Pods that are being replaced by a surge. Absent when there are none.
                  type: integer
                judged:
                  description: Objects that its requirements judge. A workload counts for its pods. Absent when there are none.
                  type: integer
                matched:
                  description: Objects that the policy matches.
                  type: integer
                observedGeneration:
                  description: The generation that this status describes.
                  type: integer
                pending:
                  description: Objects still to be changed. Under Audit or Paused, those that Enforce would change.
                  type: integer
                podsWithoutShutdownDelay:
                  description: Running pods that do not have the shutdown delay yet. Absent if the policy has none.
                  type: integer
                problemHashes:
                  description: By these a new leader knows which problems have had their Event. Present with 10 to 2,500 problems.
                  type: string
                problems:
                  description: Up to ten of the problems found.
                  items:
                    properties:
                      message:
                        description: What happened, and what to do.
                        type: string
                      object:
                        description: The object, as Kind/name or Kind/namespace/name.
                        type: string
                      reason:
                        description: The cause, in one word.
                        type: string
                    required:
                      - object
                      - reason
                      - message
                    type: object
                  type: array
                surges:
                  description: Up to ten of those pods. Absent when there are none.
                  items:
                    properties:
                      node:
                        description: The pod's node.
                        type: string
                      pod:
                        description: The pod whose eviction waits, as namespace/name.
                        type: string
                      since:
                        description: When its eviction was first held.
                        format: date-time
                        type: string
                      waitsFor:
                        description: Why the pod cannot go yet.
                        type: string
                    required:
                      - pod
                      - since
                      - waitsFor
                    type: object
                  type: array
              type: object
          required:
            - spec
          type: object
      served: true
      storage: true
      subresources:
        status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: chaperone
    app.kubernetes.io/version: 0.2.0
  name: clustermetadatapolicies.chaperone.dev
spec:
  group: chaperone.dev
  names:
    categories:
      - chaperone
    kind: ClusterMetadataPolicy
    listKind: ClusterMetadataPolicyList
    plural: clustermetadatapolicies
    shortNames:
      - cmdp
    singular: clustermetadatapolicy
  scope: Cluster
  versions:
    - additionalPrinterColumns:
        - jsonPath: .spec.mode
          name: Mode
          type: string
        - jsonPath: .status.conditions[?(@.type=="Ready")].status
          name: Ready
          type: string
        - jsonPath: .status.matched
          name: Matched
          type: integer
        - jsonPath: .status.pending
          name: Pending
          type: integer
        - jsonPath: .status.conflicts
          name: Conflicts
          type: integer
        - jsonPath: .status.conditions[?(@.type=="Ready")].reason
          name: Reason
          type: string
        - jsonPath: .spec.priority
          name: Priority
          priority: 1
          type: integer
        - jsonPath: .metadata.creationTimestamp
          name: Age
          type: date
      name: v1alpha1
      schema:
        openAPIV3Schema:
          description: Sets labels and annotations on objects across namespaces, and on cluster-scoped objects.
          properties:
            apiVersion:
              description: The version of the schema that this object follows.
              type: string
            kind:
              description: The kind of this object.
              type: string
            metadata:
              type: object
            spec:
              description: What the policy asks for.
              properties:
                adoptExisting:
                  description: Make a key that already has the policy's value Chaperone's, so that it follows the policy and goes with it,
                    unless an applied manifest declares it. Off unless set.
                  type: boolean
                annotations:
                  additionalProperties:
                    type: string
                  description: Annotations to set.
                  type: object
                labels:
                  additionalProperties:
                    type: string
                  description: Labels to set.
                  type: object
                labelsFrom:
                  description: Labels whose values come from the object's namespace, under any key. They follow the namespace.
                  items:
                    properties:
                      default:
                        description: The value where the namespace lacks that label.
                        type: string
                      key:
                        description: The label to set.
                        type: string
                      namespaceLabel:
                        description: The namespace's label that has the value. kubernetes.io/metadata.name gives the namespace's name.
                        type: string
                    required:
                      - key
                      - namespaceLabel
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  type: array
                labelsFromNamespace:
                  description: Label keys to copy from the object's namespace. The copies follow the namespace.
                  items:
                    type: string
                  type: array
                labelsPath:
                  description: With target PodTemplate, where a custom kind keeps its pod labels. The default is
                    spec.template.metadata.labels.
                  type: string
                match:
                  description: The objects to edit. All parts must hold.
                  properties:
                    exclude:
                      description: Leave these objects out. Any one part excludes, and an empty part excludes nothing.
                      properties:
                        names:
                          description: Objects with one of these names, and the pods of such workloads. * is a wildcard.
                          items:
                            type: string
                          type: array
                        namespaceSelector:
                          description: Objects whose namespace has these labels.
                          properties:
                            matchExpressions:
                              description: Requirements that must all hold.
                              items:
                                properties:
                                  key:
                                    description: The label key.
                                    type: string
                                  operator:
                                    description: How the key relates to the values.
                                    enum:
                                      - In
                                      - NotIn
                                      - Exists
                                      - DoesNotExist
                                    type: string
                                  values:
                                    description: One or more values for In and NotIn, and none otherwise.
                                    items:
                                      type: string
                                    type: array
                                required:
                                  - key
                                  - operator
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: Labels that must all be present.
                              type: object
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        namespaces:
                          description: Objects in these namespaces. * is a wildcard.
                          items:
                            type: string
                          type: array
                        selector:
                          description: Objects with these labels, as their users wrote them.
                          properties:
                            matchExpressions:
                              description: Requirements that must all hold.
                              items:
                                properties:
                                  key:
                                    description: The label key.
                                    type: string
                                  operator:
                                    description: How the key relates to the values.
                                    enum:
                                      - In
                                      - NotIn
                                      - Exists
                                      - DoesNotExist
                                    type: string
                                  values:
                                    description: One or more values for In and NotIn, and none otherwise.
                                    items:
                                      type: string
                                    type: array
                                required:
                                  - key
                                  - operator
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: Labels that must all be present.
                              type: object
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    kinds:
                      description: Kinds to match. A bare Kind is the built-in one; a custom kind needs its group, as in Widget.example.com.
                      items:
                        type: string
                      type: array
                    names:
                      description: Match only objects with one of these names. * is a wildcard.
                      items:
                        type: string
                      type: array
                    namespaceSelector:
                      description: Match only objects whose namespace has these labels.
                      properties:
                        matchExpressions:
                          description: Requirements that must all hold.
                          items:
                            properties:
                              key:
                                description: The label key.
                                type: string
                              operator:
                                description: How the key relates to the values.
                                enum:
                                  - In
                                  - NotIn
                                  - Exists
                                  - DoesNotExist
                                type: string
                              values:
                                description: One or more values for In and NotIn, and none otherwise.
                                items:
                                  type: string
                                type: array
                            required:
                              - key
                              - operator
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: Labels that must all be present.
                          type: object
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    namespaces:
                      description: Match only objects in these namespaces. * is a wildcard.
                      items:
                        type: string
                      type: array
                    selector:
                      description: "Match only objects with these labels, as their users wrote them: Chaperone's edits do not count."
                      properties:
                        matchExpressions:
                          description: Requirements that must all hold.
                          items:
                            properties:
                              key:
                                description: The label key.
                                type: string
                              operator:
                                description: How the key relates to the values.
                                enum:
                                  - In
                                  - NotIn
                                  - Exists
                                  - DoesNotExist
                                type: string
                              values:
                                description: One or more values for In and NotIn, and none otherwise.
                                items:
                                  type: string
                                type: array
                            required:
                              - key
                              - operator
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: Labels that must all be present.
                          type: object
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                    - kinds
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                mode:
                  default: Enforce
                  description: Enforce makes the edits. Audit acts as if the policy were absent and reports in status what it would
                    change. Paused makes no new edit and keeps those already made.
                  enum:
                    - Enforce
                    - Audit
                    - Paused
                  type: string
                onConflict:
                  default: KeepExisting
                  description: What to do where the user has another value. KeepExisting keeps the user's value and reports it. Overwrite
                    writes ours and records the user's, which comes back when the policy goes.
                  enum:
                    - KeepExisting
                    - Overwrite
                  type: string
                priority:
                  default: 0
                  description: Where policies of the same standing compete, the higher priority wins, then the first name.
                  type: integer
                removeAnnotations:
                  description: Annotation keys to remove. They are not restored when the policy goes.
                  items:
                    type: string
                  type: array
                require:
                  description: Keys that the object must have after Chaperone's edits. For Pods, a workload is judged by the pods that it
                    would get.
                  properties:
                    action:
                      default: Warn
                      description: Deny refuses a new object that falls short, and a change that makes an object fall short.
                      enum:
                        - Warn
                        - Deny
                      type: string
                    annotations:
                      description: Annotations that the object must have.
                      items:
                        properties:
                          immutable:
                            description: Once the key has a good value, a user may not change or remove it.
                            type: boolean
                          key:
                            description: The key, which must have a value that is not empty. With optional, * is a wildcard.
                            type: string
                          optional:
                            description: Judge the key only where it is present.
                            type: boolean
                          pattern:
                            description: An RE2 regular expression, in place of values. It matches anywhere in the value, unless it has ^ and $.
                            type: string
                          values:
                            description: The values that it may have. * is a wildcard.
                            items:
                              type: string
                            type: array
                        required:
                          - key
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    exempt:
                      description: Objects that may fall short. They are counted as exempt.
                      items:
                        properties:
                          kind:
                            description: Exempt only objects of this kind.
                            type: string
                          name:
                            description: The object's name, which for pods is their workload's. * is a wildcard.
                            type: string
                          namespace:
                            description: The object's namespace. * is a wildcard. Leave it out for a cluster-scoped object, and in a MetadataPolicy.
                            type: string
                          reason:
                            description: Why it is exempt. Reports show this.
                            type: string
                          until:
                            description: When the exemption ends, such as 2027-04-01T00:00:00Z.
                            type: string
                        required:
                          - name
                          - reason
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    forbid:
                      description: Keys, or values of keys, that the object must not have.
                      properties:
                        annotations:
                          description: Annotations that the object must not have.
                          items:
                            properties:
                              key:
                                description: The key. * is a wildcard.
                                type: string
                              pattern:
                                description: An RE2 regular expression, in place of values. It matches anywhere in the value, unless it has ^ and $.
                                type: string
                              values:
                                description: Forbid only these values. * is a wildcard.
                                items:
                                  type: string
                                type: array
                            required:
                              - key
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                        labels:
                          description: Labels that the object must not have.
                          items:
                            properties:
                              key:
                                description: The key. * is a wildcard.
                                type: string
                              pattern:
                                description: An RE2 regular expression, in place of values. It matches anywhere in the value, unless it has ^ and $.
                                type: string
                              values:
                                description: Forbid only these values. * is a wildcard.
                                items:
                                  type: string
                                type: array
                            required:
                              - key
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    labels:
                      description: Labels that the object must have.
                      items:
                        properties:
                          immutable:
                            description: Once the key has a good value, a user may not change or remove it.
                            type: boolean
                          key:
                            description: The key, which must have a value that is not empty. With optional, * is a wildcard.
                            type: string
                          optional:
                            description: Judge the key only where it is present.
                            type: boolean
                          pattern:
                            description: An RE2 regular expression, in place of values. It matches anywhere in the value, unless it has ^ and $.
                            type: string
                          values:
                            description: The values that it may have. * is a wildcard.
                            items:
                              type: string
                            type: array
                        required:
                          - key
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    message:
                      description: Added to each warning, refusal and finding, such as a link to your own guide.
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                target:
                  default: Object
                  description: Where the labels go. PodTemplate puts them on the workload's pod template, which restarts its pods.
                  enum:
                    - Object
                    - PodTemplate
                  type: string
              required:
                - match
              type: object
              x-kubernetes-preserve-unknown-fields: true
            status:
              description: What Chaperone has done with the policy.
              properties:
                conditions:
                  description: The Ready condition.
                  items:
                    properties:
                      lastTransitionTime:
                        description: When the status last changed.
                        format: date-time
                        type: string
                      message:
                        description: The cause, in a sentence.
                        type: string
                      observedGeneration:
                        description: The generation that the condition describes.
                        type: integer
                      reason:
                        description: The cause, in one word.
                        type: string
                      status:
                        description: Whether the condition holds.
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                        type: string
                      type:
                        description: "Ready: this generation has reached every existing object."
                        type: string
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - observedGeneration
                      - lastTransitionTime
                    type: object
                  type: array
                conflicts:
                  description: Objects on which the policy cannot have its way.
                  type: integer
                exempt:
                  description: Those of them that fall short and are exempt. Absent when there are none.
                  type: integer
                inProgress:
                  description: Pods that are being replaced by a surge. Absent when there are none.
                  type: integer
                judged:
                  description: Objects that its requirements judge. A workload counts for its pods. Absent when there are none.
                  type: integer
                matched:
                  description: Objects that the policy matches.
                  type: integer
                observedGeneration:
                  description: The generation that this status describes.
                  type: integer
                pending:
                  description: Objects still to be changed. Under Audit or Paused, those that Enforce would change.
                  type: integer
                podsWithoutShutdownDelay:
                  description: Running pods that do not have the shutdown delay yet. Absent if the policy has none.
                  type: integer
                problemHashes:
                  description: By these a new leader knows which problems have had their Event. Present with 10 to 2,500 problems.
                  type: string
                problems:
                  description: Up to ten of the problems found.
                  items:
                    properties:
                      message:
                        description: What happened, and what to do.
                        type: string
                      object:
                        description: The object, as Kind/name or Kind/namespace/name.
                        type: string
                      reason:
                        description: The cause, in one word.
                        type: string
                    required:
                      - object
                      - reason
                      - message
                    type: object
                  type: array
                surges:
                  description: Up to ten of those pods. Absent when there are none.
                  items:
                    properties:
                      node:
                        description: The pod's node.
                        type: string
                      pod:
                        description: The pod whose eviction waits, as namespace/name.
                        type: string
                      since:
                        description: When its eviction was first held.
                        format: date-time
                        type: string
                      waitsFor:
                        description: Why the pod cannot go yet.
                        type: string
                    required:
                      - pod
                      - since
                      - waitsFor
                    type: object
                  type: array
              type: object
          required:
            - spec
          type: object
      served: true
      storage: true
      subresources:
        status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: chaperone
    app.kubernetes.io/version: 0.2.0
  name: metadatapolicies.chaperone.dev
spec:
  group: chaperone.dev
  names:
    categories:
      - chaperone
    kind: MetadataPolicy
    listKind: MetadataPolicyList
    plural: metadatapolicies
    shortNames:
      - mdp
    singular: metadatapolicy
  scope: Namespaced
  versions:
    - additionalPrinterColumns:
        - jsonPath: .spec.mode
          name: Mode
          type: string
        - jsonPath: .status.conditions[?(@.type=="Ready")].status
          name: Ready
          type: string
        - jsonPath: .status.matched
          name: Matched
          type: integer
        - jsonPath: .status.pending
          name: Pending
          type: integer
        - jsonPath: .status.conflicts
          name: Conflicts
          type: integer
        - jsonPath: .status.conditions[?(@.type=="Ready")].reason
          name: Reason
          type: string
        - jsonPath: .spec.priority
          name: Priority
          priority: 1
          type: integer
        - jsonPath: .metadata.creationTimestamp
          name: Age
          type: date
      name: v1alpha1
      schema:
        openAPIV3Schema:
          description: Sets labels and annotations on objects of its own namespace.
          properties:
            apiVersion:
              description: The version of the schema that this object follows.
              type: string
            kind:
              description: The kind of this object.
              type: string
            metadata:
              type: object
            spec:
              description: What the policy asks for.
              properties:
                adoptExisting:
                  description: Make a key that already has the policy's value Chaperone's, so that it follows the policy and goes with it,
                    unless an applied manifest declares it. Off unless set.
                  type: boolean
                annotations:
                  additionalProperties:
                    type: string
                  description: Annotations to set.
                  type: object
                labels:
                  additionalProperties:
                    type: string
                  description: Labels to set.
                  type: object
                labelsFrom:
                  description: Labels whose values come from the object's namespace, under any key. They follow the namespace.
                  items:
                    properties:
                      default:
                        description: The value where the namespace lacks that label.
                        type: string
                      key:
                        description: The label to set.
                        type: string
                      namespaceLabel:
                        description: The namespace's label that has the value. kubernetes.io/metadata.name gives the namespace's name.
                        type: string
                    required:
                      - key
                      - namespaceLabel
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  type: array
                labelsFromNamespace:
                  description: Label keys to copy from the object's namespace. The copies follow the namespace.
                  items:
                    type: string
                  type: array
                labelsPath:
                  description: With target PodTemplate, where a custom kind keeps its pod labels. The default is
                    spec.template.metadata.labels.
                  type: string
                match:
                  description: The objects to edit. All parts must hold.
                  properties:
                    exclude:
                      description: Leave these objects out. Any one part excludes, and an empty part excludes nothing.
                      properties:
                        names:
                          description: Objects with one of these names, and the pods of such workloads. * is a wildcard.
                          items:
                            type: string
                          type: array
                        selector:
                          description: Objects with these labels, as their users wrote them.
                          properties:
                            matchExpressions:
                              description: Requirements that must all hold.
                              items:
                                properties:
                                  key:
                                    description: The label key.
                                    type: string
                                  operator:
                                    description: How the key relates to the values.
                                    enum:
                                      - In
                                      - NotIn
                                      - Exists
                                      - DoesNotExist
                                    type: string
                                  values:
                                    description: One or more values for In and NotIn, and none otherwise.
                                    items:
                                      type: string
                                    type: array
                                required:
                                  - key
                                  - operator
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: Labels that must all be present.
                              type: object
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    kinds:
                      description: Kinds to match. A bare Kind is the built-in one; a custom kind needs its group, as in Widget.example.com.
                      items:
                        type: string
                      type: array
                    names:
                      description: Match only objects with one of these names. * is a wildcard.
                      items:
                        type: string
                      type: array
                    selector:
                      description: "Match only objects with these labels, as their users wrote them: Chaperone's edits do not count."
                      properties:
                        matchExpressions:
                          description: Requirements that must all hold.
                          items:
                            properties:
                              key:
                                description: The label key.
                                type: string
                              operator:
                                description: How the key relates to the values.
                                enum:
                                  - In
                                  - NotIn
                                  - Exists
                                  - DoesNotExist
                                type: string
                              values:
                                description: One or more values for In and NotIn, and none otherwise.
                                items:
                                  type: string
                                type: array
                            required:
                              - key
                              - operator
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: Labels that must all be present.
                          type: object
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                    - kinds
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                mode:
                  default: Enforce
                  description: Enforce makes the edits. Audit acts as if the policy were absent and reports in status what it would
                    change. Paused makes no new edit and keeps those already made.
                  enum:
                    - Enforce
                    - Audit
                    - Paused
                  type: string
                onConflict:
                  default: KeepExisting
                  description: What to do where the user has another value. KeepExisting keeps the user's value and reports it. Overwrite
                    writes ours and records the user's, which comes back when the policy goes.
                  enum:
                    - KeepExisting
                    - Overwrite
                  type: string
                priority:
                  default: 0
                  description: Where policies of the same standing compete, the higher priority wins, then the first name.
                  type: integer
                removeAnnotations:
                  description: Annotation keys to remove. They are not restored when the policy goes.
                  items:
                    type: string
                  type: array
                require:
                  description: Keys that the object must have after Chaperone's edits. For Pods, a workload is judged by the pods that it
                    would get.
                  properties:
                    action:
                      default: Warn
                      description: Deny refuses a new object that falls short, and a change that makes an object fall short.
                      enum:
                        - Warn
                        - Deny
                      type: string
                    annotations:
                      description: Annotations that the object must have.
                      items:
                        properties:
                          immutable:
                            description: Once the key has a good value, a user may not change or remove it.
                            type: boolean
                          key:
                            description: The key, which must have a value that is not empty. With optional, * is a wildcard.
                            type: string
                          optional:
                            description: Judge the key only where it is present.
                            type: boolean
                          pattern:
                            description: An RE2 regular expression, in place of values. It matches anywhere in the value, unless it has ^ and $.
                            type: string
                          values:
                            description: The values that it may have. * is a wildcard.
                            items:
                              type: string
                            type: array
                        required:
                          - key
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    exempt:
                      description: Objects that may fall short. They are counted as exempt.
                      items:
                        properties:
                          kind:
                            description: Exempt only objects of this kind.
                            type: string
                          name:
                            description: The object's name, which for pods is their workload's. * is a wildcard.
                            type: string
                          namespace:
                            description: The object's namespace. * is a wildcard. Leave it out for a cluster-scoped object, and in a MetadataPolicy.
                            type: string
                          reason:
                            description: Why it is exempt. Reports show this.
                            type: string
                          until:
                            description: When the exemption ends, such as 2027-04-01T00:00:00Z.
                            type: string
                        required:
                          - name
                          - reason
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    forbid:
                      description: Keys, or values of keys, that the object must not have.
                      properties:
                        annotations:
                          description: Annotations that the object must not have.
                          items:
                            properties:
                              key:
                                description: The key. * is a wildcard.
                                type: string
                              pattern:
                                description: An RE2 regular expression, in place of values. It matches anywhere in the value, unless it has ^ and $.
                                type: string
                              values:
                                description: Forbid only these values. * is a wildcard.
                                items:
                                  type: string
                                type: array
                            required:
                              - key
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                        labels:
                          description: Labels that the object must not have.
                          items:
                            properties:
                              key:
                                description: The key. * is a wildcard.
                                type: string
                              pattern:
                                description: An RE2 regular expression, in place of values. It matches anywhere in the value, unless it has ^ and $.
                                type: string
                              values:
                                description: Forbid only these values. * is a wildcard.
                                items:
                                  type: string
                                type: array
                            required:
                              - key
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    labels:
                      description: Labels that the object must have.
                      items:
                        properties:
                          immutable:
                            description: Once the key has a good value, a user may not change or remove it.
                            type: boolean
                          key:
                            description: The key, which must have a value that is not empty. With optional, * is a wildcard.
                            type: string
                          optional:
                            description: Judge the key only where it is present.
                            type: boolean
                          pattern:
                            description: An RE2 regular expression, in place of values. It matches anywhere in the value, unless it has ^ and $.
                            type: string
                          values:
                            description: The values that it may have. * is a wildcard.
                            items:
                              type: string
                            type: array
                        required:
                          - key
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    message:
                      description: Added to each warning, refusal and finding, such as a link to your own guide.
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                target:
                  default: Object
                  description: Where the labels go. PodTemplate puts them on the workload's pod template, which restarts its pods.
                  enum:
                    - Object
                    - PodTemplate
                  type: string
              required:
                - match
              type: object
              x-kubernetes-preserve-unknown-fields: true
            status:
              description: What Chaperone has done with the policy.
              properties:
                conditions:
                  description: The Ready condition.
                  items:
                    properties:
                      lastTransitionTime:
                        description: When the status last changed.
                        format: date-time
                        type: string
                      message:
                        description: The cause, in a sentence.
                        type: string
                      observedGeneration:
                        description: The generation that the condition describes.
                        type: integer
                      reason:
                        description: The cause, in one word.
                        type: string
                      status:
                        description: Whether the condition holds.
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                        type: string
                      type:
                        description: "Ready: this generation has reached every existing object."
                        type: string
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - observedGeneration
                      - lastTransitionTime
                    type: object
                  type: array
                conflicts:
                  description: Objects on which the policy cannot have its way.
                  type: integer
                exempt:
                  description: Those of them that fall short and are exempt. Absent when there are none.
                  type: integer
                inProgress:
                  description: Pods that are being replaced by a surge. Absent when there are none.
                  type: integer
                judged:
                  description: Objects that its requirements judge. A workload counts for its pods. Absent when there are none.
                  type: integer
                matched:
                  description: Objects that the policy matches.
                  type: integer
                observedGeneration:
                  description: The generation that this status describes.
                  type: integer
                pending:
                  description: Objects still to be changed. Under Audit or Paused, those that Enforce would change.
                  type: integer
                podsWithoutShutdownDelay:
                  description: Running pods that do not have the shutdown delay yet. Absent if the policy has none.
                  type: integer
                problemHashes:
                  description: By these a new leader knows which problems have had their Event. Present with 10 to 2,500 problems.
                  type: string
                problems:
                  description: Up to ten of the problems found.
                  items:
                    properties:
                      message:
                        description: What happened, and what to do.
                        type: string
                      object:
                        description: The object, as Kind/name or Kind/namespace/name.
                        type: string
                      reason:
                        description: The cause, in one word.
                        type: string
                    required:
                      - object
                      - reason
                      - message
                    type: object
                  type: array
                surges:
                  description: Up to ten of those pods. Absent when there are none.
                  items:
                    properties:
                      node:
                        description: The pod's node.
                        type: string
                      pod:
                        description: The pod whose eviction waits, as namespace/name.
                        type: string
                      since:
                        description: When its eviction was first held.
                        format: date-time
                        type: string
                      waitsFor:
                        description: Why the pod cannot go yet.
                        type: string
                    required:
                      - pod
                      - since
                      - waitsFor
                    type: object
                  type: array
              type: object
          required:
            - spec
          type: object
      served: true
      storage: true
      subresources:
        status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: chaperone
    app.kubernetes.io/version: 0.2.0
  name: nodepoollabelsets.chaperone.dev
spec:
  group: chaperone.dev
  names:
    categories:
      - chaperone
    kind: NodePoolLabelSet
    listKind: NodePoolLabelSetList
    plural: nodepoollabelsets
    shortNames:
      - npls
    singular: nodepoollabelset
  scope: Cluster
  versions:
    - additionalPrinterColumns:
        - jsonPath: .spec.mode
          name: Mode
          type: string
        - jsonPath: .status.conditions[?(@.type=="Ready")].status
          name: Ready
          type: string
        - jsonPath: .status.matched
          name: Matched
          type: integer
        - jsonPath: .status.pending
          name: Pending
          type: integer
        - jsonPath: .status.conflicts
          name: Conflicts
          type: integer
        - jsonPath: .status.conditions[?(@.type=="Ready")].reason
          name: Reason
          type: string
        - jsonPath: .spec.priority
          name: Priority
          priority: 1
          type: integer
        - jsonPath: .metadata.creationTimestamp
          name: Age
          type: date
      name: v1alpha1
      schema:
        openAPIV3Schema:
          description: Sets labels on every node of a pool.
          properties:
            apiVersion:
              description: The version of the schema that this object follows.
              type: string
            kind:
              description: The kind of this object.
              type: string
            metadata:
              type: object
            spec:
              description: What the policy asks for.
              properties:
                adoptExisting:
                  description: Make a key that already has the policy's value Chaperone's, so that it follows the policy and goes with it,
                    unless an applied manifest declares it. Off unless set.
                  type: boolean
                labels:
                  additionalProperties:
                    type: string
                  description: Labels for every node of the pool.
                  type: object
                mode:
                  default: Enforce
                  description: Enforce makes the edits. Audit acts as if the policy were absent and reports in status what it would
                    change. Paused makes no new edit and keeps those already made.
                  enum:
                    - Enforce
                    - Audit
                    - Paused
                  type: string
                onConflict:
                  default: Overwrite
                  description: What to do where the user has another value. KeepExisting keeps the user's value and reports it. Overwrite
                    writes ours and records the user's, which comes back when the policy goes.
                  enum:
                    - KeepExisting
                    - Overwrite
                  type: string
                pool:
                  description: The pool's name, where it is not a valid object name. The default is metadata.name.
                  type: string
                priority:
                  default: 0
                  description: Where policies of the same standing compete, the higher priority wins, then the first name.
                  type: integer
              required:
                - labels
              type: object
              x-kubernetes-preserve-unknown-fields: true
            status:
              description: What Chaperone has done with the policy.
              properties:
                conditions:
                  description: The Ready condition.
                  items:
                    properties:
                      lastTransitionTime:
                        description: When the status last changed.
                        format: date-time
                        type: string
                      message:
                        description: The cause, in a sentence.
                        type: string
                      observedGeneration:
                        description: The generation that the condition describes.
                        type: integer
                      reason:
                        description: The cause, in one word.
                        type: string
                      status:
                        description: Whether the condition holds.
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                        type: string
                      type:
                        description: "Ready: this generation has reached every existing object."
                        type: string
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - observedGeneration
                      - lastTransitionTime
                    type: object
                  type: array
                conflicts:
                  description: Objects on which the policy cannot have its way.
                  type: integer
                exempt:
                  description: Those of them that fall short and are exempt. Absent when there are none.
                  type: integer
                inProgress:
                  description: Pods that are being replaced by a surge. Absent when there are none.
                  type: integer
                judged:
                  description: Objects that its requirements judge. A workload counts for its pods. Absent when there are none.
                  type: integer
                matched:
                  description: Objects that the policy matches.
                  type: integer
                observedGeneration:
                  description: The generation that this status describes.
                  type: integer
                pending:
                  description: Objects still to be changed. Under Audit or Paused, those that Enforce would change.
                  type: integer
                podsWithoutShutdownDelay:
                  description: Running pods that do not have the shutdown delay yet. Absent if the policy has none.
                  type: integer
                problemHashes:
                  description: By these a new leader knows which problems have had their Event. Present with 10 to 2,500 problems.
                  type: string
                problems:
                  description: Up to ten of the problems found.
                  items:
                    properties:
                      message:
                        description: What happened, and what to do.
                        type: string
                      object:
                        description: The object, as Kind/name or Kind/namespace/name.
                        type: string
                      reason:
                        description: The cause, in one word.
                        type: string
                    required:
                      - object
                      - reason
                      - message
                    type: object
                  type: array
                surges:
                  description: Up to ten of those pods. Absent when there are none.
                  items:
                    properties:
                      node:
                        description: The pod's node.
                        type: string
                      pod:
                        description: The pod whose eviction waits, as namespace/name.
                        type: string
                      since:
                        description: When its eviction was first held.
                        format: date-time
                        type: string
                      waitsFor:
                        description: Why the pod cannot go yet.
                        type: string
                    required:
                      - pod
                      - since
                      - waitsFor
                    type: object
                  type: array
              type: object
          required:
            - spec
          type: object
      served: true
      storage: true
      subresources:
        status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: chaperone
    app.kubernetes.io/version: 0.2.0
  name: ownershipclaims.chaperone.dev
spec:
  group: chaperone.dev
  names:
    categories:
      - chaperone
    kind: OwnershipClaim
    listKind: OwnershipClaimList
    plural: ownershipclaims
    shortNames:
      - oclaim
    singular: ownershipclaim
  scope: Namespaced
  versions:
    - additionalPrinterColumns:
        - jsonPath: .spec.mode
          name: Mode
          type: string
        - jsonPath: .status.conditions[?(@.type=="Ready")].status
          name: Ready
          type: string
        - jsonPath: .status.matched
          name: Matched
          type: integer
        - jsonPath: .status.pending
          name: Pending
          type: integer
        - jsonPath: .status.conflicts
          name: Conflicts
          type: integer
        - jsonPath: .status.conditions[?(@.type=="Ready")].reason
          name: Reason
          type: string
        - jsonPath: .spec.priority
          name: Priority
          priority: 1
          type: integer
        - jsonPath: .metadata.creationTimestamp
          name: Age
          type: date
      name: v1alpha1
      schema:
        openAPIV3Schema:
          description: Lets a parent adopt and release children by selector, with controller references.
          properties:
            apiVersion:
              description: The version of the schema that this object follows.
              type: string
            kind:
              description: The kind of this object.
              type: string
            metadata:
              type: object
            spec:
              description: What the policy asks for.
              properties:
                blockOwnerDeletion:
                  default: true
                  description: Whether a foreground deletion of the parent waits for the children.
                  type: boolean
                children:
                  description: The objects to adopt, in the claim's namespace. They are deleted when the parent is.
                  properties:
                    kinds:
                      description: The kinds to adopt.
                      items:
                        type: string
                      type: array
                    selector:
                      description: The labels of the objects to adopt. It must not be empty.
                      properties:
                        matchExpressions:
                          description: Requirements that must all hold.
                          items:
                            properties:
                              key:
                                description: The label key.
                                type: string
                              operator:
                                description: How the key relates to the values.
                                enum:
                                  - In
                                  - NotIn
                                  - Exists
                                  - DoesNotExist
                                type: string
                              values:
                                description: One or more values for In and NotIn, and none otherwise.
                                items:
                                  type: string
                                type: array
                            required:
                              - key
                              - operator
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: Labels that must all be present.
                          type: object
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                    - kinds
                    - selector
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                mode:
                  default: Enforce
                  description: Enforce makes the edits. Audit acts as if the policy were absent and reports in status what it would
                    change. Paused makes no new edit and keeps those already made.
                  enum:
                    - Enforce
                    - Audit
                    - Paused
                  type: string
                parent:
                  description: The object that adopts the children. It is in the claim's namespace, or cluster-scoped.
                  properties:
                    kind:
                      description: The kind of the parent, such as Deployment or Database.example.com.
                      type: string
                    name:
                      description: The name of the parent.
                      type: string
                  required:
                    - kind
                    - name
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                priority:
                  default: 0
                  description: Where policies of the same standing compete, the higher priority wins, then the first name.
                  type: integer
              required:
                - parent
                - children
              type: object
              x-kubernetes-preserve-unknown-fields: true
            status:
              description: What Chaperone has done with the policy.
              properties:
                conditions:
                  description: The Ready condition.
                  items:
                    properties:
                      lastTransitionTime:
                        description: When the status last changed.
                        format: date-time
                        type: string
                      message:
                        description: The cause, in a sentence.
                        type: string
                      observedGeneration:
                        description: The generation that the condition describes.
                        type: integer
                      reason:
                        description: The cause, in one word.
                        type: string
                      status:
                        description: Whether the condition holds.
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                        type: string
                      type:
                        description: "Ready: this generation has reached every existing object."
                        type: string
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - observedGeneration
                      - lastTransitionTime
                    type: object
                  type: array
                conflicts:
                  description: Objects on which the policy cannot have its way.
                  type: integer
                exempt:
                  description: Those of them that fall short and are exempt. Absent when there are none.
                  type: integer
                inProgress:
                  description: Pods that are being replaced by a surge. Absent when there are none.
                  type: integer
                judged:
                  description: Objects that its requirements judge. A workload counts for its pods. Absent when there are none.
                  type: integer
                matched:
                  description: Objects that the policy matches.
                  type: integer
                observedGeneration:
                  description: The generation that this status describes.
                  type: integer
                pending:
                  description: Objects still to be changed. Under Audit or Paused, those that Enforce would change.
                  type: integer
                podsWithoutShutdownDelay:
                  description: Running pods that do not have the shutdown delay yet. Absent if the policy has none.
                  type: integer
                problemHashes:
                  description: By these a new leader knows which problems have had their Event. Present with 10 to 2,500 problems.
                  type: string
                problems:
                  description: Up to ten of the problems found.
                  items:
                    properties:
                      message:
                        description: What happened, and what to do.
                        type: string
                      object:
                        description: The object, as Kind/name or Kind/namespace/name.
                        type: string
                      reason:
                        description: The cause, in one word.
                        type: string
                    required:
                      - object
                      - reason
                      - message
                    type: object
                  type: array
                surges:
                  description: Up to ten of those pods. Absent when there are none.
                  items:
                    properties:
                      node:
                        description: The pod's node.
                        type: string
                      pod:
                        description: The pod whose eviction waits, as namespace/name.
                        type: string
                      since:
                        description: When its eviction was first held.
                        format: date-time
                        type: string
                      waitsFor:
                        description: Why the pod cannot go yet.
                        type: string
                    required:
                      - pod
                      - since
                      - waitsFor
                    type: object
                  type: array
              type: object
          required:
            - spec
          type: object
      served: true
      storage: true
      subresources:
        status: {}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: chaperone
  namespace: chaperone-system
  labels:
    app.kubernetes.io/name: chaperone
    app.kubernetes.io/version: 0.2.0
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: chaperone
  labels:
    app.kubernetes.io/name: chaperone
    app.kubernetes.io/version: 0.2.0
rules:
  - apiGroups:
      - ""
    resources:
      - configmaps
      - namespaces
      - nodes
      - persistentvolumeclaims
      - pods
      - services
    verbs:
      - get
      - list
      - watch
      - patch
  - apiGroups:
      - apps
    resources:
      - controllerrevisions
      - daemonsets
      - deployments
      - replicasets
      - statefulsets
    verbs:
      - get
      - list
      - watch
      - patch
  - apiGroups:
      - batch
    resources:
      - cronjobs
      - jobs
    verbs:
      - get
      - list
      - watch
      - patch
  - apiGroups:
      - ""
    resources:
      - replicationcontrollers
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - policy
    resources:
      - poddisruptionbudgets
    verbs:
      - get
      - list
      - watch
      - create
      - patch
      - update
      - delete
  - apiGroups:
      - ""
    resources:
      - pods/eviction
    verbs:
      - create
  - apiGroups:
      - ""
    resources:
      - nodes
    verbs:
      - get
  - apiGroups:
      - ""
    resources:
      - resourcequotas
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - ""
    resources:
      - persistentvolumes
    verbs:
      - get
  - apiGroups:
      - ""
    resources:
      - configmaps
      - persistentvolumeclaims
      - pods
      - services
    verbs:
      - delete
  - apiGroups:
      - apps
    resources:
      - controllerrevisions
      - daemonsets
      - deployments
      - replicasets
      - statefulsets
    verbs:
      - delete
  - apiGroups:
      - batch
    resources:
      - cronjobs
      - jobs
    verbs:
      - delete
  - apiGroups:
      - ""
    resources:
      - configmaps/finalizers
      - namespaces/finalizers
      - nodes/finalizers
      - persistentvolumeclaims/finalizers
      - pods/finalizers
      - services/finalizers
    verbs:
      - update
  - apiGroups:
      - apps
    resources:
      - controllerrevisions/finalizers
      - daemonsets/finalizers
      - deployments/finalizers
      - replicasets/finalizers
      - statefulsets/finalizers
    verbs:
      - update
  - apiGroups:
      - batch
    resources:
      - cronjobs/finalizers
      - jobs/finalizers
    verbs:
      - update
  - apiGroups:
      - chaperone.dev
    resources:
      - clusterdisruptionpolicies
      - clusterinheritancepolicies
      - clustermetadatapolicies
      - metadatapolicies
      - nodepoollabelsets
      - ownershipclaims
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - chaperone.dev
    resources:
      - clusterdisruptionpolicies/status
      - clusterinheritancepolicies/status
      - clustermetadatapolicies/status
      - metadatapolicies/status
      - nodepoollabelsets/status
      - ownershipclaims/status
    verbs:
      - patch
  - apiGroups:
      - apiextensions.k8s.io
    resources:
      - customresourcedefinitions
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - ""
    resources:
      - events
    verbs:
      - create
      - list
      - patch
  - apiGroups:
      - authorization.k8s.io
    resources:
      - subjectaccessreviews
    verbs:
      - create
  - apiGroups:
      - admissionregistration.k8s.io
    resources:
      - mutatingwebhookconfigurations
      - validatingwebhookconfigurations
    resourceNames:
      - chaperone
    verbs:
      - get
      - list
      - watch
      - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: chaperone-admin
  labels:
    app.kubernetes.io/name: chaperone
    app.kubernetes.io/version: 0.2.0
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups:
      - chaperone.dev
    resources:
      - metadatapolicies
      - ownershipclaims
    verbs:
      - get
      - list
      - watch
      - create
      - update
      - patch
      - delete
      - deletecollection
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: chaperone-edit
  labels:
    app.kubernetes.io/name: chaperone
    app.kubernetes.io/version: 0.2.0
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups:
      - chaperone.dev
    resources:
      - metadatapolicies
      - ownershipclaims
    verbs:
      - get
      - list
      - watch
      - create
      - update
      - patch
      - delete
      - deletecollection
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: chaperone-policy-reader
  labels:
    app.kubernetes.io/name: chaperone
    app.kubernetes.io/version: 0.2.0
rules:
  - apiGroups:
      - chaperone.dev
    resources:
      - clusterdisruptionpolicies
      - clusterinheritancepolicies
      - clustermetadatapolicies
      - nodepoollabelsets
    verbs:
      - get
      - list
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: chaperone-view
  labels:
    app.kubernetes.io/name: chaperone
    app.kubernetes.io/version: 0.2.0
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups:
      - chaperone.dev
    resources:
      - metadatapolicies
      - ownershipclaims
    verbs:
      - get
      - list
      - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: chaperone
  labels:
    app.kubernetes.io/name: chaperone
    app.kubernetes.io/version: 0.2.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: chaperone
subjects:
  - kind: ServiceAccount
    name: chaperone
    namespace: chaperone-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: chaperone
  namespace: chaperone-system
  labels:
    app.kubernetes.io/name: chaperone
    app.kubernetes.io/version: 0.2.0
rules:
  - apiGroups:
      - coordination.k8s.io
    resources:
      - leases
    verbs:
      - create
  - apiGroups:
      - coordination.k8s.io
    resources:
      - leases
    resourceNames:
      - chaperone
    verbs:
      - get
      - update
  - apiGroups:
      - ""
    resources:
      - secrets
    verbs:
      - create
  - apiGroups:
      - ""
    resources:
      - secrets
    resourceNames:
      - chaperone-tls
    verbs:
      - get
      - list
      - watch
      - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: chaperone
  namespace: chaperone-system
  labels:
    app.kubernetes.io/name: chaperone
    app.kubernetes.io/version: 0.2.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: chaperone
subjects:
  - kind: ServiceAccount
    name: chaperone
    namespace: chaperone-system
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: chaperone-owner
  labels:
    app.kubernetes.io/name: chaperone
    app.kubernetes.io/version: 0.2.0
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    objectSelector: {}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
            - chaperone-system
            - kube-node-lease
            - kube-system
    resourceRules:
      - apiGroups:
          - ""
        apiVersions:
          - "*"
        operations:
          - UPDATE
        resources:
          - configmaps
          - configmaps/status
          - namespaces
          - namespaces/status
          - nodes
          - nodes/status
          - persistentvolumeclaims
          - persistentvolumeclaims/status
          - pods
          - pods/status
          - services
          - services/status
        scope: "*"
      - apiGroups:
          - apps
        apiVersions:
          - "*"
        operations:
          - UPDATE
        resources:
          - controllerrevisions
          - controllerrevisions/status
          - daemonsets
          - daemonsets/status
          - deployments
          - deployments/status
          - replicasets
          - replicasets/status
          - statefulsets
          - statefulsets/status
        scope: "*"
      - apiGroups:
          - batch
        apiVersions:
          - "*"
        operations:
          - UPDATE
        resources:
          - cronjobs
          - cronjobs/status
          - jobs
          - jobs/status
        scope: "*"
      - apiGroups:
          - ""
        apiVersions:
          - "*"
        operations:
          - CREATE
        resources:
          - bindings
          - pods/binding
        scope: "*"
  matchConditions:
    - name: owner-or-ledger-changed
      expression: |-
        ['chaperone.dev/owner', 'chaperone.dev/ledger', 'chaperone.dev/replacing'].exists(key, oldObject == null
          ? object.metadata.?annotations[?key].hasValue()
          : object.metadata.?annotations[?key] != oldObject.metadata.?annotations[?key] &&
            !has(oldObject.metadata.deletionTimestamp))
  variables:
    - name: mayDelete
      expression: |-
        authorizer.group(request.resource.group).resource(request.resource.resource)
          .namespace(request.?namespace.orValue('')).name(request.name).check('delete').allowed()
    - name: entries
      expression: object.metadata.?annotations[?'chaperone.dev/ledger'].orValue('').findAll(r'\{"at":"owner"[^}]*\}')
    - name: oldEntries
      expression: oldObject.metadata.?annotations[?'chaperone.dev/ledger'].orValue('').findAll(r'\{"at":"owner"[^}]*\}')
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
      message: setting, changing or removing the annotation chaperone.dev/replacing needs permission to evict this pod
    - expression: |-
        oldObject == null ||
        object.metadata.?annotations[?'chaperone.dev/owner'] ==
        oldObject.metadata.?annotations[?'chaperone.dev/owner'] || variables.mayDelete
      reason: Forbidden
      message: setting, changing or removing the annotation chaperone.dev/owner needs permission to delete this object,
        because an object is deleted with its owner
    - expression: |-
        oldObject == null || variables.entries == variables.oldEntries || variables.mayDelete ||
        variables.entries.all(entry, entry in variables.oldEntries)
      reason: Forbidden
      message: adding an owner entry to the annotation chaperone.dev/ledger needs permission to delete this object; leave that
        annotation as Chaperone wrote it
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: chaperone-owner
  labels:
    app.kubernetes.io/name: chaperone
    app.kubernetes.io/version: 0.2.0
spec:
  policyName: chaperone-owner
  validationActions:
    - Deny
---
apiVersion: v1
kind: Service
metadata:
  name: chaperone
  namespace: chaperone-system
  labels:
    app.kubernetes.io/name: chaperone
    app.kubernetes.io/version: 0.2.0
spec:
  selector:
    app.kubernetes.io/name: chaperone
  ports:
    - name: https
      port: 443
      targetPort: https
    - name: metrics
      port: 8080
      targetPort: ops
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: chaperone
  labels:
    app.kubernetes.io/name: chaperone
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/component: webhook
  annotations:
    admissions.enforcer/disabled: "true"
webhooks:
  - name: objects.mutate.chaperone.dev
    admissionReviewVersions:
      - v1
    sideEffects: None
    matchPolicy: Equivalent
    clientConfig:
      service:
        name: chaperone
        namespace: chaperone-system
        port: 443
    failurePolicy: Ignore
    timeoutSeconds: 5
    reinvocationPolicy: IfNeeded
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
            - chaperone-system
            - kube-node-lease
            - kube-system
    rules:
      - apiGroups:
          - ""
        apiVersions:
          - "*"
        operations:
          - CREATE
          - UPDATE
        resources:
          - configmaps
          - namespaces
          - persistentvolumeclaims
          - pods
          - services
        scope: "*"
      - apiGroups:
          - apps
        apiVersions:
          - "*"
        operations:
          - CREATE
          - UPDATE
        resources:
          - controllerrevisions
          - daemonsets
          - deployments
          - replicasets
          - statefulsets
        scope: "*"
      - apiGroups:
          - batch
        apiVersions:
          - "*"
        operations:
          - CREATE
          - UPDATE
        resources:
          - cronjobs
          - jobs
        scope: "*"
  - name: objects-status.mutate.chaperone.dev
    admissionReviewVersions:
      - v1
    sideEffects: None
    matchPolicy: Equivalent
    clientConfig:
      service:
        name: chaperone
        namespace: chaperone-system
        port: 443
    failurePolicy: Ignore
    timeoutSeconds: 5
    reinvocationPolicy: IfNeeded
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
            - chaperone-system
            - kube-node-lease
            - kube-system
    rules:
      - apiGroups:
          - ""
        apiVersions:
          - "*"
        operations:
          - UPDATE
        resources:
          - configmaps/status
          - namespaces/status
          - persistentvolumeclaims/status
          - pods/status
          - services/status
        scope: "*"
      - apiGroups:
          - apps
        apiVersions:
          - "*"
        operations:
          - UPDATE
        resources:
          - controllerrevisions/status
          - daemonsets/status
          - deployments/status
          - replicasets/status
          - statefulsets/status
        scope: "*"
      - apiGroups:
          - batch
        apiVersions:
          - "*"
        operations:
          - UPDATE
        resources:
          - cronjobs/status
          - jobs/status
        scope: "*"
    matchConditions:
      - name: ledger-changed
        expression: |-
          object.metadata.?annotations[?'chaperone.dev/ledger'] !=
          oldObject.metadata.?annotations[?'chaperone.dev/ledger']
  - name: nodes.mutate.chaperone.dev
    admissionReviewVersions:
      - v1
    sideEffects: None
    matchPolicy: Equivalent
    clientConfig:
      service:
        name: chaperone
        namespace: chaperone-system
        port: 443
    failurePolicy: Ignore
    timeoutSeconds: 5
    reinvocationPolicy: IfNeeded
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
            - chaperone-system
            - kube-node-lease
            - kube-system
    rules:
      - apiGroups:
          - ""
        apiVersions:
          - "*"
        operations:
          - CREATE
          - UPDATE
        resources:
          - nodes
        scope: "*"
  - name: nodes-status.mutate.chaperone.dev
    admissionReviewVersions:
      - v1
    sideEffects: None
    matchPolicy: Equivalent
    clientConfig:
      service:
        name: chaperone
        namespace: chaperone-system
        port: 443
    failurePolicy: Ignore
    timeoutSeconds: 5
    reinvocationPolicy: IfNeeded
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
            - chaperone-system
            - kube-node-lease
            - kube-system
    rules:
      - apiGroups:
          - ""
        apiVersions:
          - "*"
        operations:
          - UPDATE
        resources:
          - nodes/status
        scope: "*"
    matchConditions:
      - name: ledger-changed
        expression: |-
          object.metadata.?annotations[?'chaperone.dev/ledger'] !=
          oldObject.metadata.?annotations[?'chaperone.dev/ledger']
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: chaperone
  labels:
    app.kubernetes.io/name: chaperone
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/component: webhook
  annotations:
    admissions.enforcer/disabled: "true"
webhooks:
  - name: policies.validate.chaperone.dev
    admissionReviewVersions:
      - v1
    sideEffects: None
    matchPolicy: Equivalent
    clientConfig:
      service:
        name: chaperone
        namespace: chaperone-system
        port: 443
    failurePolicy: Fail
    timeoutSeconds: 10
    rules:
      - apiGroups:
          - chaperone.dev
        apiVersions:
          - "*"
        operations:
          - CREATE
          - UPDATE
        resources:
          - clusterdisruptionpolicies
          - clusterinheritancepolicies
          - clustermetadatapolicies
          - metadatapolicies
          - nodepoollabelsets
          - ownershipclaims
        scope: "*"
    matchConditions:
      - name: spec-set-or-changed
        expression: oldObject == null || object.?spec != oldObject.?spec
  - name: objects.validate.chaperone.dev
    admissionReviewVersions:
      - v1
    sideEffects: None
    matchPolicy: Equivalent
    clientConfig:
      service:
        name: chaperone
        namespace: chaperone-system
        port: 443
    failurePolicy: Ignore
    timeoutSeconds: 5
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
            - chaperone-system
            - kube-node-lease
            - kube-system
    rules:
      - apiGroups:
          - ""
        apiVersions:
          - "*"
        operations:
          - CREATE
          - UPDATE
        resources:
          - configmaps
          - namespaces
          - persistentvolumeclaims
          - pods
          - services
        scope: "*"
      - apiGroups:
          - apps
        apiVersions:
          - "*"
        operations:
          - CREATE
          - UPDATE
        resources:
          - controllerrevisions
          - daemonsets
          - deployments
          - replicasets
          - statefulsets
        scope: "*"
      - apiGroups:
          - batch
        apiVersions:
          - "*"
        operations:
          - CREATE
          - UPDATE
        resources:
          - cronjobs
          - jobs
        scope: "*"
    matchConditions:
      - name: metadata-set-or-changed
        expression: |-
          request.userInfo.username != 'system:serviceaccount:chaperone-system:chaperone' && (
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
  - name: nodes.validate.chaperone.dev
    admissionReviewVersions:
      - v1
    sideEffects: None
    matchPolicy: Equivalent
    clientConfig:
      service:
        name: chaperone
        namespace: chaperone-system
        port: 443
    failurePolicy: Ignore
    timeoutSeconds: 5
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
            - chaperone-system
            - kube-node-lease
            - kube-system
    rules:
      - apiGroups:
          - ""
        apiVersions:
          - "*"
        operations:
          - CREATE
          - UPDATE
        resources:
          - nodes
        scope: "*"
    matchConditions:
      - name: metadata-set-or-changed
        expression: |-
          request.userInfo.username != 'system:serviceaccount:chaperone-system:chaperone' && (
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
  - name: budgets.validate.chaperone.dev
    admissionReviewVersions:
      - v1
    sideEffects: None
    matchPolicy: Equivalent
    clientConfig:
      service:
        name: chaperone
        namespace: chaperone-system
        port: 443
    failurePolicy: Ignore
    timeoutSeconds: 5
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
            - chaperone-system
            - kube-node-lease
            - kube-system
    rules:
      - apiGroups:
          - policy
        apiVersions:
          - "*"
        operations:
          - CREATE
          - UPDATE
        resources:
          - poddisruptionbudgets
        scope: "*"
    matchConditions:
      - name: spec-set-or-changed
        expression: oldObject == null || object.?spec != oldObject.?spec
      - name: not-chaperone
        expression: request.userInfo.username != 'system:serviceaccount:chaperone-system:chaperone'
  - name: evictions.validate.chaperone.dev
    admissionReviewVersions:
      - v1
    sideEffects: NoneOnDryRun
    matchPolicy: Equivalent
    clientConfig:
      service:
        name: chaperone
        namespace: chaperone-system
        port: 443
    failurePolicy: Ignore
    timeoutSeconds: 10
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
            - chaperone-system
            - kube-node-lease
            - kube-system
    rules:
      - apiGroups:
          - ""
        apiVersions:
          - "*"
        operations:
          - CREATE
        resources:
          - pods/eviction
        scope: "*"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: chaperone
  namespace: chaperone-system
  labels:
    app.kubernetes.io/name: chaperone
    app.kubernetes.io/version: 0.2.0
spec:
  replicas: 2
  minReadySeconds: 10
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: chaperone
  template:
    metadata:
      labels:
        app.kubernetes.io/name: chaperone
        app.kubernetes.io/version: 0.2.0
    spec:
      serviceAccountName: chaperone
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      nodeSelector:
        kubernetes.io/os: linux
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: chaperone
          matchLabelKeys:
            - pod-template-hash
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: chaperone
          image: registry.invalid/chaperone:0.2.0
          imagePullPolicy: IfNotPresent
          args:
            - serve
          env:
            - name: NODE_OPTIONS
              value: --max-semi-space-size=4 --max-old-space-size=576
          ports:
            - name: https
              containerPort: 8443
            - name: ops
              containerPort: 8080
          startupProbe:
            httpGet:
              path: /healthz
              port: ops
            periodSeconds: 3
            timeoutSeconds: 3
            failureThreshold: 40
          readinessProbe:
            httpGet:
              path: /readyz
              port: ops
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet:
              path: /healthz
              port: ops
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            limits:
              memory: 768Mi
            requests:
              cpu: 100m
              memory: 320Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
                - ALL
            readOnlyRootFilesystem: true
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: chaperone
  namespace: chaperone-system
  labels:
    app.kubernetes.io/name: chaperone
    app.kubernetes.io/version: 0.2.0
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: chaperone
