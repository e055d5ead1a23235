// <script src="https://midwatch.example.com/widget.js" data-key="A WIDGET KEY" async></script>
// It uses the HTTP API alone, and puts text on the page only as text.
(() => {
  const script = document.currentScript, server = new URL(script.src).origin;
  const { key, agent, title = "Ask midwatch" } = script.dataset;
  const random = () => [...crypto.getRandomValues(new Uint8Array(16))].map((it) => it.toString(16).padStart(2, "0")).join("");

  const slot = `midwatch ${server} ${agent ?? ""}`, kept = { visitor: random(), conversation: random() };
  const keep = (more) => {
    Object.assign(kept, more);
    try { sessionStorage.setItem(slot, JSON.stringify(kept)); } catch {} // where it is blocked, a reload starts afresh
  };
  try { Object.assign(kept, JSON.parse(sessionStorage.getItem(slot))); } catch {}

  const make = (tag, properties = {}, ...children) => {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children);
    return element;
  };
  const button = (label, onclick, properties = {}) => make("button", { type: "button", onclick, ...properties }, label);

  const log = make("div", { className: "log", role: "log" }), past = make("div"), live = make("div");
  const input = make("input", { placeholder: "Type a message", ariaLabel: "Message", autocomplete: "off", required: true, dir: "auto" });
  const submit = make("button", { className: "solid" }, "Send"), form = make("form", {}, input, submit);
  const panel = make("section", { hidden: true, role: "dialog", ariaLabel: title });
  const launcher = button(title, () => toggle(true), { className: "launcher solid" });
  const restart = button("New chat", () => { keep({ conversation: random(), begun: false }); seen = 0; past.replaceChildren(); live.replaceChildren(); });
  panel.append(make("header", {}, make("strong", {}, title), restart, button("✕", () => toggle(false), { ariaLabel: "Close" })), log, form);
  log.append(past, live);

  const sheet = new CSSStyleSheet();
  sheet.replaceSync(`
    :host { all: initial; color-scheme: light dark; position: fixed; z-index: 2147483000; right: 16px; bottom: 16px;
      --card: light-dark(#fff, #171a22); --sunk: light-dark(#f3f3f2, #22262f); --line: light-dark(#dededc, #313643); --muted: light-dark(#636773, #979cab);
      font: 14px/1.5 system-ui, sans-serif; color: light-dark(#1b1e28, #e4e6ec) }
    * { box-sizing: border-box } [hidden] { display: none !important }
    :focus-visible { outline: 2px solid light-dark(#3d4db7, #9ba8ff); outline-offset: 1px }
    button, input { font: inherit; color: inherit; min-height: 38px; padding: 0 12px; border: 1px solid var(--line); border-radius: 9px; background: var(--card) }
    button { cursor: pointer; font-weight: 550 } button:disabled { opacity: .5 }
    .solid, .mine { border: 0; background: light-dark(#303d96, #5563d6); color: #fff }
    .launcher { min-height: 46px; padding: 0 20px; border-radius: 23px; box-shadow: 0 4px 18px #0004 }
    section { display: flex; flex-direction: column; width: min(390px, 100vw - 32px); height: min(580px, 100dvh - 32px);
      border: 1px solid var(--line); border-radius: 16px; background: var(--card); box-shadow: 0 12px 48px #0003 }
    header, form { display: flex; align-items: center; gap: 6px; padding: 10px }
    header { padding-left: 16px; border-bottom: 1px solid var(--line) } header strong { flex: 1 }
    header button { border: 0; color: var(--muted); padding: 0 10px } input { flex: 1; min-width: 0; font-size: 16px }
    .log { flex: 1; padding: 4px 16px; overflow: auto; overscroll-behavior: contain; overflow-wrap: anywhere }
    .log:not(:has(div > *))::before { content: "Ask a question to begin."; display: grid; height: 100%; place-items: center; color: var(--muted) }
    .log > div > * { margin: 12px 0; white-space: pre-wrap }
    .log > div > .mine { width: fit-content; max-width: 85%; margin-left: auto; padding: 7px 12px; border-radius: 14px 14px 4px }
    .note { color: var(--muted) } .problem { color: light-dark(#b92d2d, #ff8f8a) }
    .card { display: grid; gap: 6px; padding: 12px; border-radius: 10px; background: var(--sunk) } .card button { text-align: left }
    code, pre { font: 12.5px/1.5 ui-monospace, Menlo, Consolas, monospace; background: var(--sunk); border-radius: 5px; padding: 1px 4px }
    pre { margin: 6px 0; padding: 8px; white-space: pre-wrap } img { max-width: 100%; border-radius: 8px } .table { overflow: auto }
    table { font: inherit; color: inherit; border-collapse: collapse; min-width: 100% } caption { text-align: left; font-weight: 600 }
    th, td { padding: 4px 12px 4px 0; text-align: left; white-space: nowrap } th { color: var(--muted); font-weight: 500 } td { border-top: 1px solid var(--line) }`);
  const host = make("midwatch-widget"), shadow = host.attachShadow({ mode: "open" });
  shadow.adoptedStyleSheets = [sheet];
  shadow.append(launcher, panel);

  let seen = 0, busy = false, timer;

  async function call(path, body, query = {}, headers = {}) {
    const bearer = key ? `${key}.visitor-${kept.visitor}` : kept.session;
    const response = await fetch(`${server}${path}?${new URLSearchParams({ ...query, ...(agent && { agent }) })}`, {
      method: body ? "POST" : "GET",
      body: body && JSON.stringify(body),
      headers: { ...headers, ...(bearer && { Authorization: `Bearer ${bearer}` }), ...(body && { "Content-Type": "application/json" }) },
      credentials: bearer ? "omit" : "include",
    }).catch(() => {
      throw { message: `${server} cannot be reached, or does not list ${location.origin} in ui.cors_origins.` };
    });
    if (!response.ok) throw (await response.json().catch(() => ({}))).error ?? { message: `The server answered ${response.status}.` };
    return response;
  }

  function show(place, ...elements) {
    place.append(...elements);
    log.scrollTop = log.scrollHeight;
  }

  function complain({ message, linkUrl }) {
    const signIn = linkUrl && button("Sign in", () => open(linkUrl), { className: "solid" });
    show(live, signIn ? make("div", { className: "card" }, "Sign in, then send your message again.", signIn) : make("div", { className: "problem", role: "alert" }, message));
  }

  const prose = (text) => make("div", { dir: "auto" }, ...text.split(/(```[^]*?```|`[^`\n]+`|\*\*[^*\n]+\*\*)/).map((part, place) => {
    if (place % 2 === 0) return part;
    if (part.startsWith("```")) return make("pre", {}, part.slice(3, -3).replace(/^.*\n/, "").trimEnd());
    return part[0] === "`" ? make("code", {}, part.slice(1, -1)) : make("strong", {}, part.slice(2, -2));
  }));

  function drawn(render, turn, number) {
    if (render.type === "chart") {
      const image = make("img", { alt: `Chart: ${render.title ?? "untitled"}` });
      call("/api/chart", null, { conversation: kept.conversation, turn, number })
        .then(async (response) => (image.src = URL.createObjectURL(await response.blob())), complain);
      return image;
    }
    const text = (value) => (typeof value === "string" ? value : value == null ? "" : JSON.stringify(value));
    const row = (tag, cell) => make("tr", {}, ...render.columns.map((column) => make(tag, {}, text(cell(column)))));
    const rows = render.rows.map((each) => row("td", (column) => each[column.key]));
    return make("div", { className: "table" }, make("table", {}, make("caption", {}, render.title ?? ""), row("th", (it) => it.label), ...rows));
  }

  function card({ id, tool, reason, options }) {
    if (!options.length) return make("div", { className: "card" }, make("strong", {}, "Waiting for an approver"), make("code", {}, tool));
    const choose = (option) => () => work(() => call(`/api/approvals/${id}/choose`, { option: option.id }));
    return make("div", { className: "card" }, make("strong", {}, reason), ...options.map((it) => button(it.label, choose(it))));
  }

  // Goes on after a failure too, since a turn outlasts a restart of the server.
  let waiting = "[]";
  function lookAgain() {
    clearTimeout(timer);
    if (panel.hidden || !kept.begun) return;
    const look = () => (busy || panel.hidden || !kept.begun ? lookAgain() : catchUp().catch(() => {}).finally(lookAgain));
    timer = setTimeout(look, waiting === "[]" ? 15000 : 2000);
  }

  // Draws what is stored.
  async function catchUp(afresh) {
    const name = kept.conversation;
    const { turns, pending } = await (await call(`/api/conversations/${name}`, null, { after: seen })).json();
    if (name !== kept.conversation || (busy && !afresh)) return;
    for (const { number, question, reply } of turns.filter((it) => it.number > seen)) {
      if (question) show(past, make("div", { className: "mine", dir: "auto" }, question));
      if (reply.text) show(past, prose(reply.text));
      show(past, ...reply.renders.map((render, place) => drawn(render, number, place + 1)));
      seen = number;
    }
    if (afresh || turns.length || waiting !== JSON.stringify(pending)) {
      live.replaceChildren();
      show(live, ...pending.map(card));
    }
    waiting = JSON.stringify(pending);
  }

  async function work(task) {
    if (busy) return;
    busy = submit.disabled = restart.disabled = true;
    try {
      const trouble = await task();
      await catchUp(true);
      if (trouble?.type === "error" && (trouble.linkUrl || !trouble.reply)) complain(trouble);
    } catch (error) {
      complain(error);
    } finally {
      busy = submit.disabled = restart.disabled = false;
      lookAgain();
    }
  }

  let attempt = {};
  async function say(message) {
    if (attempt.message !== message) attempt = { message, key: random() };
    live.replaceChildren();
    const body = { message, conversation: kept.conversation, stream: true };
    const response = await call("/chat", body, {}, { "Idempotency-Key": attempt.key });
    const draft = make("div", { dir: "auto" }), note = make("div", { className: "note" }, "Working…");
    attempt = {};
    input.value = "";
    keep({ begun: true });
    show(live, make("div", { className: "mine", dir: "auto" }, message), draft, note);
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let event;
    for (let rest = "", part; !(part = await reader.read()).done; ) {
      const lines = (rest + part.value).split("\n");
      rest = lines.pop();
      for (const line of lines.filter((it) => it.startsWith("data: "))) {
        event = JSON.parse(line.slice(6));
        if (event.type === "token") show(draft, event.text);
        if (event.type === "reset" || event.type === "tool_result") draft.replaceChildren();
        if (event.type === "tool_call") note.textContent = `Running ${event.name}…`;
      }
    }
    return event;
  }

  function toggle(opened) {
    panel.hidden = !opened;
    launcher.hidden = opened;
    (opened ? input : launcher).focus();
    if (opened && kept.begun && !busy) catchUp(true).catch(complain).finally(lookAgain);
  }

  form.onsubmit = (event) => { event.preventDefault(); work(() => say(input.value)); };
  panel.onkeydown = (event) => event.key === "Escape" && toggle(false);
  addEventListener("message", ({ origin, data }) => {
    if (origin === server && data?.type === "midwatch-session") { keep({ session: data.session }); live.replaceChildren(); }
  });
  const mount = () => document.body.append(host);
  document.body ? mount() : addEventListener("DOMContentLoaded", mount);
})();
