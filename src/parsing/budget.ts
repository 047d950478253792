import {
  inMebibytes,
  MAX_ALIAS_BYTES,
  MAX_DOCUMENTS,
  MAX_FILE_YAML_NODES,
  MAX_JSON_VALUES,
  MAX_YAML_ESCAPES,
} from './limits.js';
import { ParseFault } from './parse-fault.js';

const LIMITS = {
  documents: { max: MAX_DOCUMENTS, fault: `more than ${MAX_DOCUMENTS} documents in one file` },
  jsonValues: { max: MAX_JSON_VALUES, fault: `more than ${MAX_JSON_VALUES} values in one JSON file` },
  yamlNodes: { max: MAX_FILE_YAML_NODES, fault: `more than ${MAX_FILE_YAML_NODES} keys and values in one YAML file` },
  escapes: { max: MAX_YAML_ESCAPES, fault: `more than ${MAX_YAML_ESCAPES} escapes in one YAML file; use JSON` },
  aliasBytes: {
    max: MAX_ALIAS_BYTES,
    fault: `aliases expand to more than the limit of ${inMebibytes(MAX_ALIAS_BYTES)}`,
  },
};

type Limit = keyof typeof LIMITS;

/** The limits that the documents of one file share. */
export class FileBudget {
  readonly spent: Record<Limit, number> = { documents: 0, jsonValues: 0, yamlNodes: 0, escapes: 0, aliasBytes: 0 };
  /** Once a limit is passed, the rest of the file is not read. */
  isExceeded = false;

  spend(limit: Limit, amount: number, line: number): void {
    this.spent[limit] += amount;
    if (this.spent[limit] <= LIMITS[limit].max) return;
    this.isExceeded = true;
    throw new ParseFault(line, LIMITS[limit].fault);
  }
}
