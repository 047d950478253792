# Written by `npm run generate` from the behaviours in src. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodepoollabelsets.chaperone.dev
spec:
  group: chaperone.dev
  scope: Cluster
  names:
    kind: NodePoolLabelSet
    listKind: NodePoolLabelSetList
    plural: nodepoollabelsets
    singular: nodepoollabelset
    shortNames:
      - npls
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
          description: Sets labels on every node of a pool.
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
                - labels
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
                pool:
                  description: The pool's name, where it is not a valid object name. The default is metadata.name.
                  type: string
                labels:
                  description: Labels for every node of the pool.
                  type: object
                  additionalProperties:
                    type: string
                onConflict:
                  description: What to do where the user has another value. KeepExisting keeps the user's value and reports it. Overwrite
                    writes ours and records the user's, which comes back when the policy goes.
                  type: string
                  enum:
                    - KeepExisting
                    - Overwrite
                  default: Overwrite
                adoptExisting:
                  description: Make a key that already has the policy's value Chaperone's, so that it follows the policy and goes with it,
                    unless an applied manifest declares it. Off unless set.
                  type: boolean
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
