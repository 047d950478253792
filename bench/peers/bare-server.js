/** The floor: the least that any webhook on Node does. Usage: bare-server.js PORT CERT KEY [BASE64_PATCH] */

import { Buffer } from 'node:buffer';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { argv } from 'node:process';

const [port, cert, key, patch] = argv.slice(2);
const edits = patch === undefined ? undefined : { patchType: 'JSONPatch', patch };

createServer({ cert: readFileSync(cert), key: readFileSync(key) }, (incoming, outgoing) => {
  const chunks = [];
  incoming.on('data', (chunk) => chunks.push(chunk));
  incoming.on('end', () => {
    const { apiVersion, kind, request } = JSON.parse(Buffer.concat(chunks).toString());
    outgoing.setHeader('content-type', 'application/json');
    outgoing.end(JSON.stringify({ apiVersion, kind, response: { uid: request.uid, allowed: true, ...edits } }));
  });
}).listen(Number(port), '127.0.0.1');
