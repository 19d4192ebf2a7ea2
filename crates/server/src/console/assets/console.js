// Keeps a page up to date, and asks before what cannot be undone. Every page works without it.

/** The least pause between refreshes in milliseconds, and how many times longer than one it is. */
const PAUSE = 1500;
const RESTRAINT = 5;

/** The longest that a refresh or a pause may take, in milliseconds. */
const PATIENCE = 30_000;

/**
 * Makes a node look like another, and keeps what it can: focus, scrolling, and what was typed.
 * Ids tell rows apart, so a button that has the focus never comes to mean another row.
 * What is marked `data-keep` stays as it is.
 * @param {ChildNode} shown
 * @param {ChildNode} fresh
 */
function morph(shown, fresh) {
  if (!(shown instanceof Element && fresh instanceof Element)) {
    if (!shown.isEqualNode(fresh)) shown.replaceWith(fresh);
    return;
  }
  if (shown.tagName !== fresh.tagName || shown.id !== fresh.id) {
    shown.replaceWith(fresh);
    return;
  }
  if (isKept(shown)) return;
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  const [had, wanted] = [ids(shown), ids(fresh)];
  for (const child of [...shown.children]) {
    if (child.id && !wanted.has(child.id) && !isKept(child)) child.remove();
  }
  const old = [...shown.childNodes].filter((child) => !isKept(child) || wanted.has(child.id));
  for (const child of [...fresh.childNodes]) {
    const isNew = child instanceof Element && child.id && !had.has(child.id);
    const counterpart = isNew ? undefined : old.shift();
    if (counterpart) morph(counterpart, child);
    else shown.insertBefore(child, old[0] ?? null);
  }
  for (const rest of old) rest.remove();
}

/**
 * @param {ChildNode} node
 * @returns {node is HTMLElement}
 */
function isKept(node) {
  return node instanceof HTMLElement && node.dataset.keep !== undefined;
}

/** A finger leaves what it touched hovered, so only a mouse is taken to point. */
let hasMouse = false;
document.addEventListener("pointerover", (event) => {
  hasMouse = event.pointerType === "mouse";
});

/**
 * Whether a row with a button is under the pointer, where no other row may take its place.
 * @param {HTMLElement} content
 * @returns {boolean}
 */
function isAimedAt(content) {
  return hasMouse && content.querySelector(":is(li, tr, .card > header):has(form):hover") !== null;
}

/**
 * @param {Element} parent
 * @returns {Set<string>}
 */
function ids(parent) {
  return new Set([...parent.children].map((child) => child.id));
}

/**
 * Says whether the server answered with the page.
 * @param {HTMLElement} content
 * @returns {Promise<boolean>}
 */
async function refresh(content) {
  try {
    const headers = { "Thresher-Refresh": "1" };
    const signal = AbortSignal.timeout(PATIENCE);
    const response = await fetch(content.dataset.refresh || location.href, { headers, signal });
    // The session has ended, or the list has no such page any more.
    if (response.redirected && !content.querySelector("[data-keep]")) location.reload();
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const fresh = page.getElementById(content.id);
    // What is gone or forbidden has a page that says so, and that asks for no more refreshes.
    if (response.status >= 500 || response.redirected || !fresh) return false;
    if (!isAimedAt(content)) morph(content, fresh);
    return true;
  } catch {
    return false;
  }
}

/**
 * Refreshes for as long as the page asks for it.
 * @param {HTMLElement} content
 * @param {HTMLElement} button
 */
async function follow(content, button) {
  let [isPaused, isReachable, pause] = [false, true, PAUSE];
  const show = () => {
    button.textContent = isPaused || isAimedAt(content) ? "Paused" : isReachable ? "Live" : "Reconnecting";
    button.dataset.state = button.textContent;
    button.title = isPaused ? "Resume updates" : "Pause updates";
  };
  button.addEventListener("click", () => {
    isPaused = !isPaused;
    show();
  });
  while (content.dataset.refresh !== undefined) {
    button.hidden = false;
    show();
    await new Promise((resolve) => setTimeout(resolve, pause));
    if (isPaused || isSending || document.hidden) continue;
    const start = performance.now();
    isReachable = await refresh(content);
    pause = Math.min(PATIENCE, Math.max(PAUSE, RESTRAINT * (performance.now() - start)));
  }
  button.hidden = true;
}

/** Whether a form is on its way, so that a second click sends no second one. */
let isSending = false;
addEventListener("pageshow", () => {
  isSending = false;
});

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || form.method !== "post") return;
  if (isSending || (form.dataset.confirm && !confirm(form.dataset.confirm))) {
    event.preventDefault();
    return;
  }
  isSending = true;
  // Nothing tells a page that its visitor has stopped it from leaving.
  setTimeout(() => {
    isSending = false;
  }, PATIENCE);
});

// A link made for Camunda's Cockpit has its path in the fragment, which no server sees.
const linked = /^#\/process-instance\/([\w-]+)/.exec(location.hash);
if (linked) location.replace(`/console/instances/${linked[1]}`);

const content = document.getElementById("content");
const button = document.getElementById("live");
if (content && button) await follow(content, button);
