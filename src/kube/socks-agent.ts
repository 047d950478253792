import { once } from 'node:events';
import type { ClientRequest } from 'node:http';
import { connect, type Socket } from 'node:net';
import { connect as connectTls } from 'node:tls';
import { SocksClient } from 'socks';
import { SocksProxyAgent } from 'socks-proxy-agent';

/**
 * The library's agent hides its socket until the handshake is over, so a silent proxy would keep the process alive.
 * This one opens the socket itself, and the signal closes it. As in Go, the proxy always resolves the server's name.
 */
export class SocksAgent extends SocksProxyAgent {
  constructor(
    url: URL,
    private readonly proxyHost: string,
    private readonly signal: AbortSignal,
  ) {
    super(url, { keepAlive: true });
  }

  override async connect(_: ClientRequest, options: Parameters<SocksProxyAgent['connect']>[1]): Promise<Socket> {
    const socket = connect({ host: this.proxyHost, port: this.proxy.port, signal: this.signal });
    await once(socket, 'connect');
    const destination = { host: options.host ?? '', port: Number(options.port) };
    await SocksClient.createConnection({ command: 'connect', proxy: this.proxy, destination, existing_socket: socket });
    return options.secureEndpoint ? connectTls({ ...options, socket }) : socket;
  }
}
