// Shows an answer as it is written. All that lasts is drawn by the server, from the journal.

// By the URL that the page used, or there would be two of it.
const { atEnd, complain, refresh, send, toEnd } = await import(document.querySelector("[data-frame]").dataset.frame);

async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", part; !(part = await reader.read()).done; ) {
    const lines = (rest + part.value).split("\n");
    rest = lines.pop();
    for (const line of lines) if (line.startsWith("data: ")) yield JSON.parse(line.slice(6));
  }
}

function draft(text) {
  const item = document.getElementById("draft"), following = atEnd();
  item.hidden = !text;
  item.lastElementChild.textContent = text;
  if (following) toEnd();
}

async function say(form) {
  const { message, key } = form.elements;
  form.ariaBusy = "true";
  const response = await send(form, null, { Accept: "text/event-stream" }).catch(() => null);
  form.ariaBusy = null;
  if (!response?.ok) return complain(form, (await response?.text()) ?? ""); // its key stays, so trying again is safe
  form.querySelector(".problem")?.remove();
  message.value = "";
  key.value = crypto.getRandomValues(new Uint32Array(4)).join("-");
  document.getElementById("welcome")?.remove();
  history.replaceState(null, "", form.getAttribute("action"));
  await refresh();
  toEnd();
  let text = "";
  try {
    for await (const event of events(response)) {
      if (event.type === "token") draft((text += event.text));
      else if (event.type === "reset") draft((text = ""));
      else if (event.type === "tool_result") refresh();
      else if (event.type === "tool_call" && text) await refresh().then(() => draft((text = "")));
    }
  } finally {
    await refresh();
    draft("");
  }
}

document.addEventListener("submit", (event) => {
  if (!event.target.matches(".composer")) return;
  event.preventDefault();
  if (!event.target.ariaBusy) say(event.target).catch(refresh);
}, true);

document.addEventListener("keydown", (event) => {
  const sends = event.key === "Enter" && !event.shiftKey && !event.isComposing && !matchMedia("(pointer: coarse)").matches;
  if (!sends || !event.target.matches(".composer textarea")) return;
  event.preventDefault();
  event.target.form.requestSubmit();
});

if (!document.getElementById("welcome") && !new URLSearchParams(location.search).has("since")) toEnd();
