// Keyboard shortcuts, and closing menus. No single key changes a queue.
(() => {
  const keys = document.getElementById("keys");
  const button = document.getElementById("show-keys");
  const openMenus = () => document.querySelectorAll(".menu[open]");

  button.hidden = false;
  button.addEventListener("click", () => keys.showModal());

  document.addEventListener("click", ({ target }) => {
    for (const menu of openMenus()) menu.open = menu.contains(target);
  });

  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape") {
      for (const menu of openMenus()) {
        menu.open = false;
        menu.querySelector("summary").focus();
      }
    }
    const typing = event.target.matches("input:not([type=checkbox]), textarea, select");
    const modified = event.ctrlKey || event.metaKey || event.altKey;
    if (typing || modified || document.querySelector("dialog[open]")) return;
    const filter = document.querySelector("[data-filter]");
    if (event.key === "/" && filter) {
      event.preventDefault();
      filter.focus();
    } else if (event.key === "?") {
      keys.showModal();
    } else if (/^[1-9]$/.test(event.key)) {
      document.querySelectorAll(".top nav a")[event.key - 1]?.click();
    }
  });
})();
