/**
 * Most of a list is `managedFields`, whose many small maps are slow to parse. A cache reads only who manages labels,
 * annotations and owner references, so the other large parts are emptied while the page is still bytes.
 */
import { scanJson } from '../parsing/json-scan.js';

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
    // The map's closing brace is kept. A page that is cut short has none.
    const { end } = scanJson(bytes, start - 1);
    next = end === undefined ? bytes.length : end - 1;
  }
  bytes.copyWithin(kept, next);
  return bytes.subarray(0, kept + bytes.length - next);
}
