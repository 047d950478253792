/**
 * Names objects in a kubectl command that a user may paste into a shell. Some kinds, PodDisruptionBudget among them,
 * allow nearly any character in a name. Such names are quoted, and follow the type so that none can pass for a flag.
 */
export function kubectlNames(type: string, names: readonly string[]): string {
  if (names.every((name) => /^\w[\w.-]*$/.test(name))) return [type, ...names].join(' ');
  return names.map((name) => quoted(`${type}/${name}`)).join(' ');
}

/** The text as one word of a shell command. */
export function shellWord(text: string): string {
  return /^[\w./-]+$/.test(text) ? text : quoted(text);
}

function quoted(text: string): string {
  return `'${text.replaceAll("'", `'\\''`)}'`;
}
