// Keeps the parts marked data-live current. Everything else works without a script.
const parts = () => document.querySelectorAll("[data-live]");
let pressed = false;
addEventListener("pointerdown", () => (pressed = true));
for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => (pressed = false));

// Changing only what differs keeps focus, scrolling and tooltips where they are.
function update(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  const alike = old.cloneNode().isEqualNode(fresh.cloneNode());
  if (!alike || old.childNodes.length !== fresh.childNodes.length) return old.replaceWith(fresh);
  const children = [...fresh.childNodes];
  [...old.childNodes].forEach((child, at) => update(child, children[at]));
}

async function refresh() {
  const reply = await fetch(location.href, { headers: { Accept: "text/html" } });
  if (reply.status === 401) return location.reload();
  if (!reply.ok) throw new Error(reply.statusText);
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  // A button that is replaced between press and release takes no click.
  if (!pressed) for (const part of parts()) update(part, page.getElementById(part.id));
}

async function follow() {
  while (parts().length) {
    await new Promise((wake) => setTimeout(wake, 1500));
    if (document.hidden) continue;
    document.getElementById("stale").hidden = await refresh().then(() => true, () => false);
  }
}
follow();
