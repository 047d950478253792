/** Counts what the requirements say of each object. It has no rule of its own, so it agrees with `check` and status. */
import type { Exemption } from '../../behaviours/requirements/schema.js';
import { verdictsOn, withoutThoseOfWorkload, type Verdict } from '../../behaviours/requirements/verdicts.js';
import type { ClusterView } from '../../engine/contract/behaviour.js';
import { exemptionOf } from '../../engine/planning/subject.js';
import { childOf } from '../../model/children.js';
import { valueAt } from '../../model/json.js';
import { keyOfObject, namespaceOf, type ObjectKey } from '../../model/keys.js';
import { kindOf } from '../../model/kinds.js';
import { append } from '../../model/lists.js';
import { addTo, memoized } from '../../model/multimap.js';
import type { KubeObject } from '../../model/objects.js';
import { undecided } from './gaps.js';
import { exemptionsOf, requiringPolicies, requirementGaps } from './requirements.js';
import type { CoverageReport } from './report.js';
import { Tally, type Outcome } from './tally.js';

export interface Survey {
  /** Its `now` is the time of the report. */
  readonly view: ClusterView;
  readonly cluster: string;
  readonly namespace: string | undefined;
  /** These are judged as they are stored, without any edits that are still pending. */
  readonly stored: readonly KubeObject[];
  /** These are judged as Chaperone would admit them. */
  readonly unstored: readonly KubeObject[];
  /** What is known to be missing from the objects. */
  readonly gaps: readonly string[];
  /** Whether a policy was passed in beside a cluster's objects, as opposed to being stored in the cluster. */
  readonly isCopy?: (policy: KubeObject) => boolean;
  /** Resources that count as installed, although the view has no trace of them. */
  readonly resources?: readonly string[] | undefined;
}

/** Of several verdicts on one key, the earliest here decides. */
const PRECEDENCE: readonly Verdict['state'][] = ['failing', 'unknown', 'exempt', 'compliant'];
const RECENT_WORKLOADS = 100;
const OBJECTS_BETWEEN_PAUSES = 200;

/** `pause` is awaited now and then, so that a large cluster does not hold its caller's event loop. */
export async function reportOn(survey: Survey, pause?: () => Promise<unknown>): Promise<CoverageReport> {
  const { view, cluster, namespace } = survey;
  const exemptions = exemptionsOf(view, namespace);
  const counter = new Counter(view, new Map([...exemptions.keys()].map((exemption, index) => [exemption, index])));
  let count = 0;
  for (const objects of [survey.stored, survey.unstored]) {
    for (const object of objects) {
      if (namespace !== undefined && namespaceOf(object) !== namespace) continue;
      counter.add(object, objects === survey.stored);
      if (++count % OBJECTS_BETWEEN_PAUSES === 0) await pause?.();
    }
  }
  const gaps = [...survey.gaps, ...requirementGaps(survey), ...undecided(counter.unknown)];
  return {
    time: new Date(view.now).toISOString(),
    cluster,
    ...(namespace !== undefined && { namespace }),
    complete: gaps.length === 0,
    gaps,
    policies: requiringPolicies(view, namespace).map(({ id, object }) => ({
      name: id,
      ...(object.metadata.generation !== undefined && { generation: object.metadata.generation }),
      ...(survey.isCopy?.(object) && { copy: true as const }),
    })),
    excludedNamespaces: [...view.settings.excludedNamespaces].sort(),
    coverage: counter.tally.rowsOf('required'),
    forbidden: counter.tally.rowsOf('forbidden'),
    exemptions: [...exemptions.values()],
  };
}

/** Adds objects to a tally. */
class Counter {
  readonly tally = new Tally();
  /** The objects of which some key could not be judged. */
  readonly unknown: ObjectKey[] = [];
  private readonly workloads = new Map<KubeObject, readonly Verdict[]>();

  constructor(
    private readonly view: ClusterView,
    private readonly exemptions: ReadonlyMap<Exemption, number>,
  ) {}

  add(object: KubeObject, asStored: boolean): void {
    const { view, tally } = this;
    const kind = kindOf(object);
    if (!view.kind(kind)?.managed || exemptionOf(object, kind, view.settings) !== undefined) return;
    const namespace = namespaceOf(object) ?? '';
    const verdicts = verdictsOn(object, view, { asStored });
    // In a cluster, Jobs are counted directly. A CronJob's manifest has no Jobs yet, so its job template is judged.
    const job = kind === 'CronJob' && !asStored ? childOf(object) : undefined;
    if (job) append(verdicts, verdictsOn(job, view, { creating: true }));
    if (kind === 'Pod' && valueAt(object, ['status', 'phase']) === 'Running')
      for (const outcome of this.outcomesOf(verdicts)) if (outcome) tally.addRunningPod(namespace, outcome);

    const ofWorkload = (workload: KubeObject): readonly Verdict[] => this.verdictsOnWorkload(workload, asStored);
    const outcomes = this.outcomesOf(
      kind === 'Pod' ? withoutThoseOfWorkload(object, verdicts, view, ofWorkload) : verdicts,
    );
    for (const outcome of outcomes) if (outcome) tally.addObject(namespace, outcome, kind === 'Secret');
    if (outcomes.includes(undefined)) this.unknown.push(keyOfObject(object));
  }

  /**
   * Each failing pod asks for its workload's verdicts. A workload's pods are listed together, so a small cache will do.
   */
  private verdictsOnWorkload(workload: KubeObject, asStored: boolean): readonly Verdict[] {
    if (this.workloads.size > RECENT_WORKLOADS) this.workloads.clear();
    return memoized(this.workloads, workload, () => verdictsOn(workload, this.view, { asStored }));
  }

  /** One for each key, however many policies name it. It is undefined where the answer is not known. */
  private outcomesOf(verdicts: readonly Verdict[]): (Outcome | undefined)[] {
    const byKey = new Map<string, Verdict[]>();
    for (const verdict of verdicts) addTo(byKey, `${verdict.rule} ${verdict.slot.at} ${verdict.entry.key}`, verdict);
    return [...byKey.values()].map((group) => {
      const verdict = group.reduce((worst, each) =>
        PRECEDENCE.indexOf(each.state) < PRECEDENCE.indexOf(worst.state) ? each : worst,
      );
      const { rule, slot, entry, state, exemption } = verdict;
      if (state === 'unknown') return undefined;
      return {
        rule,
        type: slot.at,
        key: entry.key,
        state,
        value: valueIn(verdict),
        policies: group.map(({ policy }) => policy.id),
        exemption: state === 'exempt' && exemption ? this.exemptions.get(exemption) : undefined,
      };
    });
  }
}

/** A row is for a rule's key. If that has wildcards, the value also says which key the object has. */
function valueIn({ slot, entry, value }: Verdict): string | undefined {
  if (slot.key === entry.key) return value;
  return value === undefined ? slot.key : `${slot.key}=${value}`;
}
