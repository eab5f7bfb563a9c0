// Every page works without this file, except for its charts, its copy buttons and the messages beside forms.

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

async function partOf(reply, id) {
  return new DOMParser().parseFromString(await reply.text(), "text/html").getElementById(id);
}

async function showSpan(row) {
  const reply = await fetch(row.href);
  const pane = await partOf(reply, "span");
  if (!pane) return location.assign(row.href);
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
  if (reply?.ok) link.replaceWith((await partOf(reply, "reach")) ?? link);
}, true);

document.addEventListener("keydown", (event) => {
  for (const menu of event.key === "Escape" ? document.querySelectorAll(".menu[open]") : []) {
    menu.open = false;
    menu.querySelector("summary").focus();
  }
  if (event.key === "/" && !event.target.closest("input, select, textarea")) {
    event.preventDefault();
    document.querySelector(".search input").focus();
  }
});

function message(id) {
  return document.getElementById("messages").content.getElementById(id).cloneNode(true);
}

function refuse(form, reason) {
  document.querySelector(".refusal")?.remove();
  const note = Object.assign(document.createElement("p"), { className: "refusal", role: "alert" });
  note.append(...reason.childNodes);
  form.append(note);
}

function allowChanges(allowed) {
  for (const button of document.querySelectorAll("main form[method=post] button:not([hidden])")) button.disabled = !allowed;
}

// Each field of the page's forms, under a name that it still has once the page has been drawn again.
function fields() {
  return [...document.querySelectorAll("main form[method=post] :is(input:not([type]), input[type=text], textarea, select)")].map((field) => {
    const path = field.form.getAttribute("action").split("?")[0];
    const about = [...field.form.querySelectorAll("[type=hidden]:is([name$=_id], [name$=_key])")].map((id) => id.value);
    return [[path, ...about, field.name].join(" "), field];
  });
}

// The page is left only once the change is made, so a refusal loses nothing that was typed.
async function send(form, button) {
  const body = new URLSearchParams(new FormData(form, button));
  allowChanges(false);
  // `form.action` would be the button of that name.
  const reply = await fetch(form.getAttribute("action"), { method: "POST", body, headers: { accept: "text/html", "rca-form": "1" } }).catch(() => null);
  if (!reply?.headers.has("location")) {
    refuse(form, reply?.redirected ? message("lapsed") : (reply && (await partOf(reply, "refusal"))) ?? message("unanswered"));
    allowChanges(true);
    return button?.focus();
  }
  const drafts = fields().filter(([, field]) => field.form !== form && field.dataset.edited);
  sessionStorage.changed = JSON.stringify(Object.fromEntries(drafts.map(([key, field]) => [key, field.value])));
  const next = new URL(reply.headers.get("location"), location);
  if (next.pathname + next.search !== location.pathname + location.search) return location.assign(next);
  history.replaceState(null, "", next);
  location.reload();
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  const times = [...form.querySelectorAll("[type=datetime-local]")].map((input) => input.value);
  if (times.some((time, index) => index % 2 && time && time <= times[index - 1])) {
    event.preventDefault();
    refuse(form, message("backwards"));
  } else if (form.matches("main [method=post]:not([action='/sign-in'])")) {
    event.preventDefault();
    send(form, event.submitter);
  }
});

document.addEventListener("input", ({ target }) => (target.dataset.edited = "true"));

if (sessionStorage.changed) {
  // What was typed in the page's other forms outlives the change.
  const drafts = JSON.parse(sessionStorage.changed);
  for (const [key, field] of fields()) if (Object.hasOwn(drafts, key)) [field.value, field.dataset.edited] = [drafts[key], "true"];
  delete sessionStorage.changed;
  // Another button now lies under the pointer, and the second half of a double click must not press it.
  allowChanges(false);
  setTimeout(allowChanges, 1000, true);
  const place = document.getElementById(location.hash.slice(1) || "content");
  if (place) Object.assign(place, { tabIndex: -1 }).focus({ preventScroll: true });
}
addEventListener("pageshow", ({ persisted }) => persisted && allowChanges(true));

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

const selected = document.querySelector(".span[aria-current]");
if (selected) selected.parentElement.scrollTop = selected.offsetTop - selected.parentElement.offsetTop - 200;
