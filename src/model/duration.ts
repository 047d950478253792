const UNIT_MS = [3_600_000, 60_000, 1000];

/** Milliseconds in a duration as Kubernetes writes them, such as `90s` or `1h30m`. Undefined for anything else. */
export function parseDuration(text: string): number | undefined {
  const parts = /^(?:(\d{1,6})h)?(?:(\d{1,6})m)?(?:(\d{1,8})s)?$/.exec(text)?.slice(1);
  const ms = parts?.reduce((sum, part = '0', index) => sum + Number(part) * (UNIT_MS[index] ?? 0), 0);
  return ms === 0 ? undefined : ms;
}
