// Every page works without this file, except for its charts and copy buttons.

function remember(name, value) {
  document.cookie = `rca_${name}=${encodeURIComponent(value)}; path=/; max-age=31536000; samesite=lax`;
}

const actions = {
  theme() {
    const root = document.documentElement;
    const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    root.dataset.theme = dark ? "light" : "dark";
    remember("theme", root.dataset.theme);
    document.dispatchEvent(new Event("themechange"));
  },
  language(button) {
    remember("language", button.value);
    const url = new URL(location);
    url.searchParams.delete("lang");
    history.replaceState(null, "", url);
    location.reload();
  },
  zone(button) {
    remember("zone", button.value === "UTC" ? Intl.DateTimeFormat().resolvedOptions().timeZone : "UTC");
    location.reload();
  },
  async copy(button) {
    const source = button.parentElement.parentElement.querySelector("pre");
    const text = button.value || source.textContent;
    // Browsers keep the clipboard from pages served over plain HTTP beyond loopback.
    if (!navigator.clipboard) return getSelection().selectAllChildren(button.value ? button.previousElementSibling : source);
    await navigator.clipboard.writeText(text);
    const label = button.textContent;
    button.textContent = "✓";
    button.disabled = true;
    setTimeout(() => Object.assign(button, { textContent: label, disabled: false }), 1200);
  },
};

async function showSpan(row) {
  const reply = await fetch(row.href);
  if (!reply.ok) return location.assign(row.href);
  const pane = new DOMParser().parseFromString(await reply.text(), "text/html").getElementById("span");
  document.getElementById("span").replaceWith(pane);
  document.querySelector(".span[aria-current]")?.removeAttribute("aria-current");
  row.setAttribute("aria-current", "true");
  history.replaceState(null, "", row.href);
  pane.scrollIntoView({ block: "nearest" });
}

document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-action]");
  if (button) actions[button.dataset.action](button);
  const row = event.target.closest("a.span");
  if (row && !event.metaKey && !event.ctrlKey && !event.shiftKey) {
    event.preventDefault();
    showSpan(row);
  }
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(event.target);
});

// A correction's form says how many calls are like its own once it is opened.
document.addEventListener("toggle", async ({ target }) => {
  const link = target.open && target.querySelector(":scope > form [data-reach]");
  const reply = link && (await fetch(link.href));
  if (reply?.ok) link.replaceWith(new DOMParser().parseFromString(await reply.text(), "text/html").getElementById("reach") ?? link);
}, true);

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") for (const menu of document.querySelectorAll(".menu[open]")) menu.open = false;
  if (event.key === "/" && !event.target.closest("input, select, textarea")) {
    event.preventDefault();
    document.querySelector(".search input").focus();
  }
});

// Blank fields would only lengthen a URL that is meant to be pasted.
document.addEventListener("formdata", ({ target, formData }) => {
  if (target.method !== "get") return;
  const entries = [...formData];
  for (const [name] of entries) formData.delete(name);
  for (const [name, value] of entries) if (value !== "") formData.append(name, value);
}, true);

// Some browsers keep even a no-store page in memory for Back, and the reader may have signed out since.
if (document.querySelector("form[action='/sign-out']")) {
  addEventListener("pagehide", ({ persisted }) => persisted && document.body.replaceChildren());
  addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
}

// A live page keeps itself current, but never under the hands of someone who is using it.
const live = document.querySelector("meta[name=reload-seconds]");
if (live) {
  let touched = Date.now();
  for (const type of ["pointerdown", "keydown", "wheel"]) addEventListener(type, () => (touched = Date.now()));
  setInterval(async () => {
    const busy = document.querySelector(".menu[open], input:focus") || !getSelection().isCollapsed;
    if (busy || document.hidden || Date.now() - touched < live.content * 1000) return;
    touched = Date.now();
    // Reloading while the service restarts would leave the browser's error page up for good.
    if (await fetch("/healthz").catch(() => false)) location.reload();
  }, 1000);
}

const section = document.querySelector(".top [aria-current]");
if (section) section.parentElement.scrollLeft = section.offsetLeft - 160;

const selected = document.querySelector(".span[aria-current]");
if (selected) selected.parentElement.scrollTop = selected.offsetTop - selected.parentElement.offsetTop - 200;
