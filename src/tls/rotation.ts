/**
 * One replica's part in keeping the Secret, the webhook configurations and its own pair in step. There is no leader:
 * every write has a precondition, and the loser of a race reads again and follows the winner.
 *
 * A rotation goes: store the new pair with both CAs, inject both, wait `settleMs`, present the new pair, wait
 * `overlapMs`, drop the old CA. Each replica times the waits from what it saw itself, so clocks need not agree.
 */

import { sameJson } from '../model/json.js';
import type { KubeObject } from '../model/objects.js';
import { authoritiesTrustedBy, bundlePatch } from './ca-bundle.js';
import { issuePair, serviceHost, servingHosts, type IssuedPair } from './issue.js';
import { overlappingAuthorities, renewalReason } from './renewal.js';
import { decodeSecret, encodeBundle, type SecretContent } from './secret-format.js';
import type { KeyPair } from './source.js';
import type { Installation, TrustStore } from './trust-store.js';

export interface RotationOptions extends Installation {
  readonly store: TrustStore;

  readonly now: () => Date;
  readonly settleMs: number;
  readonly overlapMs: number;
  readonly onPair: (pair: KeyPair) => void;
}

export class Rotation {
  private presented: IssuedPair | undefined;
  /** The content of the Secret whose CAs every webhook was last seen to trust, and since when. */
  private injected: { readonly content: SecretContent; readonly since: number } | undefined;
  /** Issued but not stored. Kept so that retrying a failed write makes no more keys. */
  private unstored: IssuedPair | undefined;

  constructor(private readonly options: RotationOptions) {}

  /** Does whatever is due. Returns the milliseconds until the next wait ends, or Infinity. */
  async step(): Promise<number> {
    const { store, settleMs, overlapMs } = this.options;
    // The configurations are read first. If another replica injects a newer bundle after we read the Secret, our
    // patch then conflicts, and does not put the older bundle back.
    const configurations = await store.readConfigurations();
    const secret = await store.readSecret();

    const content = await this.ensureSecret(secret, configurations);
    await this.ensureBundles(configurations, content);

    const waited = this.msSinceInjected(content);
    if (!this.presents(content.pair)) {
      if (this.presented && waited < settleMs) return settleMs - waited;
      this.present(content.pair);
    }
    return content.authorities.length > 1 ? Math.max(0, overlapMs - waited) : Infinity;
  }

  private async ensureSecret(secret: KubeObject | undefined, configurations: KubeObject[]): Promise<SecretContent> {
    const { store, name, namespace, log, now } = this.options;
    const stored = decodeSecret(secret);
    const reason = 'fault' in stored ? stored.fault : renewalReason(stored.pair, serviceHost(name, namespace), now());
    if ('pair' in stored && reason === undefined) {
      this.unstored = undefined;
      return this.ensureAuthorities(secret, stored);
    }

    const pair = (this.unstored ??= await issuePair(servingHosts(name, namespace), now()));
    // If the Secret was deleted, only the configurations' bundles show which CAs the other replicas still need.
    const earlier = [...this.ownAuthority(), ...stored.authorities, ...configurations.flatMap(authoritiesTrustedBy)];
    const content = { pair, authorities: overlappingAuthorities(pair.ca, earlier, now()) };
    await store.writeSecret(secret, content);
    this.unstored = undefined;
    log.info({ reason, notAfter: pair.notAfter }, 'certificate issued');
    return content;
  }

  /**
   * Drops old CAs after the overlap. Until then, the CA of this replica's pair is kept, even if the Secret was
   * replaced.
   */
  private async ensureAuthorities(secret: KubeObject | undefined, stored: SecretContent): Promise<SecretContent> {
    const { store, log, overlapMs } = this.options;
    const overlapIsOver = this.presents(stored.pair) && this.msSinceInjected(stored) >= overlapMs;
    const authorities = overlapIsOver
      ? [stored.pair.ca]
      : [...new Set([...stored.authorities, ...this.ownAuthority()])];
    if (sameJson(authorities, stored.authorities)) return stored;
    const content = { pair: stored.pair, authorities };
    await store.writeSecret(secret, content);
    log.info({ authorities: authorities.length }, 'trusted certificate authorities changed');
    return content;
  }

  private async ensureBundles(configurations: KubeObject[], content: SecretContent): Promise<void> {
    const { store, log, now } = this.options;
    const bundle = encodeBundle(content.authorities);
    const failures: unknown[] = [];
    for (const configuration of configurations) {
      const patch = bundlePatch(configuration, bundle);
      if (patch.length === 0) continue;
      this.injected = undefined;
      try {
        await store.patchConfiguration(configuration, patch);
        log.info({ kind: configuration.kind, name: configuration.metadata.name }, 'caBundle injected');
      } catch (error) {
        failures.push(error);
      }
    }
    if (failures.length > 0) throw failures[0];
    if (!this.isInjected(content)) this.injected = { content, since: now().getTime() };
  }

  private isInjected({ pair, authorities }: SecretContent): boolean {
    return this.injected?.content.pair.cert === pair.cert && sameJson(this.injected.content.authorities, authorities);
  }

  private msSinceInjected(content: SecretContent): number {
    return this.injected && this.isInjected(content) ? this.options.now().getTime() - this.injected.since : 0;
  }

  private ownAuthority(): string[] {
    return this.presented ? [this.presented.ca] : [];
  }

  private presents(pair: KeyPair): boolean {
    return this.presented?.cert === pair.cert;
  }

  private present(pair: IssuedPair): void {
    const { cert, key, notAfter } = pair;
    this.options.onPair({ cert, key, notAfter });
    this.presented = pair;
    this.options.log.info({ notAfter }, 'certificate loaded');
  }
}
