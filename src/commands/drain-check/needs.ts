import type { V1Pod } from '@kubernetes/client-node';
import { migratedDriverOf } from '../../drain/csi.js';
import { isEmpty } from '../../model/json.js';
import { controllerOf, typed, type KubeObject } from '../../model/objects.js';
import type { Controller } from './read-scales.js';

/** Collects what the pods refer to, which decides the other kinds that must be read. */
export class PodNeeds {
  /** By UID. */
  readonly controllers = new Map<string, Controller>();
  hasClaims = false;
  /** A pod names a disk without a claim, and a CSI driver attaches it. */
  hasInlineDisks = false;
  /** A required affinity selects namespaces by their labels. */
  selectsNamespaces = false;

  add(pod: KubeObject): void {
    const reference = controllerOf(pod);
    if (reference !== undefined && !this.controllers.has(reference.uid))
      this.controllers.set(reference.uid, { namespace: pod.metadata.namespace ?? '', reference });
    const { volumes = [], affinity } = typed<V1Pod>(pod).spec ?? {};
    this.hasClaims ||= volumes.some((volume) => volume.persistentVolumeClaim ?? volume.ephemeral);
    this.hasInlineDisks ||= volumes.some(migratedDriverOf);
    this.selectsNamespaces ||= [affinity?.podAffinity, affinity?.podAntiAffinity].some((each) =>
      each?.requiredDuringSchedulingIgnoredDuringExecution?.some((term) => !isEmpty(term.namespaceSelector)),
    );
  }
}
