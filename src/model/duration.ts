// prettier-ignore
const UNIT_MS: Readonly<Record<string, number>> = { h: 3_600_000, m: 60_000, s: 1000, ms: 1, us: 1e-3, µs: 1e-3, ns: 1e-6 };
const PART = /(\d+(?:\.\d*)?|\.\d+)(h|ms|m|s|us|µs|ns)/gy;

/** Milliseconds in a duration as Kubernetes writes them, such as `90s` or `1h30m`. Undefined for anything else. */
export function parseDuration(text: string): number | undefined {
  return /^(?:\d{1,6}h)?(?:\d{1,6}m)?(?:\d{1,8}s)?$/.test(text) ? parseGoDuration(text) : undefined;
}

/** The same for any positive duration that Go parses, such as `1.5h`. Karpenter's settings use that syntax. */
export function parseGoDuration(text: string): number | undefined {
  const parts = [...text.matchAll(PART)];
  const ms = parts.reduce((sum, [, amount, unit = '']) => sum + Number(amount) * (UNIT_MS[unit] ?? 0), 0);
  return ms > 0 && parts.map(([part]) => part).join('') === text ? ms : undefined;
}
