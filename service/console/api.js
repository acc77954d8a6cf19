// The console's only contact with the service.

export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const token = {
  get: () => sessionStorage.getItem("token"),
  set: (secret) => sessionStorage.setItem("token", secret),
};

async function request(path, options = {}) {
  const headers = { ...options.headers };
  if (token.get()) headers.authorization = `Bearer ${token.get()}`;
  const answer = await fetch(`api/v1${path}`, { ...options, headers }).catch(() => {
    throw new ApiError(0, "The service does not answer");
  });
  if (answer.status === 200) return answer;
  const problem = await answer.json().catch(() => ({ detail: answer.statusText }));
  throw new ApiError(answer.status, problem.detail);
}

export async function get(path, parameters = {}) {
  const given = Object.entries(parameters).filter(([, value]) => value != null && value !== "");
  const signal = AbortSignal.timeout(10_000);
  return (await request(`${path}?${new URLSearchParams(given)}`, { signal })).json();
}

export async function send(method, path, body) {
  const isJson = body && !(body instanceof FormData);
  const headers = isJson ? { "content-type": "application/json" } : {};
  return (
    await request(path, { method, headers, body: isJson ? JSON.stringify(body) : body })
  ).json();
}

// A plain link could not carry the token.
export async function download(path, name) {
  const href = URL.createObjectURL(await (await request(path)).blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}
