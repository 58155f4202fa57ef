// The node's HTTP API, over the socket in its home.

import { realpath, stat } from "node:fs/promises";
import http from "node:http";
import path from "node:path";
import { text } from "node:stream/consumers";

/** @typedef {{kind: string, presence: string, session: string}} Notice */

/** The node's answer to a request that it would not do. */
export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    /** Whether the same request would be refused again. */
    this.final = status < 500 && status !== 429;
  }
}

export class Socket {
  #path;
  #signal;
  // A catalog of thousands of sessions must not use up DSH's file descriptors.
  #agent = new http.Agent({ keepAlive: true, maxSockets: 16 });

  /** @param {string} socketPath @param {AbortSignal} signal */
  constructor(socketPath, signal) {
    this.#path = socketPath;
    this.#signal = signal;
    signal.addEventListener("abort", () => this.#agent.destroy());
  }

  /**
   * Finds the socket, which in a long home is a link into a temporary folder. Such a link can outlive
   * its folder, and another user can then make one of that name.
   * @param {string} home
   * @param {AbortSignal} signal ends every request
   */
  static async find(home, signal) {
    const socketPath = await realpath(path.join(home, "node.sock"));
    const owners = await Promise.all([home, socketPath, path.dirname(socketPath)].map((p) => stat(p)));
    if (owners.some((owner) => owner.uid !== owners[0].uid)) throw new Error("the socket is another user's");
    return new Socket(socketPath, signal);
  }

  /**
   * Makes a request, which is a POST if it has a body.
   * @param {string} route
   * @param {unknown} [body]
   * @param {{token?: string, signal?: AbortSignal}} [options]
   * @returns {Promise<any>}
   */
  async call(route, body, { token, signal } = {}) {
    const response = await this.#open(route, body === undefined ? undefined : JSON.stringify(body), {
      headers: token === undefined ? {} : { authorization: `Bearer ${token}` },
      signal: signal ? AbortSignal.any([signal, this.#signal]) : this.#signal,
    });
    return JSON.parse((await text(response)) || "null");
  }

  /**
   * Opens a presence, and yields its notices until the node goes away.
   * @returns {AsyncGenerator<Notice>}
   */
  async *notices() {
    const input = await this.#open("/v1/presences", "", { signal: this.#signal });
    // Not readline: once nobody iterates it, the stream's last error is uncaught, and ends DSH.
    let rest = "";
    for await (const chunk of input.setEncoding("utf8")) {
      const lines = (rest + chunk).split("\n");
      rest = lines.pop() ?? "";
      for (const line of lines) yield JSON.parse(line);
    }
  }

  /**
   * @param {string} route
   * @param {string | undefined} body
   * @param {http.RequestOptions} options
   */
  async #open(route, body, options) {
    const method = body === undefined ? "GET" : "POST";
    /** @type {http.IncomingMessage} */
    const response = await new Promise((resolve, reject) => {
      http.request({ ...options, method, path: route, socketPath: this.#path, agent: this.#agent }, resolve).on("error", reject).end(body);
    });
    const status = response.statusCode ?? 500;
    if (status >= 300) throw new Refusal(status, JSON.parse(await text(response)).error.message);
    return response;
  }
}
