// Sends fetch, http and https through the sandbox's proxy. Every other program
// reads HTTPS_PROXY unasked; Node can since 22.21 and 24.5, and needs none of this.
'use strict';

if (process.env.HTTPS_PROXY && !process.allowedNodeEnvironmentFlags.has('--use-env-proxy')) {
  const http = require('http');
  const https = require('https');
  const net = require('net');
  const tls = require('tls');

  const proxy = new URL(process.env.HTTPS_PROXY);
  const exempt = (process.env.NO_PROXY || '').split(',');
  const isDirect = (host, port) => exempt.includes(host) || `${host}:${port}` === proxy.host;

  // Calls done with an error, or with a plain socket that reaches host.
  const connect = (host, port, done) => {
    if (isDirect(host, port)) {
      const socket = net.connect(port, host).once('error', done);
      socket.once('connect', () => done(null, socket.off('error', done)));
      return;
    }
    const path = net.isIPv6(host) ? `[${host}]:${port}` : `${host}:${port}`;
    const createConnection = () => net.connect(proxy.port, proxy.hostname);
    const request = http.request({ method: 'CONNECT', path, headers: { host: path }, createConnection });
    request.once('error', done);
    request.once('connect', (response, socket, head) => {
      if (response.statusCode !== 200) {
        socket.destroy();
        const error = new Error(`the proxy answered ${response.statusCode} for ${path}`);
        done(Object.assign(error, { code: 'ECONNREFUSED' }));
        return;
      }
      socket.unshift(head);
      done(null, socket);
    });
    request.end();
  };

  for (const { Agent } of [http, https]) {
    const direct = Agent.prototype.createConnection;
    Agent.prototype.createConnection = function (options, done) {
      if (options.socketPath || options.socket || !done || isDirect(options.host, options.port)) {
        return direct.call(this, options, done);
      }
      connect(options.host, options.port, (error, socket) => {
        if (error) return done(error);
        if (options.timeout) socket.setTimeout(options.timeout);
        done(null, Agent === https.Agent ? direct.call(this, { ...options, socket }) : socket);
      });
    };
  }

  const connectFetch = ({ hostname, port, protocol }, done) => {
    const host = hostname.replace(/^\[|\]$/g, '');
    connect(host, port || (protocol === 'https:' ? 443 : 80), (error, socket) => {
      if (error || protocol !== 'https:') return done(error, socket);
      const secure = tls.connect({ socket, host, servername: net.isIP(host) ? undefined : host }).once('error', done);
      secure.once('secureConnect', () => done(null, secure.off('error', done)));
    });
  };

  const { fetch } = globalThis;
  if (fetch) {
    let dispatcher;
    globalThis.fetch = (resource, options) => {
      if (!dispatcher) {
        // Node exports no Agent for fetch, but makes one here when Headers loads.
        new Headers();
        const Agent = globalThis[Symbol.for('undici.globalDispatcher.1')].constructor;
        dispatcher = Agent.name === 'Agent' ? new Agent({ connect: connectFetch }) : null;
      }
      return fetch(resource, dispatcher ? { dispatcher, ...options } : options);
    };
  }
}
