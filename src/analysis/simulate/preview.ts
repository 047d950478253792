/** Previews manifests as if they were all that a cluster holds. */
import { reviewWrite } from '../../engine/planning/review.js';
import { howToManage } from '../../engine/policies/kind-checks.js';
import { companionOf } from '../../engine/policies/registry.js';
import { planWrite } from '../../engine/updates/plan-write.js';
import { formatFault } from '../../model/faults.js';
import { DEFAULT_KINDS, kindOf, resourceName } from '../../model/kinds.js';
import type { StaticView } from '../../views/static-view.js';
import { withoutPlaceholders } from './placeholders.js';
import { differs, type Effect, type Report } from './report.js';
import { CREATE } from './simulation.js';
import { nameIn, simulate, type Input, type World } from './world.js';

/** The caller has refused any invalid policy. */
export async function previewWorld(world: World): Promise<Report> {
  const { view, inputs, subjects } = world;
  const warnings = [...world.warnings];
  const refusals: string[][] = [];
  const admitted = subjects.filter((input) => {
    const faults = input.object.metadata.uid === undefined ? review(input, view, warnings) : [];
    if (faults.length === 0) return true;
    refusals.push(faults);
    view.remove(input.created);
    return false;
  });
  const effects = [...(await simulate(admitted, view))].map(([key, effect]): Effect => {
    const [before, after] = [effect.before, effect.after].map(
      (object) => object && withoutPlaceholders(object, inputs.get(key)?.object),
    );
    return { ...effect, before, after };
  });
  const happened = effects.filter(({ before, after }) => before ?? after);
  warnings.push(...optInWarnings(happened, view, world.resources));
  return { effects: happened, refusals, warnings, examined: subjects.length };
}

function review(input: Input, view: StaticView, warnings: string[]): string[] {
  const result = reviewWrite(planWrite(input.created, CREATE, view).object, CREATE, view);
  warnings.push(...result.warnings.map((warning) => `${input.source}: ${nameIn(input)}: ${warning}`));
  return result.faults.map((fault) => `${input.locate(fault.path)}: ${nameIn(input)}: ${formatFault(fault)}`);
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
