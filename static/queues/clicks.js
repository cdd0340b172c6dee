// A control that has just moved or appeared takes no click: that click was meant for another.
(() => {
  const CONTROLS = "button:not([data-close]), a.button:not([data-close]), a[data-dialog], #main [type=checkbox]";
  // A little longer than the two halves of a double click are ever apart.
  const GUARD_MILLISECONDS = 600;
  const guarded = new Map(); // Each control's timer.
  let before = new Map();

  const controls = (within = document) => [...within.querySelectorAll(CONTROLS)];
  // A refresh may reuse an element for another control.
  const purpose = (control) =>
    [control.textContent, control.value, control.href, control.getAttribute("formaction"), control.form?.getAttribute("action")].join();
  const place = (control) => ({ box: control.getBoundingClientRect(), purpose: purpose(control) });

  function guard(control) {
    clearTimeout(guarded.get(control));
    control.ariaDisabled = "true";
    const release = () => {
      guarded.delete(control);
      control.ariaDisabled = null;
    };
    guarded.set(control, setTimeout(release, GUARD_MILLISECONDS));
  }

  function hasMoved(control) {
    const old = before.get(control);
    const { box, purpose } = place(control);
    if (old?.purpose !== purpose) return true;
    return Math.abs(box.x - old.box.x) > box.width / 2 || Math.abs(box.y - old.box.y) > box.height / 2;
  }

  document.addEventListener("deck:changing", () => {
    before = new Map(controls().map((control) => [control, place(control)]));
  });
  document.addEventListener("deck:refreshed", () => {
    controls().filter(hasMoved).forEach(guard);
    for (const control of guarded.keys()) control.ariaDisabled = "true"; // The refresh removed it.
  });
  document.addEventListener("deck:opened", () => controls(document.getElementById("dialog")).forEach(guard));
  // Whatever was behind the dialog, or takes the place of the button, is now under the pointer.
  document.addEventListener("deck:done", () => controls().forEach(guard));
  document.getElementById("dialog").addEventListener("close", () => controls().forEach(guard));
  // Without the dialog, a change ends in a new page.
  if (document.querySelector("#main > .notice")) controls().forEach(guard);

  function refuse(event) {
    // A key acts on the focused control wherever it is, and has no `detail`.
    if (!event.detail || !guarded.has(event.target.closest(CONTROLS))) return;
    event.preventDefault();
    event.stopImmediatePropagation();
  }
  document.addEventListener("click", refuse, { capture: true });
})();
