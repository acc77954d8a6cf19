// The console's only contact with the service.

import { tidy } from "./address.js";
import { sentence } from "./format.js";

const PATIENCE_MS = 30_000;

// These could hide or reorder the text around them, so a name that holds one shows it as a code.
const INVISIBLE = /(?!\n)[\p{Cc}\p{Bidi_Control}\u200b\u2028\u2029\ufeff]/gu;

export class ApiError extends Error {
  constructor(status, detail) {
    super(explained(status, detail));
    this.status = status;
  }

  // Otherwise the change may have been made, or may yet be.
  get isRefusal() {
    return this.status >= 400 && this.status < 500;
  }
}

function explained(status, detail = "") {
  if (status === 0) return "The service does not answer.";
  if (status === 202)
    return "The change is saved, but the sensor is busy and has not applied it yet.";
  if (status === 401) return "The token is not valid.";
  if (status === 413) return "The file is larger than the service takes. Use flowgauge replay.";
  if (status === 422) {
    const field = detail.match(/^\S*?(\w+): /)?.[1]?.replaceAll("_", " ");
    return field ? `The service cannot use what was given as the ${field}.` : sentence(detail);
  }
  if (status === 429) return "The service is busy. Try again in a moment.";
  // The service words these for people.
  if ([400, 403, 404, 409, 503].includes(status) && detail) return sentence(detail);
  return "The service had a fault. Its log has the details.";
}

export const token = {
  get: () => sessionStorage.getItem("token"),
  set: (secret) => sessionStorage.setItem("token", secret),
  forget: () => sessionStorage.removeItem("token"),
};

// The link that the service shows carries its token, which must not stay in the address bar.
export function takeTokenFromLink() {
  const secret = location.hash.match(/^#token=([!-~]+)$/)?.[1];
  if (!secret) return false;
  token.set(secret);
  history.replaceState(null, "", "#/");
  return true;
}

const visible = (_, value) =>
  typeof value === "string"
    ? value.replace(INVISIBLE, (c) => `\\u${c.codePointAt(0).toString(16).padStart(4, "0")}`)
    : value;

const asJson = async (answer) => JSON.parse(await answer.text(), visible);

async function request(path, parameters, options, read = asJson) {
  const query = new URLSearchParams(
    Object.entries(parameters).flatMap(([name, value]) =>
      [value ?? []].flat().map((one) => [name, one]),
    ),
  );
  const headers = { ...options.headers };
  if (token.get()) headers.authorization = `Bearer ${token.get()}`;
  const lost = () => Promise.reject(new ApiError(0));
  const answer = await fetch(`api/v1${path}?${query}`, { ...options, headers }).catch(lost);
  if (answer.status === 200) return read(answer).catch(lost);
  const problem = await asJson(answer).catch(() => ({}));
  throw new ApiError(answer.status, problem.detail);
}

export const get = (path, parameters = {}) =>
  request(path, tidy(parameters), { signal: AbortSignal.timeout(PATIENCE_MS) });

// Null if there is no such thing.
export const find = (path, parameters) =>
  get(path, parameters).catch((error) => (error.status === 404 ? null : Promise.reject(error)));

// Half an address matches nothing, and is no reason to take the search field away.
export const search = (path, parameters) =>
  get(path, parameters).catch((error) =>
    error.status === 400 ? { items: [], total: 0, refusal: error.message } : Promise.reject(error),
  );

export function send(method, path, body, parameters = {}) {
  const isJson = body && !(body instanceof FormData);
  const headers = isJson ? { "content-type": "application/json" } : {};
  return request(path, parameters, { method, headers, body: isJson ? JSON.stringify(body) : body });
}

// A plain link could not carry the token.
export async function download(path, name, parameters = {}) {
  const href = URL.createObjectURL(
    await request(path, tidy(parameters), {}, (file) => file.blob()),
  );
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}
