# Written by `npm run generate` from the behaviours in src. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: ownershipclaims.chaperone.dev
spec:
  group: chaperone.dev
  scope: Namespaced
  names:
    kind: OwnershipClaim
    listKind: OwnershipClaimList
    plural: ownershipclaims
    singular: ownershipclaim
    shortNames:
      - oclaim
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
          description: Lets a parent adopt and release children by selector, with controller references.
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
                - parent
                - children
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
                parent:
                  description: The object that adopts the children. It is in the claim's namespace, or cluster-scoped.
                  type: object
                  required:
                    - kind
                    - name
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    kind:
                      description: The kind of the parent, such as Deployment or Database.example.com.
                      type: string
                    name:
                      description: The name of the parent.
                      type: string
                children:
                  description: The objects to adopt, in the claim's namespace. They are deleted when the parent is.
                  type: object
                  required:
                    - kinds
                    - selector
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    kinds:
                      description: The kinds to adopt.
                      type: array
                      items:
                        type: string
                    selector:
                      description: The labels of the objects to adopt. It must not be empty.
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
                blockOwnerDeletion:
                  description: Whether a foreground deletion of the parent waits for the children.
                  type: boolean
                  default: true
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
