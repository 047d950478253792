/** Previews manifests as if they were all that a cluster holds. */
import type { Review } from '../../engine/contract/behaviour.js';
import { reviewWrite } from '../../engine/planning/review.js';
import { howToManage } from '../../engine/policies/kind-checks.js';
import { companionOf } from '../../engine/policies/registry.js';
import { planWrite } from '../../engine/updates/plan-write.js';
import { formatFault } from '../../model/faults.js';
import { keyOfObject } from '../../model/keys.js';
import { DEFAULT_KINDS, kindOf, resourceName } from '../../model/kinds.js';
import { append } from '../../model/lists.js';
import type { StaticView } from '../../views/static-view.js';
import { withoutPlaceholders } from './placeholders.js';
import { differs, type Effect, type Report } from './report.js';
import { CREATE } from './simulation.js';
import { nameIn, simulate, type Input, type World } from './world.js';

/** The caller has refused any invalid policy. */
export async function previewWorld(world: World): Promise<Report> {
  const { view, inputs, subjects } = world;
  const warnings = [...replacements(world), ...world.warnings];
  if (world.policies.length === 0) warnings.push('the files hold no policies');
  const reviews = new Map<Input, Review>();
  const admitted = subjects.filter((input) => {
    if (input.object.metadata.uid !== undefined) return true;
    const review = reviewWrite(planWrite(input.created, CREATE, view).object, CREATE, view);
    reviews.set(input, review);
    if (review.faults.length > 0) view.remove(input.created);
    return review.faults.length === 0;
  });
  const simulated = await simulate(admitted, view);
  const effects = [...simulated].map(([key, effect]): Effect => {
    const [before, after] = [effect.before, effect.after].map(
      (object) => object && withoutPlaceholders(object, inputs.get(key)?.object),
    );
    return { ...effect, before, after };
  });
  const refusals: string[][] = [];
  for (const [input, review] of reviews) {
    const { faults } = review;
    if (faults.length > 0)
      refusals.push(faults.map((fault) => `${input.locate(fault.path)}: ${nameIn(input)}: ${formatFault(fault)}`));
    // The webhook warns of an unmet requirement, and the plan reports it too. It is shown once, with its object.
    const skips = simulated.get(keyOfObject(input.created))?.skips ?? [];
    for (const warning of review.warnings) {
      if (!skips.some(({ by, message }) => warning.startsWith(`${by}: ${message}`)))
        warnings.push(`${input.source}: ${nameIn(input)}: ${warning}`);
    }
  }
  const happened = effects.filter(({ before, after }) => before ?? after);
  append(warnings, optInWarnings(happened, view, world.resources));
  return { effects: happened, refusals, warnings, examined: subjects.length };
}

/** A warning for each manifest that a later one of the same object hides. */
function replacements({ manifests, inputs }: World): string[] {
  return manifests.flatMap((input) => {
    const last = inputs.get(keyOfObject(input.created)) ?? input;
    return last === input ? [] : `${last.source}: ${nameIn(last)} replaces the one at ${input.source}`;
  });
}

/**
 * The files cannot tell which kinds an installation manages, so every kind is planned. Returns a warning for each
 * edited kind that is neither managed by default nor named with `--resource`.
 */
function optInWarnings(effects: readonly Effect[], view: StaticView, managed: readonly string[]): string[] {
  const edited = effects
    .filter(differs)
    .flatMap(({ after }) => (after && !companionOf(view.policies.behaviours, after) ? kindOf(after) : []));
  return [...new Set(edited)].flatMap((kind) => {
    const info = view.kind(kind);
    if (DEFAULT_KINDS.includes(kind) || (info && managed.includes(resourceName(info)))) return [];
    return [`Chaperone edits ${kind} only if it is given that kind; ${howToManage(kind, info)}`];
  });
}
