// Ticks on the Jobs page, and lists that hold still while someone is choosing from them.
(() => {
  const list = document.querySelector("#jobs, #failures");
  if (!list) return;
  const STILL_MILLISECONDS = 3000;
  const boxes = () => [...list.querySelectorAll('[name="job"]')];
  let pointing, outdated;

  function show() {
    const ticked = boxes().filter((box) => box.checked).length;
    // The refresh patches only [data-live], so without it no row can move or leave.
    list.toggleAttribute("data-live", !ticked && !pointing);
    const all = document.getElementById("tick-all");
    if (!all) return;
    all.hidden = false;
    all.checked = ticked > 0 && ticked === boxes().length;
    all.indeterminate = ticked > 0 && !all.checked;
    const scope = document.getElementById("scope");
    scope.textContent = ticked ? `${ticked} ticked. The list holds still until you untick.` : scope.dataset.all;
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
  list.addEventListener("pointermove", () => {
    if (outdated) return; // The result of an action is shown at once, wherever the pointer is.
    clearTimeout(pointing);
    pointing = setTimeout(release, STILL_MILLISECONDS);
    list.removeAttribute("data-live");
  });
  list.addEventListener("pointerleave", release);
  document.addEventListener("deck:done", () => {
    for (const box of boxes()) box.checked = false;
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
