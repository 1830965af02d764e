// Addresses are relative, because a proxy may serve the dashboard under any path.

const PATIENCE_MS = 20000;

/** The scheduler answered, with an error. */
export class Refused extends Error {}

/** The scheduler does not know who is asking. */
export class Unauthorized extends Refused {}

export class Unreachable extends Error {}

export const get = (route, params, signal) => getFrom(`api/v1/dashboard/${route}`, params, signal);

export async function getFrom(path, params, signal) {
  let response, body;
  try {
    const either = AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]);
    response = await fetch(`${path}?${new URLSearchParams(params)}`, { signal: either, cache: "no-store" });
    body = await (response.ok ? response.json() : response.json().catch(() => ({})));
  } catch (error) {
    throw new Unreachable(error.name === "TimeoutError" ? "It is taking too long." : "It does not answer.");
  }
  const Failure = response.status === 401 ? Unauthorized : Refused;
  if (!response.ok) throw new Failure(body.message ?? `The answer was HTTP ${response.status}.`);
  return body;
}
