// Live updates, local times, the map's keys, and Copy. Every page works without them.
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const words = document.body.dataset;

// Times. The server's clock counts, since this machine's may be wrong.
const skew = Date.parse(document.body.dataset.now) - Date.now();
const { lang } = document.documentElement;
const locale = navigator.languages.find((each) => each.startsWith(lang.slice(0, 2))) ?? lang;
const relative = new Intl.RelativeTimeFormat(locale);
const exact = new Intl.DateTimeFormat(locale, {
  year: "numeric", month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", timeZoneName: "short",
});
const UNITS = Object.entries({ year: 31557600, month: 2629800, day: 86400, hour: 3600, minute: 60 });

function showTimes(root) {
  for (const time of all("time", root)) {
    const seconds = (Date.parse(time.dateTime) - Date.now() - skew) / 1000;
    const [unit, length] = UNITS.find(([, length]) => Math.abs(seconds) >= length) ?? [];
    const soon = seconds > 5 ? words.soon : words.justNow;
    const since = unit ? relative.format(Math.trunc(seconds / length), unit) : soon;
    time.title = exact.format(Date.parse(time.dateTime));
    const text = time.matches(".exact") ? time.title : since;
    if (time.textContent !== text) time.textContent = text;
  }
}
showTimes(document);
setInterval(showTimes, 5000, document);

// Live updates. An element with a key is never turned into another, so focus stays on its job.
const keyOf = (node) => node.dataset?.key ?? node.getAttribute?.("id");
const alike = (one, other) => one.nodeName === other.nodeName && keyOf(one) === keyOf(other);

function update(old, fresh) {
  if (old.isEqualNode(fresh) || old.classList?.contains("readout")) return;
  if (!old.attributes) return void (old.nodeValue = fresh.nodeValue);
  for (const { name } of [...old.attributes]) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) old.setAttribute(name, value);
  const unused = [...old.childNodes];
  for (const child of [...fresh.childNodes]) {
    const at = unused.findIndex((each) => alike(each, child));
    if (at < 0 || (at > 0 && !keyOf(child))) {
      old.insertBefore(child, unused[0] ?? null);
      if (child.attributes) showTrouble(child);
      continue;
    }
    for (const gone of unused.splice(0, at)) gone.remove();
    update(unused.shift(), child);
  }
  for (const gone of unused) gone.remove();
}

let pressed = false;
addEventListener("pointerdown", () => (pressed = true));
for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => (pressed = false));

async function refresh(selector) {
  const asked = location.href;
  const reply = await fetch(asked, { headers: { Accept: "text/html" } });
  if (reply.status === 401) {
    const isTyping = all("textarea").some((field) => field.value);
    return isTyping ? void (document.getElementById("ended").hidden = false) : location.reload();
  }
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  if (asked !== location.href) return;
  showTimes(page);
  // Scroll by as much as the page grows, so that a button stays under the pointer.
  const aimed = document.querySelector("main :is(a, button):hover");
  const before = aimed?.getBoundingClientRect().top;
  for (const part of all(selector)) update(part, page.getElementById(part.id));
  if (aimed?.isConnected) scrollBy(0, aimed.getBoundingClientRect().top - before);
}

async function tryRefresh(selector) {
  document.getElementById("stale").hidden = await refresh(selector).then(() => true, () => false);
}

(async () => {
  while (all("[data-live]").length) {
    await new Promise((wake) => setTimeout(wake, 1500));
    if (!document.hidden && !pressed) await tryRefresh("[data-live]");
  }
})();

// Forms.
addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});
addEventListener("input", ({ target: { form } }) => {
  if (!form?.dataset.shows) return;
  const choice = new URLSearchParams(new FormData(form));
  choice.delete("nonce");
  history.replaceState(null, "", `?${choice}`);
  tryRefresh(form.dataset.shows);
});
addEventListener("click", async ({ target }) => {
  if (!target.matches(".copy")) return;
  const text = target.closest(".snippet").querySelector("pre");
  getSelection().selectAllChildren(text);
  // Only a page on HTTPS or on localhost has a clipboard.
  await navigator.clipboard?.writeText(text.textContent);
  target.textContent = navigator.clipboard ? words.copied : words.selected;
  setTimeout(() => (target.textContent = words.copy), 2000);
});

// A map that is wider than the screen opens on its newest trouble, unless that is in view already.
function showTrouble(root) {
  for (const map of all(".scroll", root)) {
    const squares = all("td:is(.is-hole, .is-held, .is-failed, .is-damaged)", map);
    const newest = squares.sort((one, other) => other.cellIndex - one.cellIndex)[0];
    if (!newest) continue;
    const [frame, square] = [map, newest].map((each) => each.getBoundingClientRect());
    const from = square.left - frame.left;
    if (from < 2 * square.width) map.scrollLeft += from - frame.width / 2;
  }
}
showTrouble(document);

// The map is one stop for Tab, and the arrow keys move within it.
for (const kind of ["focusin", "pointerover"]) {
  addEventListener(kind, ({ target }) => {
    if (!target.matches?.(".heat td[title]")) return;
    target.closest("figure").querySelector(".readout").textContent = target.title;
  });
}
addEventListener("keydown", (event) => {
  const step = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] }[event.key];
  if (!step || !event.target.matches(".heat td")) return;
  event.preventDefault();
  let square = event.target;
  const { rows } = square.closest("table");
  do square = rows[square.parentNode.rowIndex + step[0]]?.cells[square.cellIndex + step[1]];
  while (square?.matches("td:not([title])"));
  if (square?.matches("td")) square.focus();
});
