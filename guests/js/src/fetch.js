// What the engine's `fetch` lacks: redirects, and an error that says which request failed.

const MOST_REDIRECTS = 20;
const REDIRECTS = [301, 302, 303, 307, 308];

/** A request that got no response. As on the web it is a `TypeError`, but uncaught it is no crash. */
export class NetworkError extends TypeError {}

/**
 * @param {typeof fetch} send The engine's own.
 * @returns {typeof fetch}
 */
export function completeFetch(send) {
  return async (input, init = {}) => {
    let request = requestOf(input, init);
    const redirect = init.redirect ?? "follow";
    // A stream can be sent only once.
    const canRepeat = !request.body || (init.body !== undefined && !(init.body instanceof ReadableStream));
    for (let hops = 0; hops <= MOST_REDIRECTS; hops++) {
      const { url, method } = request;
      const headers = new Headers(request.headers);
      const response = await attempt(send, request);
      const location = REDIRECTS.includes(response.status) && response.headers.get("location");
      if (!location || redirect === "manual") return response;

      const becomesGet = response.status === 303 ? method !== "HEAD" : response.status < 303 && method === "POST";
      const hasBody = !becomesGet && method !== "GET" && method !== "HEAD";
      if (redirect === "error" || (hasBody && !canRepeat)) {
        throw new NetworkError(`${url} redirects to ${location}, and this request cannot follow.`);
      }
      // An unfinished response counts against the limit of open requests.
      await response.arrayBuffer();
      const next = new URL(location, url);
      if (next.origin !== new URL(url).origin) ["authorization", "cookie"].forEach((name) => headers.delete(name));
      if (!hasBody) ["content-type", "content-length"].forEach((name) => headers.delete(name));
      const body = hasBody ? init.body : undefined;
      request = requestOf(next, { ...init, method: becomesGet ? "GET" : method, headers, body });
    }
    throw new NetworkError(`${request.url} redirects more than ${MOST_REDIRECTS} times.`);
  };
}

/**
 * @param {RequestInfo | URL} input
 * @param {RequestInit} init
 * @returns {Request}
 */
function requestOf(input, init) {
  if (input instanceof Request) return new Request(input, init);
  // The address often comes from the model, whose mistake must not count as the addon's crash.
  if (!/^\s*https?:/i.test(String(input)) || !parses(String(input))) {
    throw new NetworkError(`${input} is not an http or https address.`);
  }
  return new Request(String(input), init);
}

/**
 * @param {string} url
 * @returns {boolean}
 */
function parses(url) {
  try {
    return Boolean(new URL(url));
  } catch {
    return false;
  }
}

/**
 * @param {typeof fetch} send
 * @param {Request} request
 * @returns {Promise<Response>}
 */
async function attempt(send, request) {
  const { origin } = new URL(request.url);
  try {
    return await send(request);
  } catch (cause) {
    if (request.signal?.aborted) throw cause;
    throw new NetworkError(`The request to ${origin} got no response.`, { cause });
  }
}
