# Written by `npm run generate` from the behaviours in src. Do not edit.
default:
  - pods
  - deployments.apps
  - statefulsets.apps
  - daemonsets.apps
  - replicasets.apps
  - controllerrevisions.apps
  - jobs.batch
  - cronjobs.batch
  - services
  - configmaps
  - persistentvolumeclaims
  - namespaces
  - nodes
excludable:
  - services
  - configmaps
  - persistentvolumeclaims
  - nodes
core:
  - pods
  - services
  - configmaps
  - secrets
  - persistentvolumeclaims
  - serviceaccounts
  - endpoints
  - limitranges
  - resourcequotas
  - replicationcontrollers
  - podtemplates
  - namespaces
  - nodes
  - persistentvolumes
policies:
  - metadatapolicies.chaperone.dev
  - clustermetadatapolicies.chaperone.dev
  - clusterinheritancepolicies.chaperone.dev
  - nodepoollabelsets.chaperone.dev
  - clusterdisruptionpolicies.chaperone.dev
  - ownershipclaims.chaperone.dev
clusterPolicies:
  - clustermetadatapolicies.chaperone.dev
  - clusterinheritancepolicies.chaperone.dev
  - nodepoollabelsets.chaperone.dev
  - clusterdisruptionpolicies.chaperone.dev
namespacedPolicies:
  - metadatapolicies.chaperone.dev
  - ownershipclaims.chaperone.dev
permissions:
  - why: It would adopt a bare pod that we gave a label of its selector.
    resource: replicationcontrollers
    except: []
    suffix: ""
    verbs:
      - get
      - list
      - watch
  - why: Companion PodDisruptionBudgets.
    resource: poddisruptionbudgets.policy
    except: []
    suffix: ""
    verbs:
      - get
      - list
      - watch
      - create
      - patch
      - update
      - delete
  - why: To evict a pod once its replacement is available.
    resource: pods
    except: []
    suffix: /eviction
    verbs:
      - create
  - why: To tell whether an evicted pod's node is being emptied.
    resource: nodes
    except: []
    suffix: ""
    verbs:
      - get
  - why: To skip a surge whose replacement a quota would refuse.
    resource: resourcequotas
    except: []
    suffix: ""
    verbs:
      - get
      - list
      - watch
  - why: To skip a surge where a volume ties the pod to its node.
    resource: persistentvolumes
    except: []
    suffix: ""
    verbs:
      - get
  - why: OwnerReferencesPermissionEnforcement asks for this on a child whose owner references change.
    resource: managed
    except:
      - nodes
      - namespaces
    suffix: ""
    verbs:
      - delete
  - why: It also asks for this on a parent whose deletion a reference blocks.
    resource: managed
    except: []
    suffix: /finalizers
    verbs:
      - update
