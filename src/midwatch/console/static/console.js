// Every page works without this. It keeps a page current, sends forms without losing what was typed, and adds keys.

const pause = () => (document.querySelector("[data-hurry]") ? 800 : 3000);
const parse = (html) => new DOMParser().parseFromString(html, "text/html");
const served = new WeakMap(); // an element's HTML as it came, before anyone opened or typed in it

function remember(root) {
  for (const time of root.querySelectorAll("time.clock")) {
    const at = new Date(time.dateTime), today = at.toDateString() === new Date().toDateString();
    time.textContent = at.toLocaleString([], { hour: "numeric", minute: "2-digit", ...(today || { month: "short", day: "numeric" }) });
  }
  for (const each of root.querySelectorAll("[data-live], [data-live] [id]")) served.set(each, each.outerHTML);
}

// Changes only what differs, so that focus, typed text and open details stay.
function mend(old, fresh) {
  if (served.get(old) === served.get(fresh)) return;
  const keyed = (it) => [...it.children].every((child) => child.id);
  if (old.children.length && fresh.children.length && keyed(old) && keyed(fresh) && old.tagName === fresh.tagName) {
    const wanted = [...fresh.children];
    for (const child of [...old.children]) if (!wanted.some((it) => it.id === child.id)) child.remove();
    wanted.forEach((child, place) => {
      const same = [...old.children].find((it) => it.id === child.id);
      if (same !== old.children[place] || !same) old.insertBefore(same ?? child, old.children[place] ?? null);
      if (same) mend(same, child);
    });
    old.className = fresh.className;
    served.set(old, served.get(fresh));
    return;
  }
  // A form that is being sent or corrected stays, unless the page no longer offers it.
  const actions = (it) => [...it.querySelectorAll("form")].map((form) => form.getAttribute("action")).join();
  if (old.querySelector("[aria-busy], .problem") && actions(old) === actions(fresh)) return;
  const find = (it) => (it.id === fresh.id ? fresh : fresh.querySelector(`#${CSS.escape(it.id)}`));
  if (old.open) fresh.open = true;
  for (const each of old.querySelectorAll("details[open][id]")) find(each)?.setAttribute("open", "");
  for (const each of old.querySelectorAll("input[id], textarea[id]")) {
    Object.assign(find(each) ?? {}, { value: each.value, checked: each.checked });
  }
  const active = document.activeElement, focusable = (it) => [it, ...it.querySelectorAll("a, button, summary, input, pre")];
  if (old.contains(active) && active.matches("input, textarea") && actions(old) === actions(fresh)) return;
  const focused = focusable(fresh)[focusable(old).indexOf(active)];
  old.replaceWith(fresh);
  if (focused?.textContent === active.textContent || (active.id && focused?.id === active.id)) focused.focus({ preventScroll: true });
}

const cards = () => [...document.querySelectorAll(".wait")].map((card) => card.id).join();
export const atEnd = () => scrollY + innerHeight > document.body.scrollHeight - 120;
export const toEnd = () => scrollTo(0, document.body.scrollHeight);

let asked = 0, shown = 0, path = location.pathname;
export async function refresh() {
  const turn = ++asked, url = location.href, offline = document.getElementById("offline");
  const first = !atEnd() && !document.getElementById("later") && document.querySelector("#timeline > [id^=step-]");
  const headers = { "X-Refresh": "1", ...(first && { "X-Since": first.id.slice("step-".length) }) };
  try {
    const response = await fetch(url, { headers, signal: AbortSignal.timeout(15000) });
    const page = parse(await response.text());
    if (turn < shown || url !== location.href) return;
    shown = turn;
    if (new URL(response.url).pathname.endsWith("/sign-in")) return location.assign(response.url);
    offline.hidden = response.status < 500;
    if (!response.ok) return;
    remember(page);
    document.title = page.title;
    const following = document.getElementById("timeline") && atEnd();
    const before = cards();
    for (const old of document.querySelectorAll("[data-live]")) {
      const fresh = page.getElementById(old.id);
      if (fresh) mend(old, fresh);
    }
    if (before && !cards().startsWith(before)) {
      // Another card may have moved under a finger that was on its way to Approve.
      document.body.classList.add("shifted");
      setTimeout(() => document.body.classList.remove("shifted"), 1000);
    }
    if (following && (scrollY || document.querySelector(".composer"))) toEnd();
    path = location.pathname;
  } catch {
    offline.hidden = false;
  }
}

async function keepCurrent() {
  if (!document.hidden && document.querySelector("main [data-live]:not(#paused)")) await refresh();
  setTimeout(keepCurrent, pause());
}

export function complain(form, html) {
  const problem = parse(html).querySelector(".problem") ?? Object.assign(document.createElement("p"), {
    className: "notice bad problem",
    role: "alert",
    textContent: "midwatch did not answer. Reload to see whether this was done.",
  });
  form.querySelector(".problem")?.remove();
  form.prepend(problem);
}

export function send(form, button, headers = {}) {
  // By attribute, since a field named "action" hides the property.
  const url = button?.getAttribute("formaction") ?? form.getAttribute("action") ?? location.href;
  return fetch(url, { method: "POST", body: new URLSearchParams(new FormData(form, button)), headers });
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (event.defaultPrevented || form.getAttribute("method") !== "post") return;
  event.preventDefault();
  if (form.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  form.ariaBusy = "true";
  try {
    const response = await send(form, event.submitter), html = await response.text();
    if (!response.ok) return complain(form, html);
    if (!document.getElementById("main")) return location.replace(response.url);
    const page = parse(html), moved = response.redirected && response.url !== location.href;
    shown = ++asked;
    if (moved) history.pushState(null, "", response.url);
    remember(page);
    for (const link of page.head.querySelectorAll("link[rel=stylesheet]")) {
      if (!document.head.querySelector(`link[href="${link.getAttribute("href")}"]`)) document.head.append(link);
    }
    document.title = page.title;
    document.body.replaceWith(page.body);
    if (document.getElementById("timeline")) toEnd();
    else if (moved || !response.redirected) scrollTo(0, 0);
    document.getElementById("main")?.focus({ preventScroll: true });
    path = location.pathname;
  } catch {
    complain(form, "");
  } finally {
    form.ariaBusy = null;
  }
});

let going = false;
document.addEventListener("keydown", (event) => {
  if (event.target.matches("input, textarea, select")) return void (event.key === "Escape" && event.target.blur());
  if (event.metaKey || event.ctrlKey || event.altKey) return;
  const rows = [...document.querySelectorAll("main a.row")], place = rows.indexOf(document.activeElement);
  if (going) document.querySelector(`.side [data-key="${CSS.escape(event.key)}"]`)?.click();
  else if (event.key === "j") rows[place + 1]?.focus();
  else if (event.key === "k") rows[Math.max(place - 1, 0)]?.focus();
  else if (event.key === "/" && document.querySelector("[type=search], .composer textarea")) {
    event.preventDefault();
    document.querySelector("[type=search], .composer textarea").focus();
  }
  going = !going && event.key === "g";
});

addEventListener("popstate", () => location.pathname !== path && location.reload());
document.addEventListener("visibilitychange", () => document.hidden || (document.getElementById("main") && refresh()));
remember(document);
document.querySelector("form[data-at-once]")?.requestSubmit();
setTimeout(keepCurrent, pause());
