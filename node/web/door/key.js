// The browser's side of key.go: it keeps the key, checks the node with it, and renews the cookie.

/** @typedef {{ id: string, key: CryptoKey, until: number }} Kept */

const lifeMs = 30 * 24 * 60 * 60 * 1000;
const patienceMs = 5000;
const owner = new URL(".", import.meta.url).pathname;
const bytes = new TextEncoder();

/** @type {Kept | undefined} for a browser whose storage is off */
let own;

/**
 * IndexedDB alone can hold a key that no script can read, not even one from whoever takes the port.
 * @param {(keys: IDBObjectStore) => IDBRequest} use
 * @returns {Promise<unknown>}
 */
function withStore(use) {
  return new Promise((resolve, reject) => {
    const opening = indexedDB.open("dshnode-door");
    opening.onupgradeneeded = () => opening.result.createObjectStore("keys");
    opening.onerror = () => reject(opening.error);
    opening.onsuccess = () => {
      const transaction = opening.result.transaction("keys", "readwrite");
      const request = use(transaction.objectStore("keys"));
      transaction.oncomplete = () => resolve(request.result);
      transaction.onabort = () => reject(transaction.error);
      opening.result.close();
    };
  });
}

/** Fetches the key and keeps it. It reports whether the node took this browser's cookie. */
export async function keepKey() {
  const response = await fetch("door/key").catch(() => undefined);
  if (!response?.ok) return false;
  const [id, secret] = (await response.text()).split(" ");
  const key = await crypto.subtle.importKey("raw", bytes.encode(secret), { name: "HMAC", hash: "SHA-256" }, false, ["sign"]);
  own = { id, key, until: Date.now() + lifeMs };
  await withStore((keys) => keys.put(own, owner)).catch(() => {});
  return true;
}

/**
 * @param {CryptoKey} key
 * @param {string} text
 */
async function sign(key, text) {
  const signature = new Uint8Array(await crypto.subtle.sign("HMAC", key, bytes.encode(text)));
  return Array.from(signature, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/**
 * Has the node prove itself, and asks it for a cookie. Nothing secret goes out before the proof.
 * @returns {Promise<"in" | "out" | "unknown">} "out" if the node has shut this browser out
 */
export async function renew() {
  const kept = /** @type {Kept | undefined} */ (await withStore((keys) => keys.get(owner)).catch(() => undefined)) ?? own;
  if (!kept || kept.until < Date.now()) return "unknown";
  const nonce = crypto.randomUUID();
  const signal = AbortSignal.timeout(patienceMs);
  try {
    const answer = await fetch(`/proof?browser=${kept.id}&nonce=${nonce}`, { credentials: "omit", redirect: "error", signal });
    const [boot, proof] = (await answer.text()).split(" ");
    if (proof !== (await sign(kept.key, `node ${boot} ${nonce}`))) return "unknown";
    const headers = { "Dshnode-Token": await sign(kept.key, `browser ${boot}`) };
    const { ok, status } = await fetch(`/renew?browser=${kept.id}`, { method: "POST", headers, redirect: "error", signal });
    if (status === 410) return "out";
    return ok ? "in" : "unknown";
  } catch {
    return "unknown";
  }
}
