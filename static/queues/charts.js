// Redraws the charts when they have aged, or after a change. The page's own refresh is the clock.
(() => {
  const panel = document.querySelector("#charts[data-url]");
  if (!panel) return;
  let askedAt = performance.now();

  async function redraw() {
    askedAt = performance.now();
    const response = await fetch(panel.dataset.url, { headers: { "HX-Request": "true" } });
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    for (const id of ["chart-figures", "chart-rows"]) {
      const [old, drawn] = [document.getElementById(id), fresh.getElementById(id)];
      if (drawn && !old.isEqualNode(drawn)) old.replaceWith(drawn);
    }
  }

  document.addEventListener("deck:done", () => (askedAt = -Infinity));
  document.addEventListener("deck:refreshed", () => {
    // The page's banner reports a lost connection.
    if (performance.now() - askedAt >= panel.dataset.every * 1000) redraw().catch(() => {});
  });
})();
