// Ticks on the overview, and rows that keep their places until someone asks for the new order.
(() => {
  const list = document.getElementById("queues");
  const form = document.getElementById("several");
  const boxes = () => [...list.querySelectorAll('[name="ticked"]')];

  // The rows belong to the address that they were drawn for. A new filter starts afresh.
  let drawnFor = location.search;
  let askedFor = drawnFor;
  let reorder;
  document.addEventListener("htmx:configRequest", ({ target, detail }) => {
    if (target.id !== "fresh") return;
    askedFor = location.search;
    if (askedFor === drawnFor && !reorder) detail.headers["Deck-Rows"] = list.dataset.rows;
    reorder = false;
  });
  document.addEventListener("deck:refreshed", () => (drawnFor = askedFor));
  list.addEventListener("click", (event) => {
    if (event.target.id !== "update-list") return;
    event.preventDefault();
    reorder = true;
    document.dispatchEvent(new Event("deck:outdated"));
  });
  if (!form) return;

  // Ticks last through a filter, a sort and a turn of the page, but not a visit to another page.
  const store = `deck-ticks ${document.querySelector('[name="namespace"]').value}`;
  const stayed = document.referrer.split("?")[0] === location.origin + location.pathname;
  const ticks = new Set(stayed ? JSON.parse(sessionStorage.getItem(store)) : []);
  let matching = false; // All that match, on every page, in place of `ticks`.

  function show() {
    sessionStorage.setItem(store, JSON.stringify([...ticks]));
    for (const box of boxes()) box.checked = matching ? !box.matches("[data-unmatched]") : ticks.has(box.value);
    const all = document.getElementById("tick-all");
    if (!all) return;
    const any = matching || ticks.size > 0;
    const elsewhere = matching ? 0 : ticks.size - boxes().filter((box) => box.checked).length;
    const count = matching ? all.dataset.count : ticks.size.toLocaleString("en");
    all.checked = matching;
    all.indeterminate = any && !matching;
    document.getElementById("ticked").textContent = any ? `${count} ticked${elsewhere ? `, ${elsewhere} not shown` : ""}` : "";
    document.getElementById("untick").hidden = !any;
    for (const button of list.querySelectorAll("#for-ticked button")) button.disabled = !any;
  }

  function tickAll(on) {
    matching = on;
    ticks.clear();
    show();
  }

  list.addEventListener("change", ({ target }) => {
    if (target.id === "tick-all") return tickAll(target.checked);
    matching = false;
    for (const box of boxes()) ticks[box.checked ? "add" : "delete"](box.value);
    show();
  });
  list.addEventListener("click", ({ target }) => target.id === "untick" && tickAll(false));
  // Another filter would make "all" mean other queues.
  document.querySelector("[data-instant]").addEventListener("input", () => matching && tickAll(false));
  // In one field, since Django refuses a form with more than a thousand.
  form.addEventListener("formdata", ({ formData }) => formData.set("ticked", [...ticks].join(" ")));

  // Only the step that used the ticks clears them.
  const dialog = document.getElementById("dialog");
  document.addEventListener("deck:done", () => dialog.open && dialog.querySelector("#chosen") && tickAll(false), { capture: true });
  document.addEventListener("deck:patched", show);
  addEventListener("pageshow", show);
  show();
})();
