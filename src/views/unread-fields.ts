/**
 * Most of a list is `managedFields`, whose many small maps are slow to parse. A cache reads only who manages labels,
 * annotations and owner references, so the other large parts are emptied while the page is still bytes.
 */

const [QUOTE, BACKSLASH, OPEN_MAP, CLOSE_MAP] = Buffer.from('"\\{}');

const opening = (field: string): Buffer => Buffer.from(`"f:${field}":{`);
const UNREAD_WITH_METADATA_ONLY = ['spec', 'status'].map(opening);
/** `f:spec` must stay here, because it says who manages the labels of a pod template. */
const UNREAD_WITH_BODY = ['containers', 'status'].map(opening);

/**
 * Overwrites `page`, and returns the part of it that remains. It is only for built-in kinds, because a custom
 * resource could have such a key in its own data. So could a ControllerRevision, but plans read only labels from that.
 * A label that is named like one of these fields loses nothing, as its field set is empty already.
 */
export function withoutUnreadFields(page: Buffer, metadataOnly: boolean): Buffer {
  return (metadataOnly ? UNREAD_WITH_METADATA_ONLY : UNREAD_WITH_BODY).reduce(emptyEach, page);
}

/** The opening's second quote has no backslash before it, so it always ends a key, and is never inside a user's text. */
function emptyEach(bytes: Buffer, opening: Buffer): Buffer {
  let [kept, next] = [0, 0];
  for (let found = bytes.indexOf(opening); found >= 0; found = bytes.indexOf(opening, next)) {
    const start = found + opening.length;
    bytes.copyWithin(kept, next, start);
    kept += start - next;
    next = endOfMap(bytes, start);
  }
  bytes.copyWithin(kept, next);
  return bytes.subarray(0, kept + bytes.length - next);
}

/** The index of the brace that closes the map whose content begins at `start`. */
function endOfMap(bytes: Buffer, start: number): number {
  const { length } = bytes;
  let depth = 1;
  for (let index = start; index < length; index++) {
    const byte = bytes[index];
    if (byte === QUOTE) {
      while (++index < length && bytes[index] !== QUOTE) if (bytes[index] === BACKSLASH) index++;
    } else if (byte === OPEN_MAP) depth++;
    else if (byte === CLOSE_MAP && --depth === 0) return index;
  }
  return length;
}
