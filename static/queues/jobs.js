// Ticks on the Jobs page, and lists that stand still while someone is choosing from them.
(() => {
  const list = document.querySelector("#jobs, #failures");
  if (!list) return;
  const STILL_MILLISECONDS = 3000;
  const boxes = () => [...list.querySelectorAll('[name="job"]')];
  const form = document.getElementById("jobs-form");
  let pointing, outdated;

  // Ticks last while the pages of one list are turned.
  const filter = list.querySelector("[formaction]")?.getAttribute("formaction");
  const kept = JSON.parse(sessionStorage.getItem("deck-ticks"));
  const turned = document.referrer.startsWith(location.origin + location.pathname + "?");
  const ids = new Set(form && turned && kept && kept.filter === filter ? kept.ids : []);
  for (const box of boxes()) box.checked ||= ids.delete(box.value);
  let elsewhere = [...ids].map((value) => Object.assign(document.createElement("input"), { type: "hidden", name: "job", value }));
  form?.append(...elsewhere);

  function untickAll() {
    for (const box of boxes()) box.checked = false;
    for (const input of elsewhere) input.remove();
    elsewhere = [];
  }

  function show() {
    const here = boxes().filter((box) => box.checked);
    const ticked = here.length + elsewhere.length;
    const ids = [...here, ...elsewhere].map((input) => input.value);
    sessionStorage.setItem("deck-ticks", JSON.stringify({ filter, ids }));
    // The refresh patches only [data-live], so without it no row can move or leave.
    list.toggleAttribute("data-live", !ticked && !pointing);
    const all = document.getElementById("tick-all");
    if (!all) return;
    all.hidden = false;
    all.checked = here.length > 0 && here.length === boxes().length;
    all.indeterminate = ticked > 0 && !all.checked;
    const scope = document.getElementById("scope");
    document.getElementById("untick").hidden = !ticked;
    const others = elsewhere.length ? `, ${elsewhere.length} of them not on this page` : "";
    scope.textContent = ticked ? `${ticked} ticked${others}. The list stands still until you untick.` : scope.dataset.all;
  }

  function release() {
    clearTimeout(pointing);
    pointing = null;
    show();
  }

  list.addEventListener("change", ({ target }) => {
    if (target.id === "tick-all") for (const box of boxes()) box.checked = target.checked;
    show();
  });
  list.addEventListener("click", ({ target }) => {
    if (target.id !== "untick") return;
    untickAll();
    show();
  });
  list.addEventListener("pointermove", () => {
    if (outdated) return; // The result of an action is shown at once, wherever the pointer is.
    clearTimeout(pointing);
    pointing = setTimeout(release, STILL_MILLISECONDS);
    list.removeAttribute("data-live");
  });
  list.addEventListener("pointerleave", release);
  document.addEventListener("deck:done", () => {
    untickAll();
    outdated = true;
    release();
  });
  document.addEventListener("deck:refreshed", () => {
    outdated = false;
    show();
  });
  addEventListener("pageshow", show); // The browser restores ticks on the way back.
  show();
})();
