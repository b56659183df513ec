// Calls of the server. Every failure is an Error with a message for the user.

const KEY = "edu-dist key";
let key = "";
try {
  key = sessionStorage.getItem(KEY) ?? "";
} catch {
  // the browser stores nothing, so the key lasts until a reload
}
const isKey = (text) => /^[ -~]*$/.test(text);
const unreachable = (message) => Object.assign(new Error(message), { isUnreachable: true });

export function useKey(text) {
  if (!isKey(text)) throw new Error("An API key has only Latin letters, digits and punctuation. This one has others.");
  key = text;
  try {
    sessionStorage.setItem(KEY, key);
  } catch {
    // as above
  }
}

async function call(route, options = {}) {
  const headers = key && isKey(key) ? { Authorization: `Bearer ${key}` } : {};
  const response = await fetch(`v1/${route}`, { ...options, headers }).catch(() => {
    throw unreachable("The server cannot be reached. Is edu-dist serve still running?");
  });
  if (response.ok && !response.headers.get("Content-Type")?.includes("html")) return response;
  const body = await response.json().catch(() => null);
  const status = `${response.status} ${response.statusText}`.trim();
  const message = body?.error?.message ?? `Something between this page and the server, such as a proxy, answered ${status}.`;
  throw Object.assign(new Error(message), { needsKey: response.status === 401, isUnreachable: !body?.error });
}

export const models = async () => (await (await call("models")).json()).data;

// As {persona, name, greetings, additions}.
export async function personaIn(file) {
  return (await call(`persona?${new URLSearchParams({ name: file.name })}`, { method: "POST", body: file })).json();
}

// The only choice of each chunk.
export async function* complete(request, signal) {
  const body = new Blob([JSON.stringify({ ...request, stream: true, stream_draft: true })], { type: "application/json" });
  const response = await call("chat/completions", { method: "POST", body, signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unread = "";
  for (;;) {
    const { value, done } = await reader.read().catch(() => ({ done: true }));
    if (done) throw unreachable("The server stopped in the middle of the reply.");
    const events = (unread + value).split("\n\n");
    unread = events.pop();
    for (const data of events.map((event) => event.slice("data: ".length))) {
      if (data === "[DONE]") return;
      const chunk = JSON.parse(data);
      if (chunk.error) throw new Error(chunk.error.message);
      yield chunk.choices[0];
    }
  }
}
